-- Daily sales with their seven-day average.  A batch reads six more days before it, and a changed
-- sale makes the six days after it stale.  Write the frame as RANGE: with ROWS 6 PRECEDING, seven
-- rows may span any time, so all later days would be stale.

SET timezone = 'UTC';

CREATE TABLE sales (sale_id int, sold_at timestamptz, amount numeric);
CREATE INDEX ON sales (sold_at);

INSERT INTO sales
SELECT n, timestamptz '2021-01-04 00:00+00' + n * interval '2 hours', 5 + n % 31
FROM generate_series(0, 19999) AS n;
ANALYZE sales;

SELECT incr.create_model('smoothed_sales', $$
    WITH daily AS (SELECT sold_at::date AS day, sum(amount) AS amount FROM sales GROUP BY 1)
    SELECT day, amount,
           round(avg(amount) OVER (
               ORDER BY day RANGE BETWEEN interval '6 days' PRECEDING AND CURRENT ROW), 2) AS average
    FROM daily $$,
    event_time => 'day', batch_size => 'week');
SELECT status, inserted FROM incr.run_model('smoothed_sales');
