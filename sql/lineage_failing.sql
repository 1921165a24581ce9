-- An expression that can fail is not computed for rows that the query's joins leave out.
\set schema lineage_failing
\i sql/include/begin.sql

CREATE TABLE kinds (kind int PRIMARY KEY, wanted bool);
CREATE TABLE events (id int, kind int, doc jsonb, body text, n int);
INSERT INTO kinds VALUES (1, true), (2, false);
INSERT INTO events VALUES (1, 1, '{"at": "2026-01-01"}', '<a/>', 1), (2, 2, '{"at": "never"}', '<', 0);
CREATE FUNCTION divides(int, int) RETURNS bool IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN $2 % $1 = 0; END';
CREATE OPERATOR |/| (LEFTARG = int, RIGHTARG = int, FUNCTION = divides);

-- Whether a model gives its one row, also after a change.  True where the server lacks the syntax.
CREATE FUNCTION builds(day text) RETURNS bool LANGUAGE plpgsql AS $$
DECLARE
    query text := format('SELECT id, %s AS day FROM events JOIN kinds USING (kind) WHERE wanted', day);
    is_right bool;
BEGIN
    BEGIN
        EXECUTE query || ' AND false';
    EXCEPTION WHEN syntax_error OR feature_not_supported THEN
        RETURN true;
    END;
    PERFORM incr.create_model('m', query, event_time => 'day', begin => '2026-01-01');
    PERFORM incr.run_model('m');
    UPDATE events SET id = id + 2;
    PERFORM incr.run_model('m');
    is_right := oracle('m') = 0 AND (SELECT count(*) FROM m) = 1;
    PERFORM incr.drop_model('m');
    RETURN is_right;
END $$;

SELECT builds($$(doc ->> 'at')::date$$);
SELECT builds($$JSON_VALUE(doc, '$.at' RETURNING date ERROR ON ERROR)$$);
SELECT builds($$date '2026-01-01' + (XMLPARSE(CONTENT body) IS NULL)::int$$);
SELECT builds($$CASE WHEN XMLPARSE(CONTENT body) IS DOCUMENT THEN date '2026-01-01' END$$);
SELECT builds($$CASE WHEN n |/| ANY ('{4}'::int[]) THEN date '2026-01-01' END$$);

DROP SCHEMA lineage_failing CASCADE;
