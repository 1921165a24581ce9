/*
 * copy_properties.c
 *	  Giving a relation what its user added to the one that it replaces.
 *
 * The server writes each object's definition as text, as for a dump, and that is analyzed again.
 * generateClonedIndexStmt and LIKE ... INCLUDING cannot do that: they keep the old column types and
 * operator classes, fail on a column that is gone, and copy no foreign key, trigger, policy or
 * grant.
 *
 * In the queries, $1 is the old relation, $2 the new one, and $3 its name.  Each row has a
 * description of an object, and a statement.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_constraint.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "parser/parser.h"
#include "utils/lsyscache.h"

#include "relation/config/reconcile.h"
#include "relation/copy_properties.h"
#include "util/scope.h"

/* The formatter cannot lay out strings that have macro calls among them. */
/* clang-format off */

#define ROLE_NAME(oid) "CASE " oid " WHEN 0 THEN 'PUBLIC' ELSE " oid "::regrole::text END"
#define USERS_TRIGGER \
	"NOT tgisinternal" \
	" AND tgfoid NOT IN ('incr.note_change'::regproc, 'incr.refuse_write'::regproc)"
#define SHARED_COLUMNS \
	"pg_attribute a JOIN pg_attribute h ON h.attrelid = $2 AND h.attname = a.attname" \
	" AND a.attrelid = $1 AND a.attnum > 0 AND NOT a.attisdropped"
#define NEXT_IS_TABLE "(SELECT relkind IN ('r', 'p') FROM pg_class WHERE oid = $2)"

/* An object on a column that is gone goes with it. */
#define ON_KEPT_COLUMNS(class) \
	"NOT EXISTS (SELECT FROM pg_depend d JOIN pg_attribute a" \
	" ON (a.attrelid, a.attnum) = (d.refobjid, d.refobjsubid)" \
	" WHERE d.classid = '" class "'::regclass AND d.objid = c.oid AND d.refobjid = $1" \
	" AND a.attname NOT IN (SELECT attname FROM pg_attribute WHERE attrelid = $2))"

/* These two give the object's OID too. */
static const char constraints_sql[] =
	"SELECT format('constraint %I', conname), format('ALTER TABLE %s ADD CONSTRAINT %I %s', $3,"
	" conname, pg_get_constraintdef(oid)), oid FROM pg_constraint c"
	" WHERE conrelid = $1 AND contype IN ('c', 'f', 'p', 'u', 'x') AND conparentid = 0"
	" AND conname NOT IN (SELECT conname FROM pg_constraint WHERE conrelid = $2)"
	" AND " ON_KEPT_COLUMNS("pg_constraint") " ORDER BY oid";

static const char indexes_sql[] =
	"SELECT format('index %I', c.relname), pg_get_indexdef(c.oid), c.oid"
	" FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid WHERE indrelid = $1 AND indisvalid"
	" AND c.oid NOT IN (SELECT conindid FROM pg_constraint WHERE conrelid = $1)"
	" AND c.relname NOT IN (SELECT relname FROM pg_index JOIN pg_class h ON h.oid = indexrelid"
	"  WHERE indrelid = $2) AND " ON_KEPT_COLUMNS("pg_class") " ORDER BY c.oid";

static const char not_null_sql[] =
	"SELECT format('NOT NULL on column %I', a.attname),"
	" format('ALTER TABLE %s ALTER %I SET NOT NULL', $3, a.attname) FROM " SHARED_COLUMNS
	" WHERE a.attnotnull AND NOT h.attnotnull AND " NEXT_IS_TABLE
	" AND NOT EXISTS (SELECT FROM pg_constraint WHERE conrelid = $1 AND contype = 'p'"
	"  AND a.attnum = ANY (conkey))";

static const char *const properties_sql[] = {
	/* This fails for a table, which could not check its reader's own rights. */
	"SELECT 'the view''s options', format('ALTER VIEW %s SET (%s)', $3,"
	" array_to_string(o.reloptions, ', ')) FROM pg_class o, pg_class h"
	" WHERE o.oid = $1 AND h.oid = $2 AND o.relkind = 'v' AND o.reloptions IS NOT NULL"
	" AND (h.relkind = 'v' OR EXISTS (SELECT FROM pg_options_to_table(o.reloptions)"
	"  WHERE option_name = 'security_invoker' AND option_value::boolean))",

	"SELECT 'a grant', format('REVOKE ALL ON %s FROM %s CASCADE', $3, " ROLE_NAME("grantee") ")"
	" FROM (SELECT (aclexplode(relacl)).grantee, relowner FROM pg_class WHERE oid = $2 UNION"
	"  SELECT (aclexplode(attacl)).grantee, 0 FROM pg_attribute WHERE attrelid = $2) g"
	" WHERE grantee <> (SELECT relowner FROM pg_class WHERE oid = $2)",

	"SELECT 'a trigger', format('DROP TRIGGER %I ON %s', tgname, $3)"
	" FROM pg_trigger WHERE tgrelid = $2 AND " USERS_TRIGGER,

	"SELECT 'a policy', format('DROP POLICY %I ON %s', polname, $3)"
	" FROM pg_policy WHERE polrelid = $2",

	"SELECT 'a grant', format('GRANT %s%s ON %s TO %s%s', privilege_type, col, $3,"
	" " ROLE_NAME("grantee") ", CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END)"
	" FROM (SELECT '' AS col, (aclexplode(relacl)).* FROM pg_class WHERE oid = $1 UNION ALL"
	"  SELECT format(' (%I)', a.attname), (aclexplode(a.attacl)).* FROM " SHARED_COLUMNS ") g",

	"SELECT 'a comment', format('COMMENT ON %s %s IS %L', CASE relkind WHEN 'v' THEN 'VIEW'"
	" WHEN 'm' THEN 'MATERIALIZED VIEW' ELSE 'TABLE' END, $3, obj_description($1, 'pg_class'))"
	" FROM pg_class WHERE oid = $2 AND obj_description($1, 'pg_class') IS NOT NULL",

	"SELECT 'a comment', format('COMMENT ON COLUMN %s.%I IS %L', $3, a.attname,"
	" col_description($1, a.attnum)) FROM " SHARED_COLUMNS
	" WHERE col_description($1, a.attnum) IS NOT NULL",

	"SELECT format('the default of column %I', a.attname), format('ALTER TABLE %s ALTER %I"
	" SET DEFAULT %s', $3, a.attname, pg_get_expr(adbin, adrelid)) FROM " SHARED_COLUMNS
	" JOIN pg_attrdef ON (adrelid, adnum) = ($1, a.attnum)"
	" WHERE a.attgenerated = '' AND " NEXT_IS_TABLE,

	/* A serial column's sequence has left the schema with the old table, and would go with it. */
	"SELECT format('sequence %I', s.relname), statement FROM " SHARED_COLUMNS
	" JOIN pg_depend d ON (d.refobjid, d.refobjsubid) = ($1, a.attnum) AND d.deptype = 'a'"
	"  AND d.classid = 'pg_class'::regclass AND d.refclassid = d.classid"
	" JOIN pg_class s ON s.oid = d.objid AND s.relkind = 'S',"
	" (SELECT relnamespace::regnamespace FROM pg_class WHERE oid = $2) n (home), unnest(ARRAY["
	"  format('ALTER TABLE %s ALTER %I DROP DEFAULT', $1::regclass, a.attname),"
	"  format('ALTER SEQUENCE %s OWNED BY NONE', s.oid::regclass),"
	"  format('ALTER SEQUENCE %s SET SCHEMA %s', s.oid::regclass, home),"
	"  format('ALTER SEQUENCE %s.%I OWNED BY %s.%I', home, s.relname, $3, a.attname)"
	" ]) WITH ORDINALITY u (statement, step) WHERE " NEXT_IS_TABLE " ORDER BY s.oid, step",

	"SELECT format('trigger %I', tgname), pg_get_triggerdef(oid)"
	" FROM pg_trigger WHERE tgrelid = $1 AND " USERS_TRIGGER,

	"SELECT format('trigger %I', tgname), format('ALTER TABLE %s %s TRIGGER %I', $3, CASE tgenabled"
	" WHEN 'D' THEN 'DISABLE' WHEN 'A' THEN 'ENABLE ALWAYS' ELSE 'ENABLE REPLICA' END, tgname)"
	" FROM pg_trigger WHERE tgrelid = $1 AND tgenabled <> 'O' AND " USERS_TRIGGER,

	"SELECT format('policy %I', polname), format('CREATE POLICY %I ON %s AS %s FOR %s TO %s%s%s',"
	" polname, $3, CASE WHEN polpermissive THEN 'PERMISSIVE' ELSE 'RESTRICTIVE' END, CASE polcmd"
	" WHEN 'r' THEN 'SELECT' WHEN 'a' THEN 'INSERT' WHEN 'w' THEN 'UPDATE' WHEN 'd' THEN 'DELETE'"
	" ELSE 'ALL' END, (SELECT string_agg(" ROLE_NAME("r") ", ', ') FROM unnest(polroles) r),"
	" ' USING (' || pg_get_expr(polqual, polrelid) || ')',"
	" ' WITH CHECK (' || pg_get_expr(polwithcheck, polrelid) || ')')"
	" FROM pg_policy WHERE polrelid = $1",

	"SELECT 'row-level security',"
	" format('ALTER TABLE %s %s ROW LEVEL SECURITY, %s ROW LEVEL SECURITY', $3,"
	" CASE WHEN o.relrowsecurity THEN 'ENABLE' ELSE 'DISABLE' END,"
	" CASE WHEN o.relforcerowsecurity THEN 'FORCE' ELSE 'NO FORCE' END) FROM pg_class o, pg_class h"
	" WHERE o.oid = $1 AND h.oid = $2"
	" AND (o.relrowsecurity, o.relforcerowsecurity) <> (h.relrowsecurity, h.relforcerowsecurity)",
};

/* clang-format on */

/* What depends on the relation, its row type or its partitions, and is not a part of them. */
static const char dependents_sql[] =
	"WITH own AS (SELECT $1 AS oid UNION SELECT relid FROM pg_partition_tree($1))"
	" SELECT pg_describe_object(classid, objid, objsubid) FROM pg_depend d"
	" WHERE (refclassid, refobjid) IN (SELECT 'pg_class'::regclass, oid FROM own UNION ALL"
	"  SELECT 'pg_type'::regclass, unnest(ARRAY[t.oid, typarray]) FROM pg_type t"
	"  WHERE typrelid IN (TABLE own))"
	" AND (classid IN ('pg_publication_rel'::regclass, 'pg_statistic_ext'::regclass)"
	"  OR classid = 'pg_rewrite'::regclass AND deptype = 'a'"
	"  OR deptype = 'n' AND NOT EXISTS (SELECT FROM pg_depend p WHERE (p.classid, p.objid) ="
	"   (d.classid, d.objid) AND p.deptype IN ('a', 'i') AND p.refclassid = 'pg_class'::regclass"
	"   AND p.refobjid IN (TABLE own))) LIMIT 1";

typedef struct CopyContext
{
	const char *sql;
	Oid old;
	Oid next;
} CopyContext;

static void
refuse(const char *what, const char *why)
{
	ereport(ERROR,
			(errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
			 errmsg("cannot carry %s over to the model's new version: %s", what, why),
			 errhint("Drop it and make it again afterwards, or go back to the old definition.")));
}

static bool
point_at_next(Node *node, void *arg)
{
	const CopyContext *context = arg;

	if (node == NULL)
		return false;
	if (IsA(node, RangeVar) && ((RangeVar *) node)->schemaname != NULL &&
		RangeVarGetRelid((RangeVar *) node, NoLock, true) == context->old)
	{
		((RangeVar *) node)->schemaname = get_namespace_name(get_rel_namespace(context->next));
		((RangeVar *) node)->relname = get_rel_name(context->next);
	}
	return raw_expression_tree_walker(node, point_at_next, arg);
}

/* The server's text for an index or a trigger names the old relation.  A policy or a key may. */
static void
run_on_next(void *arg)
{
	const CopyContext *context = arg;
	Node *statement = linitial_node(RawStmt, raw_parser(context->sql, RAW_PARSE_DEFAULT))->stmt;

	if (IsA(statement, IndexStmt))
		((IndexStmt *) statement)->relation = sql_relation_var(context->next);
	if (IsA(statement, CreateTrigStmt))
		((CreateTrigStmt *) statement)->relation = sql_relation_var(context->next);
	if (IsA(statement, CreatePolicyStmt))
	{
		(void) point_at_next(((CreatePolicyStmt *) statement)->qual, arg);
		(void) point_at_next(((CreatePolicyStmt *) statement)->with_check, arg);
	}
	if (IsA(statement, AlterTableStmt))
	{
		const AlterTableCmd *command = linitial(((AlterTableStmt *) statement)->cmds);

		if (command->subtype == AT_AddConstraint)
			(void) point_at_next((Node *) castNode(Constraint, command->def)->pktable, arg);
	}
	sql_run_utility(statement, context->sql);
}

/* Run the statements of a query. If compiled is given, skip the objects that its options made. */
static void
copy_objects(const char *query, Oid old, Oid next, const CompiledModel *compiled, Oid class)
{
	SavedContext scope = scope_enter(GetUserId());
	SqlResult *objects =
		sql_run(query, SQL_ARGS(ARG_OID(old), ARG_OID(next), ARG_TEXT(sql_relation_name(next))));

	for (uint64 i = 0; i < objects->count; i++)
	{
		CopyContext context = {sql_text(objects, i, 2), old, next};
		ErrorData *error;

		if (compiled != NULL &&
			configuration_owns(compiled, class, DatumGetObjectId(sql_datum(objects, i, 3))))
			continue;
		error = try_in_subxact(run_on_next, &context);
		if (error != NULL && failure_is_contention(error))
			ReThrowError(error);
		if (error != NULL)
			refuse(sql_text(objects, i, 1), failure_text(error));
	}
	scope_leave(scope);
}

void
copy_indexes_and_constraints(const CompiledModel *old, Oid next)
{
	copy_objects(not_null_sql, old->model->relid, next, NULL, InvalidOid);
	copy_objects(constraints_sql, old->model->relid, next, old, ConstraintRelationId);
	copy_objects(indexes_sql, old->model->relid, next, old, RelationRelationId);
}

void
copy_properties_from(Oid old, Oid next)
{
	for (size_t i = 0; i < lengthof(properties_sql); i++)
		copy_objects(properties_sql[i], old, next, NULL, InvalidOid);
}

void
copy_properties_check_nothing_left(Oid old)
{
	SavedContext scope = scope_enter(GetUserId());
	SqlResult *left = sql_run(dependents_sql, SQL_ARGS(ARG_OID(old)));

	scope_leave(scope);
	if (left->count > 0)
		refuse(sql_text(left, 0, 1), "it is tied to the old relation");
}

bool
copy_properties_needs_row_changes(Oid relid)
{
	SavedContext scope = scope_enter(GetUserId());
	SqlResult *found = sql_run("SELECT FROM pg_constraint WHERE confrelid = $1 UNION ALL"
							   " SELECT FROM pg_publication_rel WHERE prrelid = $1 UNION ALL"
							   " SELECT FROM pg_publication WHERE puballtables UNION ALL"
							   " SELECT FROM pg_publication_namespace WHERE pnnspid = $2",
							   SQL_ARGS(ARG_OID(relid), ARG_OID(get_rel_namespace(relid))));

	scope_leave(scope);
	return found->count > 0;
}
