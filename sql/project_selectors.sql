-- Selectors.  The project:   raw.x -> a -> b -> c -> d      raw.y -> (plain view) -> e -> c
CREATE ROLE regress_incr_other;
SET ROLE regress_incr_user;
CREATE SCHEMA sel;
CREATE SCHEMA sel_raw;
SET search_path = sel, public;
SET timezone = 'UTC';
\pset tuples_only on
\pset format unaligned

CREATE TABLE sel_raw.x AS SELECT 1 AS id, date '2026-01-01' AS day;
CREATE TABLE sel_raw.y AS SELECT 1 AS id;
CREATE VIEW sel_raw.y_view AS TABLE sel_raw.y;
SELECT incr.create_model('a', 'TABLE sel_raw.x', event_time => 'day', config => '{"tags": "Nightly, core"}'),
       incr.create_model('b', 'SELECT id FROM a', 'view', config => '{"labels": {"team": "bi"}}'),
       incr.create_model('e', 'TABLE sel_raw.y_view', config => '{"tags": ["core"], "enabled": true}'),
       incr.create_model('c', 'SELECT id FROM b JOIN e USING (id)', unique_key => 'id'),
       incr.create_model('d', 'SELECT 1 / id AS ratio FROM c', config => '{"tags": "x"}'),
       incr.create_model('"Odd, +name:*"', 'SELECT 1 AS one');

CREATE FUNCTION ls(selector text, exclude text DEFAULT NULL) RETURNS text LANGUAGE plpgsql AS $$
DECLARE detail text;
BEGIN
    RETURN (SELECT coalesce(string_agg(m, ' ' ORDER BY m), '-') FROM incr.ls(selector, exclude) m);
EXCEPTION WHEN OTHERS THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
    RETURN concat_ws(' ', SQLSTATE, coalesce(nullif(detail, ''), SQLERRM));
END $$;

-- Names, wildcards and operators.
SELECT s, ls(s) FROM unnest(ARRAY[
    '*', 'a', ' SEL.A ', '"a"', '"Odd, +name:*"', '"Odd"*', 'odd*', '?', '[a-c]', '[!a-c]', 'sel.*',
    'sel_*.*', 'nothing*', '+c', '1+c', '2+d', '0+c', 'a+', 'a+1', 'a+2', '1+c+1', '+b+', '@b', '@d',
    '99999999999999+d', 'a e', E'a\n\te', 'a+,e+', '+c,a+ d', '[ae]+1']) s;
SELECT ls('*', 'c+ "Odd"*'), ls('a+', 'a+'), ls('a', '');

-- Methods.  Only an unknown name is an error.
SELECT s, ls(s) FROM unnest(ARRAY[
    'tag:core', 'TAG:Nightly', 'tag:n*+1', 'a,tag:x', 'tag:unused',
    'source:sel_raw+', 'source:sel_raw+1', 'source:sel_raw.y+', 'source:y_view+1',
    'source:sel_raw.[x]+2', '@source:sel_raw.x', 'source:sel_raw.z+',
    'config.strategy:view', 'config.materialized:TABLE', 'config.materialized:incremental',
    'config.unique_key:ID', 'config.tags:core', 'config.labels.team:bi', 'config.labels.team:x',
    'config.enabled:false', 'config.timezone:utc,a', 'config.batch_size:daily,a',
    'config.stratgy:view', 'missing', 'a missing+', 'sel_raw.x']) s;
SELECT ls('source:sel_raw.x');

-- Syntax errors.
SELECT s, ls(s) FROM unnest(ARRAY[
    'a+,+ c', 'a + c', '', 'a, c', 'a ,c', 'a,', 'a+c', 'a++', '@a+', '+@a', '(a c),d', '"a', 'tag:',
    'tag: core', '@', 'path:x', 'state:odd', 'result:odd', '[a', 'x.y.*']) s;
SELECT incr.ls('a+,+ c');

-- Limits.
SELECT ls(repeat('a ', 2000)), ls(repeat('a ', 2001)), ls(repeat(' ', 40000)), ls(repeat('*a', 200));

-- States and results.
SELECT ls('state:new,?'), ls('state:modified,?'), ls('state:stale,?'), ls('result:success');
SELECT count(*) FROM incr.run('sel.*');
SELECT ls('state:new'), ls('state:modified'), ls('state:stale'), ls('result:success,?');
SELECT count(*) FROM incr.run('state:modified');

-- A comment or other white space is no change, nor is a tag.
SELECT incr.create_model('c', E'-- joined\nselect id from b inner join e using (id) /* both */',
                         unique_key => 'id', config => '{"tags": "new"}');
SELECT ls('state:modified');

-- The query, an index, and a view beneath the query are.
SELECT incr.create_model('b', 'SELECT id + 0 AS id FROM a', 'view');
SELECT incr.alter_model('d', '{"indexes": [{"columns": ["ratio"]}]}');
CREATE OR REPLACE VIEW sel_raw.y_view AS SELECT id FROM sel_raw.y WHERE id < 100;
SELECT ls('state:modified'), ls('state:new');
SELECT model, status FROM incr.run('state:modified+');
SELECT ls('state:modified');

INSERT INTO sel_raw.x VALUES (0, '2026-01-02');
INSERT INTO sel_raw.y VALUES (0);
SELECT ls('state:stale');
SELECT count(*) FROM incr.run('sel.*', on_error => 'return');
SELECT ls('result:error'), ls('result:noop'), ls('state:stale');

-- Saved selectors keep their search path, and nest.
SELECT incr.save_selector('Upstream', '+c', 'b'), incr.save_selector('two', 'selector:upstream,tag:core');
SET search_path = public;
SELECT sel.ls('selector:upstream'), sel.ls('selector:two+1'), sel.ls('selector:none');
SET search_path = sel, public;
SELECT name, selector, exclude FROM incr.selectors ORDER BY 1;
SELECT incr.save_selector('upstream', 'selector:two');
SELECT incr.save_selector('bad', 'missing');
SELECT incr.save_selector('s0', 'a');
SELECT count(incr.save_selector('s' || i, 'selector:s' || i - 1)) FROM generate_series(1, 15) i;
SELECT incr.save_selector('s16', 'selector:s15');
SELECT count(incr.save_selector('s' || i, format('selector:s%s selector:s%1$s', i - 1)))
FROM generate_series(1, 15) i;

-- Another role sees what it may read or run, and runs what it may run.
GRANT USAGE ON SCHEMA sel TO regress_incr_other;
GRANT SELECT ON a, d TO regress_incr_other;
SET ROLE regress_incr_other;
SELECT ls('*'), ls('a+'), ls('tag:core'), ls('e'), ls('*', 'e'), ls('selector:two');
SELECT count(*) FROM incr.selectors;
SELECT * FROM incr.dependencies ORDER BY 1, 2;
SELECT count(*) FROM incr.run();
SELECT status FROM incr.run('a');
SELECT status FROM incr.run_model('e');
SET ROLE regress_incr_user;
SELECT incr.alter_model('e', '{"run_by": "regress_incr_other"}');
SET ROLE regress_incr_other;
SELECT ls('*');
SELECT model, status FROM incr.run('e+');

SET ROLE regress_incr_user;
SELECT count(incr.save_selector(name, NULL)) FROM incr.selectors;
SET client_min_messages = warning;
DROP SCHEMA sel, sel_raw CASCADE;
RESET ROLE;
DROP ROLE regress_incr_other;
