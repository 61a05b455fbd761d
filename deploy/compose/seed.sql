CREATE TABLE orders (
    id       integer PRIMARY KEY,
    customer text NOT NULL,
    status   text NOT NULL,
    total    numeric(10, 2) NOT NULL
);

INSERT INTO orders VALUES
    (1, 'Ada', 'new', 120.00),
    (2, 'Grace', 'new', 35.50),
    (3, 'Edsger', 'paid', 8.25);
