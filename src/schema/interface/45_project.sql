-- Projects: selecting models, and how they depend on each other.

CREATE OR REPLACE FUNCTION incr.ls(selector text DEFAULT '*', exclude text DEFAULT NULL)
RETURNS SETOF text LANGUAGE c AS 'MODULE_PATHNAME', 'incr_ls';
COMMENT ON FUNCTION incr.ls IS 'the models that a selector names';

CREATE OR REPLACE FUNCTION incr.save_selector(name text, selector text, exclude text DEFAULT NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'incr_save_selector';
COMMENT ON FUNCTION incr.save_selector IS 'keep a selector, for use as selector:name; NULL removes it';

CREATE OR REPLACE FUNCTION incr.begin_deploy(selector text DEFAULT '*', exclude text DEFAULT NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'incr_begin_deploy';
COMMENT ON FUNCTION incr.begin_deploy IS 'have state:orphaned name these models until they are defined again';

CREATE OR REPLACE FUNCTION incr.graph(selector text DEFAULT '*', exclude text DEFAULT NULL)
RETURNS text LANGUAGE c AS 'MODULE_PATHNAME', 'incr_graph';
COMMENT ON FUNCTION incr.graph IS 'some models and their sources as a Mermaid flowchart, coloured by state';

CREATE OR REPLACE FUNCTION incr.list_dependencies()
RETURNS TABLE (model text, depends_on text, kind text)
LANGUAGE c AS 'MODULE_PATHNAME', 'incr_list_dependencies';
COMMENT ON FUNCTION incr.list_dependencies IS 'internal: the rows of incr.dependencies';

CREATE OR REPLACE FUNCTION incr.inherited_gaps()
RETURNS TABLE (model_id integer, gap text)
LANGUAGE c AS 'MODULE_PATHNAME', 'incr_inherited_gaps';
COMMENT ON FUNCTION incr.inherited_gaps IS 'internal: the failed slices above each model, for incr.status';

CREATE OR REPLACE VIEW incr.dependencies AS SELECT * FROM incr.list_dependencies();
COMMENT ON VIEW incr.dependencies IS 'one row for each model or source that a model reads';

CREATE OR REPLACE VIEW incr.selectors WITH (security_barrier) AS
SELECT name, role, selector, exclude, nullif(sandbox, '') AS sandbox FROM incr.selector
WHERE pg_has_role(role, 'USAGE') OR pg_has_role('pg_monitor', 'USAGE');
COMMENT ON VIEW incr.selectors IS 'the saved selectors of the user, or all of them for pg_monitor';

GRANT SELECT ON incr.dependencies, incr.selectors TO PUBLIC;
