CREATE FLOW orders_cdc AS AUTO CDC INTO orders FROM STREAM(shop.public.orders) STORED AS SCD TYPE 2;
