
-- A set of inferred columns had this byte in front.  No other set starts with it.
UPDATE incr.stale_keys SET keys = substring(keys FROM 2) WHERE substring(keys FOR 1) = 'i';
