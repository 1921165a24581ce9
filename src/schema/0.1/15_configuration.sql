-- What runs have put on a model's relation, so that they can tell it from what the user added.
CREATE TABLE incr.applied (
    model_id    integer NOT NULL,
    kind        text NOT NULL,
    item        text NOT NULL,              -- which index, constraint, parameter, grant or comment
    value       text NOT NULL,              -- of an index or constraint: as the server prints it
    name        text NOT NULL,              -- of an index or constraint; otherwise empty
    object      oid NOT NULL,               -- the OID of that; otherwise 0
    relation    oid NOT NULL                -- the model's then; a restore gives it another
);
CREATE INDEX applied_by_model ON incr.applied (model_id);
ALTER TABLE incr.applied REPLICA IDENTITY FULL;

SELECT pg_extension_config_dump('incr.applied', '');

