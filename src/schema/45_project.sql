-- Projects: selecting models, and how they depend on each other.

CREATE TABLE incr.selector (
    role        regrole NOT NULL,
    name        text COLLATE "C" NOT NULL,
    sandbox     text COLLATE "C" NOT NULL,  -- empty for production
    selector    text NOT NULL,
    exclude     text,
    search_path text NOT NULL,              -- on which its names are found
    PRIMARY KEY (role, name, sandbox)
);

-- The models that a deploy began with, and has not defined since.
CREATE TABLE incr.awaited (identity integer PRIMARY KEY);

-- The models of sandboxes, with their queries as they were given.
CREATE TABLE incr.trial (
    identity          integer PRIMARY KEY,
    twin_schema       text NOT NULL,        -- where production has, or would have, the model
    query             text NOT NULL,
    incremental_query text
);

SELECT pg_extension_config_dump('incr.selector',
    'WHERE role::oid IN (SELECT oid FROM pg_catalog.pg_roles)');
SELECT pg_extension_config_dump('incr.awaited', '');
SELECT pg_extension_config_dump('incr.trial', '');

CREATE FUNCTION incr.ls(selector text DEFAULT '*', exclude text DEFAULT NULL)
RETURNS SETOF text LANGUAGE c AS 'MODULE_PATHNAME', 'incr_ls';
COMMENT ON FUNCTION incr.ls IS 'the models that a selector names';

CREATE FUNCTION incr.save_selector(name text, selector text, exclude text DEFAULT NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'incr_save_selector';
COMMENT ON FUNCTION incr.save_selector IS 'keep a selector, for use as selector:name; NULL removes it';

CREATE FUNCTION incr.begin_deploy(selector text DEFAULT '*', exclude text DEFAULT NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'incr_begin_deploy';
COMMENT ON FUNCTION incr.begin_deploy IS 'have state:orphaned name these models until they are defined again';

CREATE FUNCTION incr.graph(selector text DEFAULT '*', exclude text DEFAULT NULL)
RETURNS text LANGUAGE c AS 'MODULE_PATHNAME', 'incr_graph';
COMMENT ON FUNCTION incr.graph IS 'some models and their sources as a Mermaid flowchart, coloured by state';

CREATE FUNCTION incr.list_dependencies()
RETURNS TABLE (model text, depends_on text, kind text)
LANGUAGE c AS 'MODULE_PATHNAME', 'incr_list_dependencies';
COMMENT ON FUNCTION incr.list_dependencies IS 'internal: the rows of incr.dependencies';

CREATE FUNCTION incr.inherited_gaps()
RETURNS TABLE (identity integer, gap text)
LANGUAGE c AS 'MODULE_PATHNAME', 'incr_inherited_gaps';
COMMENT ON FUNCTION incr.inherited_gaps IS 'internal: the failed slices above each model, for incr.status';

CREATE VIEW incr.dependencies AS SELECT * FROM incr.list_dependencies();
COMMENT ON VIEW incr.dependencies IS 'one row for each model or source that a model reads';

CREATE VIEW incr.selectors WITH (security_barrier) AS
SELECT name, role, selector, exclude, nullif(sandbox, '') AS sandbox FROM incr.selector
WHERE pg_has_role(role, 'USAGE') OR pg_has_role('pg_monitor', 'USAGE');
COMMENT ON VIEW incr.selectors IS 'the saved selectors of the user, or all of them for pg_monitor';

GRANT SELECT ON incr.dependencies, incr.selectors TO PUBLIC;
