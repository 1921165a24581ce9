-- The data tests of a view run when its sources change, and stop the models below it.
\set schema datatest_views
\i sql/include/begin.sql
\set run 'SELECT model, status FROM incr.run(''datatest_views.*'', on_error => ''return'')'

CREATE TABLE landed AS SELECT 1 AS id, 100 AS amount;
SELECT incr.create_model('staged', 'TABLE landed', 'view', config => '{"tests": [{"unique": "id"}]}');
SELECT incr.create_model('inlined', 'TABLE staged', 'ephemeral', config => '{"tests": [{"not_null": "amount"}]}');
SELECT incr.create_model('below', 'SELECT sum(amount) AS total FROM inlined');
:run;
SELECT scans FROM reads('landed', $$SELECT incr.run('datatest_views.*')$$);

INSERT INTO landed VALUES (1, 100);
SELECT incr.ls('state:stale,datatest_views.*');
:run;
:run;
TABLE below;

TRUNCATE landed;
INSERT INTO landed VALUES (1, 100), (2, NULL);
:run;
UPDATE landed SET amount = 5 WHERE id = 2;
:run;
TABLE below;

-- A change that fires no trigger shows in the status too.
TRUNCATE landed;
SELECT state FROM incr.status WHERE model = 'staged';
:run;

-- What cannot be tracked is tested in each run.
ALTER TABLE landed SET UNLOGGED;
:run;
INSERT INTO landed VALUES (1, 1), (1, 2);
:run;

-- Without tests, a view needs no trigger.
TRUNCATE landed;
ALTER TABLE landed SET LOGGED;
SELECT incr.alter_model('staged', '{"tests": null}');
SELECT incr.alter_model('inlined', '{"tests": null}');
:run;
SELECT count(*) FROM pg_trigger WHERE tgrelid = 'landed'::regclass;

DROP SCHEMA datatest_views CASCADE;
