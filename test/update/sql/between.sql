-- The new library is installed, and the extension is not updated yet.
SET ROLE regress_incr_user;

-- Writers and unrelated DDL go on.
UPDATE dim SET name = 'renamed' WHERE k = 7;
INSERT INTO ev VALUES (120, '2025-05-05 23:30+00', 1, 120);
CREATE VIEW unrelated AS SELECT 1;
ALTER VIEW unrelated OWNER TO regress_incr_user;
DROP VIEW unrelated;
SELECT count(*) FROM fact;
