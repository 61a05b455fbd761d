-- Plain rows from a CSV file into a type 2 table. The last row is late, and splits a version.
--   tideline run examples/customers/pipeline.sql --once
--   tideline dump customers
CREATE SOURCE changes WITH (path = 'changes.csv');
CREATE STREAMING TABLE customers (id INT);
CREATE FLOW customers_cdc AS AUTO CDC INTO customers FROM STREAM(changes)
KEYS (id)
IGNORE NULL UPDATES
APPLY AS DELETE WHEN op = 'delete'
SEQUENCE BY changed_on
COLUMNS (id, name, city)
STORED AS SCD TYPE 2;
