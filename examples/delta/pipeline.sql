-- The history of a Delta table, from its change data feed. orders/ has three versions, written by
-- deltalake: two inserts, an update and a delete. Another run takes only the versions after them.
--   tideline run examples/delta/pipeline.sql --once
--   tideline dump orders
CREATE SOURCE changes WITH (path = 'orders');
CREATE FLOW orders_cdc AS AUTO CDC INTO orders FROM STREAM(changes)
KEYS (order_id)
SEQUENCE BY _commit_version
STORED AS SCD TYPE 2;
