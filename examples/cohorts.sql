-- Retention by cohort: of those who signed up in one week, how many bought so many months later.
-- A purchase belongs to the batch of its buyer's sign-up, however much later it comes.

SET timezone = 'UTC';

CREATE TABLE users (user_id int PRIMARY KEY, signed_up_at timestamptz);
CREATE TABLE purchases (purchase_id int, user_id int, purchased_at timestamptz, amount numeric);
CREATE INDEX ON users (signed_up_at);
CREATE INDEX ON purchases (user_id);

INSERT INTO users
SELECT n, timestamptz '2022-01-03 00:00+00' + n * interval '6 hours' FROM generate_series(0, 4999) AS n;
INSERT INTO purchases
SELECT user_id * 10 + n, user_id, signed_up_at + n * (9 + user_id % 20) * interval '24 hours', 20 + n
FROM users, generate_series(1, user_id % 9) AS n;
ANALYZE users, purchases;

SELECT incr.create_model('retention', $$
    WITH cohorts AS (
        SELECT user_id, signed_up_at, date_trunc('week', signed_up_at)::date AS cohort FROM users
    ), sizes AS (
        SELECT cohort, count(*) AS members FROM cohorts GROUP BY 1
    ), activity AS (
        SELECT c.cohort, (p.purchased_at::date - c.signed_up_at::date) / 30 AS month_number,
               count(DISTINCT user_id) AS buyers, sum(p.amount) AS revenue
        FROM cohorts c JOIN purchases p USING (user_id)
        GROUP BY 1, 2
    )
    SELECT cohort, month_number, members, buyers, round(100.0 * buyers / members, 1) AS percent, revenue
    FROM activity JOIN sizes USING (cohort) $$,
    event_time => 'cohort', batch_size => 'week');
SELECT status, inserted FROM incr.run_model('retention');
