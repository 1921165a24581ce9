-- A rollup of one batch groups by a constant, where its truncated time has just one value there.
\pset format unaligned
\pset tuples_only on
SET ROLE regress_incr_user;
CREATE SCHEMA lineage_constant;
SET search_path = lineage_constant, public;
SET client_min_messages = warning;

-- A row every 20 minutes, across a change of the clocks in each zone.
CREATE TABLE ev AS
SELECT ts, ts AT TIME ZONE 'UTC' AS plain, n % 3 AS k, n AS v
FROM generate_series(0, 215) n, unnest('{2025-10-25 00:00+00, 2025-11-01 00:00+00}'::timestamptz[]) day,
     LATERAL (SELECT day + n * interval '20 minutes' AS ts) t;
CREATE INDEX ON ev (ts);
CREATE INDEX ON ev (plain);

CREATE TABLE shapes (query text);
INSERT INTO shapes VALUES
    ($$SELECT date_trunc(%L, %I) AS t, count(*) FROM ev GROUP BY 1$$),
    ($$SELECT k, date_trunc(%1$L, %2$I) AS t, extract(dow FROM date_trunc(%1$L, %2$I)), sum(v)
       FROM ev GROUP BY 1, 2 HAVING date_trunc(%1$L, %2$I) > '2025-10-25 03:00' ORDER BY 2$$),
    ($$SELECT date_trunc(%L, %I) AS t, k, sum(v) FROM ev GROUP BY 1, ROLLUP (k)$$),
    ($$SELECT date_trunc(%1$L, %2$I) AS t, k, rank() OVER (PARTITION BY date_trunc(%1$L, %2$I) ORDER BY sum(v), k)
       FROM ev GROUP BY 1, 2$$);

CREATE FUNCTION wrong_rows(query text, size text, zone text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    wrong bigint;
BEGIN
    PERFORM incr.create_model('m', query, event_time => 't', batch_size => size,
                              config => jsonb_build_object('timezone', zone, 'partition_size', 'none'));
    PERFORM incr.run_model('m', as_of => '2025-11-05');
    wrong := oracle('m');
    PERFORM incr.drop_model('m');
    RETURN wrong;
END $$;

SELECT unit, size, count(*), sum(wrong_rows(format(query, unit, col), size, zone))
FROM shapes, unnest('{ts, plain}'::text[]) col, unnest('{Europe/Berlin, America/Havana}'::text[]) zone,
     (VALUES ('day', 'day'), ('hour', 'day'), ('day', '6 hours'), ('week', 'day')) s(unit, size)
GROUP BY 1, 2 ORDER BY 1, 2;

DROP SCHEMA lineage_constant CASCADE;
