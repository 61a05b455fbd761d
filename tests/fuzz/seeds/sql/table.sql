CREATE SOURCE s WITH (path = 'in/', encoding = csv, date_order = dmy, separator = ';');
CREATE SOURCE k WITH (topic = k, start = '2026-03-01T10:00:00.5Z', format = 'maxwell');
CREATE STREAMING TABLE t (id BIGINT UNSIGNED NOT NULL, total DECIMAL(12,2) COMMENT 'net', sk LONG,
at TIMESTAMP(3) WITH TIME ZONE, tags MAP<STRING, ARRAY<STRUCT<a: INT>>>, __START_AT DATE, PRIMARY KEY (id))
TBLPROPERTIES (deletes = mark, new_columns = stop, surrogate_key = sk)
FLOW AUTO CDC ONCE FROM STREAM(s) KEYS id WHERE total > 0 IGNORE NULL UPDATES ON * EXCEPT at STORED AS SCD TYPE 2;
AUTO CDC INTO u FROM STREAM(k) COLUMNS TO UPDATE changed;
CREATE FEED g FROM t WITH (path = '../out/{table}', shape = upsert, rows = current);
CREATE FEED h FROM u WITH (topic = 'out.{table}', encoding = avro); CREATE FEED i FROM *;
