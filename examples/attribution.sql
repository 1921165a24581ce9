-- Revenue by day and channel, shared among the visits of the thirty days before each conversion:
-- all to the first, all to the last, and evenly.

SET timezone = 'UTC';

CREATE TABLE visits (visit_id int, customer_id int, visited_at timestamptz, channel text);
CREATE TABLE conversions (conversion_id int PRIMARY KEY, customer_id int, converted_at timestamptz,
                          revenue numeric);
CREATE INDEX ON visits (customer_id);
CREATE INDEX ON conversions (customer_id);
CREATE INDEX ON conversions (converted_at);

INSERT INTO conversions
SELECT n, n % 3000, timestamptz '2025-01-01 00:00+00' + n * interval '2 hours', 50 + n % 40
FROM generate_series(0, 3999) AS n;
INSERT INTO visits
SELECT conversion_id * 10 + n, customer_id, converted_at - n * n * interval '36 hours',
       (ARRAY['search', 'social', 'email', 'direct'])[1 + (conversion_id + n) % 4]
FROM conversions, generate_series(1, 5) AS n;
ANALYZE visits, conversions;

SELECT incr.create_model('channel_revenue', $$
    WITH touches AS (
        SELECT c.converted_at, c.revenue, v.channel,
               row_number() OVER (PARTITION BY c.conversion_id
                                  ORDER BY v.visited_at, v.visit_id) AS position,
               count(*) OVER (PARTITION BY c.conversion_id) AS touches
        FROM conversions c
        JOIN visits v ON v.customer_id = c.customer_id
                     AND v.visited_at <= c.converted_at
                     AND v.visited_at > c.converted_at - interval '30 days'
    )
    SELECT converted_at::date AS day, channel,
           sum(revenue) FILTER (WHERE position = 1) AS first_touch,
           sum(revenue) FILTER (WHERE position = touches) AS last_touch,
           round(sum(revenue / touches), 2) AS linear
    FROM touches
    GROUP BY 1, 2 $$,
    event_time => 'day', batch_size => 'day');
SELECT status, inserted FROM incr.run_model('channel_revenue');
