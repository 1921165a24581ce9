-- The balance at the end of each day.  A changed entry makes its day and all later ones stale, and
-- one query computes them all.

SET timezone = 'UTC';

CREATE TABLE entries (entry_id int, booked_at timestamptz, amount numeric);
CREATE INDEX ON entries (booked_at);

INSERT INTO entries
SELECT n, timestamptz '2025-01-01 00:00+00' + n * interval '30 minutes', n % 41 - 19
FROM generate_series(0, 100 * 48 - 1) AS n;
ANALYZE entries;

SELECT incr.create_model('balances', $$
    SELECT booked_at::date AS day, sum(amount) AS net,
           sum(sum(amount)) OVER (ORDER BY booked_at::date) AS balance
    FROM entries GROUP BY 1 $$,
    event_time => 'day', batch_size => 'day');
SELECT status, inserted FROM incr.run_model('balances');
