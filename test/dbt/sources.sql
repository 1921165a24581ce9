-- The sources of the dbt project.  dbt's microbatch goes by the clock, so the page
-- views are dated from today.
CREATE SCHEMA dbt_raw;
CREATE TABLE dbt_raw.customers (id int PRIMARY KEY, name text, country text, updated_at timestamp);
CREATE TABLE dbt_raw.orders (id int PRIMARY KEY, customer_id int, status text, amount numeric,
                             ordered_at timestamp, updated_at timestamp);
CREATE TABLE dbt_raw.page_views (id int PRIMARY KEY, url text, seen_at timestamptz);

INSERT INTO dbt_raw.customers VALUES
    (1, 'Ada', 'GB', '2026-01-01'), (2, 'Grace', 'US', '2026-01-02'), (3, 'Edsger', 'NL', '2026-01-03');
INSERT INTO dbt_raw.orders VALUES
    (1, 1, 'paid', 30, '2026-01-10 09:00', '2026-01-10 09:00'),
    (2, 2, 'paid', 45, '2026-01-10 15:00', '2026-01-10 15:00'),
    (3, 1, 'open', 12, '2026-01-11 08:00', '2026-01-11 08:00'),
    (4, 2, 'open', 20, '2026-01-12 10:00', '2026-01-12 10:00');
INSERT INTO dbt_raw.page_views VALUES
    (1, '/before-begin', '2025-12-31 23:00+00'),
    (2, '/old', '2026-01-02 10:00+00'),
    (3, '/purged', '2026-01-20 10:00+00'),
    (4, '/today', date_trunc('day', now(), 'UTC'));
