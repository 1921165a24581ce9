-- Two dimensions kept by MERGE: products from a change log, and customers with a deleted flag.

CREATE TABLE product_changes (lsn bigint, op char, product_id int, name text, price numeric);
INSERT INTO product_changes VALUES
    (1, 'I', 1, 'Kettle', 30), (2, 'I', 2, 'Toaster', 45), (3, 'U', 1, 'Kettle', 28);

CREATE TABLE customers (customer_id int PRIMARY KEY, city text, first_channel text,
                        deleted boolean DEFAULT false, updated_at timestamp);
INSERT INTO customers VALUES
    (1, 'Oslo', 'search', false, '2025-06-01'), (2, 'Rome', 'friend', false, '2025-06-01');

SELECT incr.create_model('dim_product', 'SELECT * FROM product_changes',
    unique_key => 'product_id', watermark => 'lsn', config => $${"delete_when": "op = 'D'"}$$);
SELECT incr.create_model('dim_customer', 'SELECT * FROM customers',
    unique_key => 'customer_id', watermark => 'updated_at',
    config => '{"delete_when": "deleted", "merge_exclude_columns": "first_channel"}');
SELECT model, inserted FROM incr.run('dim_product dim_customer') ORDER BY model;

-- The log is emptied once it has been read.  A tombstone removes its key.
TRUNCATE product_changes;
INSERT INTO product_changes VALUES (4, 'D', 2, NULL, NULL), (5, 'I', 3, 'Grinder', 60);
UPDATE customers SET city = 'Bergen', first_channel = 'advert', updated_at = '2025-06-02'
WHERE customer_id = 1;
UPDATE customers SET deleted = true, updated_at = '2025-06-02' WHERE customer_id = 2;

SELECT model, inserted, updated, deleted FROM incr.run('dim_product dim_customer') ORDER BY model;
SELECT product_id, name, price FROM dim_product ORDER BY product_id;
SELECT customer_id, city, first_channel FROM dim_customer;
