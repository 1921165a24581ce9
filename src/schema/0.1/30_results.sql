-- What the functions that run models return.
CREATE TYPE incr.run_result AS (
    model text, run_id bigint, status text, batches bigint, failed bigint,
    inserted bigint, updated bigint, deleted bigint, duration interval, message text);
COMMENT ON TYPE incr.run_result IS 'what one run did to one model';
