-- A clickstream fact: thirty days of clicks, some delivered twice, some late, and an outage.
-- The collector's table belongs to another team, so the model does not track it.

SET timezone = 'UTC';

CREATE TABLE raw_clicks (click_id bigint, clicked_at timestamptz, user_id int, page text);
CREATE INDEX ON raw_clicks (clicked_at);

CREATE VIEW all_clicks AS
SELECT n AS click_id, timestamptz '2025-06-01' + n * interval '10 minutes' AS clicked_at,
       n * 7 % 50 AS user_id, '/page/' || n % 9 AS page
FROM generate_series(0, 30 * 144 - 1) AS n;

-- The collector was down on 10 June, and delivers each hundredth click twice.
INSERT INTO raw_clicks SELECT * FROM all_clicks WHERE clicked_at::date <> '2025-06-10';
INSERT INTO raw_clicks SELECT * FROM raw_clicks WHERE click_id % 100 = 0;

SELECT incr.create_model('fct_clicks', 'SELECT * FROM raw_clicks', 'append',
    unique_key => 'click_id', watermark => 'clicked_at', grace => '2 days',
    config => '{"track_changes": false}');
SELECT status, inserted FROM incr.run_model('fct_clicks');

-- A phone comes back online with yesterday's click.  The run rereads two days, and adds just that.
INSERT INTO raw_clicks VALUES (9001, '2025-06-29 08:00', 7, '/page/1');
SELECT status, inserted FROM incr.run_model('fct_clicks');

-- The lost day is recovered.  It lies beyond the grace, so it takes a backfill.
INSERT INTO raw_clicks SELECT * FROM all_clicks WHERE clicked_at::date = '2025-06-10';
SELECT ok, missing FROM incr.verify('fct_clicks');
SELECT status, inserted FROM incr.backfill('fct_clicks', '2025-06-10', '2025-06-11');

-- The collector keeps only a week.  The fact keeps everything.
DELETE FROM raw_clicks WHERE clicked_at < '2025-06-24';
SELECT status, deleted FROM incr.run_model('fct_clicks');
SELECT count(*) AS clicks, count(DISTINCT clicked_at::date) AS days FROM fct_clicks;
