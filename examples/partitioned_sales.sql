-- A sales fact with a partition for each month.  A run rewrites only the months that new sales fall
-- in, and a query for one month reads only that partition.

CREATE TABLE sales (sale_id bigint GENERATED ALWAYS AS IDENTITY, sold_on date, store int, amount numeric);
INSERT INTO sales (sold_on, store, amount)
SELECT date '2025-01-01' + n / 20, n % 4, 5 + n % 50 FROM generate_series(0, 181 * 20 - 1) AS n;

SELECT incr.create_model('fct_sales', 'SELECT * FROM sales', 'insert_overwrite', watermark => 'sale_id',
    config => '{"partition_by": {"field": "sold_on", "granularity": "month"}}');
SELECT status, inserted FROM incr.run_model('fct_sales');

-- A store books a sale of March again, with the right amount.  March is recomputed whole, so the
-- wrong one goes.
DELETE FROM sales WHERE sale_id = 1500;
INSERT INTO sales (sold_on, store, amount) VALUES ('2025-03-16', 3, 99);
SELECT status, inserted, deleted FROM incr.run_model('fct_sales');

EXPLAIN (COSTS OFF)
SELECT sum(amount) FROM fct_sales WHERE sold_on >= '2025-03-01' AND sold_on < '2025-04-01';
