-- Monthly recurring revenue by customer, with each month's change: new, upgrade, churn and so on.
-- Customers meet the calendar in a range join, and lag looks at the month before.  Both stay within
-- one customer, so the model is sliced by customer_id.

SET timezone = 'UTC';

CREATE TABLE subscriptions (subscription_id int, customer_id int, starts_on date, ends_on date,
                            monthly_amount numeric);
CREATE INDEX ON subscriptions (customer_id);

INSERT INTO subscriptions
SELECT n, n / 3, starts_on, starts_on + make_interval(months => 1 + n % 4), 10 + n % 7 * 5
FROM generate_series(0, 5999) AS n,
     LATERAL (SELECT date '2024-01-01' + make_interval(months => n / 3 % 12 + n % 3 * 3)) s (starts_on);
ANALYZE subscriptions;

SELECT incr.create_model('customer_mrr', $$
    WITH months AS (
        SELECT generate_series(timestamp '2024-01-01', '2025-12-01', '1 month')::date AS month
    ), lifetimes AS (
        SELECT customer_id, min(starts_on) AS first_month, max(ends_on) AS last_month
        FROM subscriptions GROUP BY 1
    ), revenue AS (
        SELECT l.customer_id, m.month, coalesce(sum(s.monthly_amount), 0) AS mrr
        FROM lifetimes l
        JOIN months m ON m.month BETWEEN l.first_month AND l.last_month
        LEFT JOIN subscriptions s
            ON s.customer_id = l.customer_id AND m.month >= s.starts_on AND m.month < s.ends_on
        GROUP BY 1, 2
    ), compared AS (
        SELECT *, lag(mrr) OVER (PARTITION BY customer_id ORDER BY month) AS previous_mrr
        FROM revenue
    )
    SELECT md5(customer_id || '-' || to_char(month, 'YYYY-MM')) AS id, customer_id, month, mrr,
           CASE WHEN previous_mrr IS NULL THEN 'new'
                WHEN mrr = previous_mrr THEN NULL
                WHEN mrr = 0 THEN 'churn'
                WHEN previous_mrr = 0 THEN 'reactivation'
                WHEN mrr > previous_mrr THEN 'upgrade'
                ELSE 'downgrade' END AS change
    FROM compared $$,
    unique_key => 'id');
SELECT status, inserted FROM incr.run_model('customer_mrr');
