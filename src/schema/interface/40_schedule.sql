-- Schedules.

CREATE OR REPLACE VIEW incr.schedules WITH (security_barrier) AS
SELECT s.name, s.role, coalesce(m.relation::oid::regclass::text, s.selector) AS selector, s.cron, s.options,
       s.changed_at
FROM incr.schedule s LEFT JOIN incr.model m ON m.model_id = s.model_id AND m.version_state = 'live'
WHERE (s.model_id IS NULL OR m.model_id IS NOT NULL)
  AND (pg_has_role(s.role, 'USAGE') OR pg_has_role('pg_monitor', 'USAGE'));
COMMENT ON VIEW incr.schedules IS 'the schedules of the user, or all of them for pg_monitor';
GRANT SELECT ON incr.schedules TO PUBLIC;

CREATE OR REPLACE FUNCTION incr.schedule(
    selector text, cron text, options jsonb DEFAULT NULL, name text DEFAULT NULL)
RETURNS text LANGUAGE c AS 'MODULE_PATHNAME', 'incr_schedule';
COMMENT ON FUNCTION incr.schedule IS 'have pg_cron run a selection of models; returns the name';

CREATE OR REPLACE FUNCTION incr.unschedule(name text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'incr_unschedule';
COMMENT ON FUNCTION incr.unschedule IS 'remove a schedule and its pg_cron job';

CREATE OR REPLACE FUNCTION incr.run_schedule(name text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'incr_run_schedule';
COMMENT ON FUNCTION incr.run_schedule IS 'do what a schedule says, now; its job calls this';
