-- A slice that lineage chooses may hold values that are too long for a B-tree.
\set schema long_text
\i sql/include/begin.sql

CREATE TABLE hits AS
SELECT i AS id, i % 3 AS site, (SELECT string_agg(md5(i % 4 || '/' || n), '') FROM generate_series(1, 400) n) AS url
FROM generate_series(1, 12) i UNION ALL SELECT i, i % 3, 'page' || i FROM generate_series(13, 2000) i;
SELECT incr.create_model('pages', 'SELECT md5(url) AS h, url, count(*) FROM hits GROUP BY url', unique_key => 'h');
SELECT incr.create_model('ranks', $$
    SELECT id, site, url, rank() OVER (PARTITION BY site, url ORDER BY id) FROM hits $$, unique_key => 'id');
SELECT model, status FROM incr.run('pages ranks');
SELECT tablename, substring(indexdef FROM 'USING .*') FROM pg_indexes WHERE schemaname = 'long_text' ORDER BY 1, 2;

DELETE FROM hits WHERE id = 1;
SELECT model, status, updated, deleted, message FROM incr.run('pages ranks');
UPDATE hits SET url = 'page13' WHERE id = 16;
SELECT model, status, updated, deleted, message FROM incr.run('pages ranks');
SELECT oracle('pages'), oracle('ranks');
SELECT incr.ls('pages,state:modified ranks,state:modified');

DROP SCHEMA long_text CASCADE;
