-- What 1.0 stores beyond 0.1.

CREATE TYPE incr.format_1_0 AS ();
COMMENT ON TYPE incr.format_1_0 IS 'internal: tells the library which tables to expect';
