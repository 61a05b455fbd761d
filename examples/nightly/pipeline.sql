-- Each night brings a file of all the products. The table keeps what changed, and when.
--   tideline run examples/nightly/pipeline.sql --once
--   tideline dump products
-- Add in/products_2026-03-04.csv and run it again: only that file is loaded.
CREATE SOURCE exports WITH (path = 'in/', load = 'image');
CREATE STREAMING TABLE products (sku STRING, name STRING, price DECIMAL(8,2));
CREATE FLOW products_nightly AS AUTO CDC INTO products FROM SNAPSHOT(exports)
KEYS (sku)
STORED AS SCD TYPE 2;
