-- Runs before every other file: the extension, the role regress_incr_user and public.oracle().
\set ECHO none
\i test/lib/setup.sql
\set ECHO all
SET ROLE regress_incr_user;

-- The oracle counts missing, extra and repeated rows, and tells 1.0 from 1.00.
CREATE TABLE oracle_probe AS VALUES (1, 1.0), (2, NULL);
SELECT oracle('oracle_probe', 'VALUES (2, NULL), (1, 1.0);') AS same,
       oracle('oracle_probe', 'VALUES (1, 1.0) -- one row') AS extra,
       oracle('oracle_probe', 'VALUES (1, 1.0), (2, NULL), (2, NULL)') AS repeated,
       oracle('oracle_probe', 'VALUES (1, 1.00), (2, NULL)') AS rescaled;
DROP TABLE oracle_probe;
