\set ECHO none
-- Runs the model fact, and says whether that replaced the partition of its first day.
SELECT 'fact_p20260101'::regclass::oid AS old \gset
SELECT status, inserted, updated, deleted FROM incr.run_model('fact') \gset
SELECT format('%s, +%s ~%s -%s, by %s, %s wrong', :'status', :inserted, :updated, :deleted,
              CASE 'fact_p20260101'::regclass::oid WHEN :old THEN 'diff' ELSE 'swap' END,
              oracle('fact')) AS outcome \gset
\echo :outcome
\set ECHO all
