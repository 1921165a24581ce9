-- Rows that are held back are only in the source, so their values are for the owner.
CREATE OR REPLACE VIEW incr.watermarks WITH (security_barrier) AS
SELECT m.model, k.column_name AS watermark,
       CASE WHEN NOT m.screened THEN k.high_mark END AS high_mark, m.config ->> 'grace' AS grace,
       CASE WHEN pg_has_role(m.owner, 'USAGE') THEN h.held_from END AS held_from,
       CASE WHEN pg_has_role(m.owner, 'USAGE') THEN h.held_to END AS held_to
FROM incr.watermark_state k JOIN incr.visible_model m USING (version_id)
LEFT JOIN incr.history_state h USING (version_id)
WHERE k.high_mark IS NOT NULL;
COMMENT ON VIEW incr.watermarks IS 'the high mark of each history that has one';

GRANT SELECT ON incr.watermarks TO PUBLIC;
