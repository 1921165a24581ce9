CREATE SCHEMA dbt_input;
CREATE TABLE dbt_input.events AS
SELECT i AS id, CASE WHEN i <= 3 THEN 'a' ELSE 'b' END AS kind, timestamp '2020-01-01' + i * interval '1 day' AS at
FROM generate_series(1, 6) i;
