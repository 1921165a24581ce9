-- Page views cut into sessions: one ends after thirty minutes without a view.
-- The key is a hash, and the windows partition by the visitor, so the model is sliced by visitor_id.

SET timezone = 'UTC';

CREATE TABLE page_views (view_id bigint, visitor_id int, viewed_at timestamptz, page text);
CREATE INDEX ON page_views (visitor_id);

INSERT INTO page_views
SELECT n, n / 10, timestamptz '2025-03-01 00:00+00' + n / 10 * interval '20 minutes'
                      + (n % 10) ^ 2 * interval '3 minutes', '/page/' || n % 13
FROM generate_series(0, 19999) AS n;
ANALYZE page_views;

SELECT incr.create_model('sessions', $$
    WITH gaps AS (
        SELECT *, viewed_at - lag(viewed_at) OVER (
                      PARTITION BY visitor_id ORDER BY viewed_at, view_id) AS idle
        FROM page_views
    ), numbered AS (
        SELECT *, sum(CASE WHEN idle <= interval '30 minutes' THEN 0 ELSE 1 END) OVER (
                      PARTITION BY visitor_id ORDER BY viewed_at, view_id) AS session_number
        FROM gaps
    ), landed AS (
        SELECT *, first_value(page) OVER (
                      PARTITION BY visitor_id, session_number ORDER BY viewed_at, view_id) AS landing_page
        FROM numbered
    )
    SELECT md5(visitor_id || '-' || session_number) AS session_id, visitor_id, landing_page,
           min(viewed_at) AS started_at, max(viewed_at) AS ended_at, count(*) AS views
    FROM landed
    GROUP BY visitor_id, session_number, landing_page $$,
    unique_key => 'session_id');
SELECT status, inserted FROM incr.run_model('sessions');
