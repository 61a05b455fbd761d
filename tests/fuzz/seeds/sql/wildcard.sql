CREATE SOURCE shop WITH (topic_pattern = 'shop\.(?:\w+)\.(.*)');
CREATE FLOW everything AS AUTO CDC INTO * FROM STREAM(shop);
APPLY CHANGES INTO LIVE.users FROM STREAM db.users COLUMNS id, _source.lsn; -- explicit
