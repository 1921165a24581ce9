
-- Why the work was done, and what it cost.  These are NULL in what was logged before.
ALTER TABLE incr.run_log
    ADD reason text,
    ADD rows_read bigint,
    ADD min_event_time timestamptz,
    ADD max_event_time timestamptz,
    ADD buffers_hit bigint,
    ADD buffers_read bigint,
    ADD wal_bytes bigint,
    ADD partitions_scanned integer,
    ADD partitions integer,
    ADD late_batch timestamptz,             -- the end of the earliest batch that a change reached
    ADD late_by double precision;           -- how far below a history's mark; for times, seconds

ALTER TABLE incr.ledger
    ADD reason text,
    ADD rows_written bigint,
    ADD rows_read bigint,
    ADD min_event_time timestamptz,         -- an instant, whatever the scale of the bounds
    ADD max_event_time timestamptz,
    ADD buffers_hit bigint,
    ADD buffers_read bigint,
    ADD wal_bytes bigint,
    ADD partitions_scanned integer,
    ADD partitions integer;
