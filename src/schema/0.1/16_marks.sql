-- How far each history has read.  A row is written with the data, and says that it has been built.
CREATE TABLE incr.mark (
    model_id    integer PRIMARY KEY,
    fingerprint text NOT NULL,              -- of the definition that last read the new rows
    has_rows    boolean NOT NULL,           -- if so, an empty table was emptied by hand
    column_name text,                       -- these three are NULL if there is no high mark
    column_type regtype,
    high_mark   text
);
SELECT pg_extension_config_dump('incr.mark', '');
