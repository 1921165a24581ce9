-- What is done with each kind of mutated input.  A broken promise is raised as an internal error.
CREATE SCHEMA fuzz;
SET search_path = fuzz;

CREATE TABLE events AS
SELECT n AS id, timestamptz '2026-01-30 00:00+00' + n * interval '9 hours' AS at,
       date '2026-01-30' + n / 3 AS day, 's' || n % 3 AS status, n * 1.5 AS amount
FROM generate_series(1, 8) n;

SELECT incr.create_model('daily', 'TABLE events', event_time => 'at',
    config => '{"tags": ["nightly"], "labels": {"team": "bi"}, "timezone": "America/New_York",
                "tests": [{"not_null": "id"}]}');
SELECT incr.create_model('by_id', 'TABLE daily', unique_key => 'id');
SELECT incr.create_model('"Odd Name"', 'TABLE by_id', 'view');
SELECT incr.create_model('log', 'TABLE events', watermark => 'id');
SELECT incr.save_selector('saved', 'daily+', 'by_id');
SELECT FROM incr.run();

CREATE PROCEDURE expect(holds boolean, promise text) LANGUAGE plpgsql AS $$
BEGIN
    IF holds IS NOT TRUE THEN
        RAISE internal_error USING MESSAGE = 'expected that ' || promise;
    END IF;
END $$;

CREATE PROCEDURE use_selector(selector text) LANGUAGE plpgsql AS $$
DECLARE
    named text[] := ARRAY(SELECT incr.ls(selector));
    rest  text[] := ARRAY(SELECT incr.ls('*', selector));
    saved text[];
BEGIN
    CALL expect(NOT named && rest AND cardinality(named || rest) = 4, 'exclude leaves the other models');
    PERFORM incr.graph(selector), incr.save_selector('mutated', selector);
    saved := ARRAY(SELECT incr.ls('selector:mutated'));
    CALL expect(saved = named, 'the saved selector names the same models');
END $$;

-- The options that are listed let a mirror differ from its query.
CREATE PROCEDURE run_and_compare() LANGUAGE plpgsql AS $$
BEGIN
    PERFORM incr.run_model('m');
    PERFORM FROM incr.models
    WHERE model = 'm' AND strategy IN ('microbatch', 'keyed', 'table', 'materialized_view')
      AND NOT config ?| '{begin, cold_storage, dedup_order_by, enabled, filter_sources, max_batches,
                          ready_when, track_changes}';
    IF FOUND THEN
        CALL expect(public.oracle('m') = 0, 'the mirror equals its query');
    END IF;
END $$;

CREATE PROCEDURE run_and_inspect() LANGUAGE plpgsql AS $$
BEGIN
    CALL run_and_compare();
    UPDATE events SET amount = amount + 1, at = at + interval '1 day' WHERE id % 4 = 0;
    PERFORM incr.plan('m'), incr.explain('m');
    CALL run_and_compare();
    PERFORM s FROM incr.status s WHERE model = 'm';
    PERFORM incr.test('m');

    -- Values at the ends of their types, for the arithmetic on the options.
    INSERT INTO events VALUES (2147483647, '294276-12-31', '5874897-12-31', 's0', 1),
        (-2147483648, '4713-01-01 BC', '4713-01-01 BC', 's0', 1), (100, '9999-12-31 23:00+00', '9999-12-31', 's0', 1),
        (101, '0001-01-01 00:00+00', '0001-01-01', 's0', 1), (102, 'infinity', '-infinity', 's0', 'NaN');
    CALL run_and_compare();
END $$;

CREATE PROCEDURE use_config(config jsonb) LANGUAGE plpgsql AS $$
DECLARE
    outcome text;
BEGIN
    PERFORM incr.create_model('m', 'TABLE events', config => config);
    BEGIN
        EXECUTE (SELECT incr.definition('m')) INTO outcome;
    EXCEPTION WHEN OTHERS THEN
        outcome := SQLERRM;
    END;
    CALL expect(outcome = 'unchanged', 'its own definition is no change, not: ' || outcome);
    CALL run_and_inspect();
END $$;

-- The same options, as a change to a model that is built.
CREATE PROCEDURE use_change(config jsonb) LANGUAGE plpgsql AS $$
BEGIN
    ALTER TABLE by_id RENAME TO m;
    PERFORM incr.create_model('m', 'TABLE events', config => config);
    CALL run_and_inspect();
END $$;

-- A model whose source is missing is stored with few checks, so its run meets the options as typed.
CREATE PROCEDURE define_early(config jsonb) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM incr.create_model('m', 'TABLE later', config => config);
    CREATE VIEW later AS TABLE events;
END $$;

CREATE PROCEDURE use_early(config jsonb) LANGUAGE plpgsql AS $$
BEGIN
    CALL define_early(config);
    CALL run_and_inspect();
END $$;

CREATE PROCEDURE use_piece(config jsonb, escapes boolean, early boolean) LANGUAGE plpgsql AS $$
BEGIN
    IF early THEN
        CALL define_early(config);
    ELSE
        PERFORM incr.create_model('m', 'TABLE events', config => config);
    END IF;
    PERFORM incr.run_model('m');
    UPDATE events SET amount = amount + 1;
    PERFORM incr.run_model('m');
    CALL expect(NOT escapes, 'text that leaves its brackets is refused');
END $$;

CREATE PROCEDURE use_graph(definitions text, change text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE definitions;
    PERFORM incr.graph('g?'), incr.ls('@g1');
    PERFORM incr.run('g?');
    EXECUTE change;
    PERFORM s FROM incr.status s;
    PERFORM incr.plan('g1'), incr.plan('g2');
    PERFORM incr.run('g?');
END $$;

CREATE PROCEDURE use_cron(cron text) LANGUAGE sql AS $$
    SELECT incr.schedule('daily', cron)
$$;

CREATE PROCEDURE use_schedule_options(options jsonb) LANGUAGE sql AS $$
    SELECT incr.schedule('daily', '0 0 31 2 *', options, 'job');
    SELECT incr.run_schedule('job');
$$;

CREATE PROCEDURE use_manifests(manifest jsonb, incremental jsonb) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM incr.import_dbt(manifest, incremental);
    PERFORM incr.run(exclude => 'fuzz.*');
END $$;

-- An import refuses a node by skipping it, so a manifest counts as refused if it gives no model.
CREATE PROCEDURE use_nodes(manifest jsonb) LANGUAGE plpgsql AS $$
BEGIN
    IF (SELECT bool_and(outcome = 'skipped') FROM incr.import_dbt(manifest)) THEN
        RAISE 'every node was skipped';
    END IF;
    PERFORM incr.run(exclude => 'fuzz.*');
END $$;

-- Prints "accepted", "refused ..." or "FAIL ...", and leaves all as it was.
CREATE FUNCTION try_call(statement text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE statement;
    RAISE SQLSTATE 'UNDO0';
EXCEPTION
WHEN SQLSTATE 'UNDO0' THEN
    RETURN 'accepted';
WHEN internal_error THEN
    RETURN format('FAIL %s: %s', SQLERRM, statement);
WHEN OTHERS THEN
    RETURN 'refused ' || to_json(left(SQLERRM, 100));
END $$;
