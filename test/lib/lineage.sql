-- A small shop in the current schema, and a way to see what one change makes a run read.

SET timezone = 'UTC';
SET datestyle = 'ISO';
SET jit = off;
SET enable_seqscan = off;
SET enable_mergejoin = off;
SET random_page_cost = 1;
SET client_min_messages = error;

CREATE TABLE regions (id smallint PRIMARY KEY, name text);
CREATE TABLE customers (id bigint PRIMARY KEY, region_id integer, name text, note text);
CREATE TABLE orders (id integer PRIMARY KEY, customer_id integer, ts timestamptz, amount integer);
CREATE TABLE payments (order_id integer, paid_at timestamp, amount integer);
CREATE TABLE rates (day date PRIMARY KEY, rate integer);

-- Ten orders a day for 200 days.  The last customers have none, and the last orders no payment.
INSERT INTO regions SELECT i, 'region ' || i FROM generate_series(1, 200) i;
INSERT INTO customers SELECT i, i % 200 + 1, 'customer ' || i FROM generate_series(1, 1000) i;
INSERT INTO orders
SELECT i, i % 990 + 1, timestamptz '2025-01-01' + (i - 1) * interval '144 minutes', i % 97
FROM generate_series(1, 2000) i;
INSERT INTO payments SELECT id, ts + interval '1 hour', amount FROM orders WHERE id <= 1990;
INSERT INTO rates SELECT date '2025-01-01' + i, i FROM generate_series(0, 199) i;

CREATE INDEX ON customers (region_id);
CREATE INDEX ON orders (customer_id);
CREATE INDEX ON orders (ts);
CREATE INDEX ON payments (order_id);
CREATE INDEX ON payments (paid_at);
ANALYZE regions, customers, orders, payments, rates;

CREATE VIEW rows_read AS
SELECT s.relname, s.seq_tup_read + coalesce(s.idx_tup_fetch, 0) AS count, c.reltuples AS size
FROM pg_stat_xact_user_tables s JOIN pg_class c ON c.oid = s.relid
WHERE s.schemaname = current_schema AND s.relname !~ '^tried';

-- Builds a model, makes a change, runs it again, and undoes it all.  Says how many rows then differ
-- from the query, what the run recomputed, and of which tables it read more than a quarter.
CREATE FUNCTION try(config jsonb, query text, change text,
                    OUT wrong bigint, OUT run text, OUT read_widely text, OUT filters text)
LANGUAGE plpgsql AS $$
DECLARE
    before jsonb;
    result incr.run_result;
BEGIN
    IF config ? 'event_time' THEN
        config := '{"partition_size": "none"}' || config;
    END IF;
    PERFORM incr.create_model('tried', query, config => config);
    PERFORM incr.run_model('tried');
    EXECUTE change;

    SELECT jsonb_object_agg(relname, count) INTO before FROM rows_read;
    result := incr.run_model('tried');
    SELECT string_agg(relname, ', ' ORDER BY relname) INTO read_widely FROM rows_read
    WHERE count - (before ->> relname)::bigint > greatest(size, 4) / 4;

    run := CASE WHEN result.status = 'noop' THEN 'noop'
                WHEN result.inserted + result.updated + result.deleted = 0 THEN 'wrote nothing'
                WHEN result.message ~ 'recomputed everything' THEN 'everything'
                ELSE 'slices' END;
    wrong := public.oracle('tried', query);
    SELECT string_agg(regexp_replace(e.source, '^.*\.', '') || ': ' || e.filter, E'\n'
                      ORDER BY e.source COLLATE "C")
    INTO filters FROM incr.explain('tried') e;
    RAISE SQLSTATE 'UNDO1';
EXCEPTION WHEN SQLSTATE 'UNDO1' THEN
    RETURN;
END $$;
