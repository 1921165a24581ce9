/*
 * shape.c
 *	  Making a model's relation, and keeping its kind and columns in line with the definition.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "utils/lsyscache.h"
#include "utils/partcache.h"
#include "utils/rel.h"
#include "utils/ruleutils.h"

#include "capture/guard.h"
#include "catalog/ledger.h"
#include "util/text.h"
#include "write/partition.h"
#include "write/shape.h"

static char
wanted_kind(const Recipe *recipe)
{
	if (recipe->model->strategy == STRATEGY_VIEW)
		return RELKIND_VIEW;
	return partition_wanted(recipe) ? RELKIND_PARTITIONED_TABLE : RELKIND_RELATION;
}

static char *
type_clause(Form_pg_attribute column)
{
	char *type = format_type_extended(column->atttypid, column->atttypmod,
									  FORMAT_TYPE_TYPEMOD_GIVEN | FORMAT_TYPE_FORCE_QUALIFY);

	if (!OidIsValid(column->attcollation) ||
		column->attcollation == get_typcollation(column->atttypid))
		return type;
	return psprintf("%s COLLATE %s", type, generate_collation_name(column->attcollation));
}

static char *
column_clause(Form_pg_attribute column)
{
	return psprintf("%s %s", quote_identifier(NameStr(column->attname)), type_clause(column));
}

static void
define_view(RangeVar *name, const Model *model, bool replace)
{
	ViewStmt *view = makeNode(ViewStmt);

	view->view = name;
	view->query = query_parse(model->query)->stmt;
	view->replace = replace;
	sql_run_utility((Node *) view, model->query);
}

static void
create_table(const RangeVar *name, const Recipe *recipe)
{
	const char *table = quote_qualified_identifier(name->schemaname, name->relname);
	const char *partitioning = recipe != NULL ? partition_clause(recipe) : "";
	List *columns = NIL;

	for (int i = 0; recipe != NULL && i < recipe->query->columns->natts; i++)
		columns = lappend(columns, column_clause(TupleDescAttr(recipe->query->columns, i)));
	sql_run(psprintf("CREATE TABLE %s (%s)%s", table, text_join(columns, ", "), partitioning),
			NULL);

	/* Without one, a publication of all tables would make the diff's DELETE fail. */
	sql_run(psprintf("ALTER TABLE %s REPLICA IDENTITY FULL", table), NULL);
}

Oid
shape_create(RangeVar *name, const Recipe *recipe)
{
	if (recipe != NULL && wanted_kind(recipe) == RELKIND_VIEW)
		define_view(name, recipe->model, false);
	else
		create_table(name, recipe);
	return RangeVarGetRelid(name, NoLock, false);
}

static Form_pg_attribute
find_column(TupleDesc desc, Form_pg_attribute like)
{
	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(desc, i);

		if (!column->attisdropped && strcmp(NameStr(column->attname), NameStr(like->attname)) == 0)
			return column;
	}
	return NULL;
}

static bool
same_type(Form_pg_attribute a, Form_pg_attribute b)
{
	return a->atttypid == b->atttypid && a->atttypmod == b->atttypmod &&
		   a->attcollation == b->attcollation;
}

/* Whether altering columns is enough: the kind and the partition key are as wanted. */
static bool
frame_fits(const Recipe *recipe, Relation relation)
{
	return relation->rd_rel->relkind == wanted_kind(recipe) &&
		   RelationGetNumberOfAttributes(relation) > 0 &&
		   (!partition_wanted(recipe) || partition_fits(recipe, relation));
}

/* The clauses of an ALTER TABLE.  A retyped column's values are about to be recomputed anyway. */
static List *
column_changes(TupleDesc wanted, TupleDesc stored)
{
	List *changes = NIL;

	for (int i = 0; i < stored->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(stored, i);

		if (!column->attisdropped && find_column(wanted, column) == NULL)
			changes = lappend(
				changes, psprintf("DROP COLUMN %s", quote_identifier(NameStr(column->attname))));
	}
	for (int i = 0; i < wanted->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(wanted, i);
		Form_pg_attribute existing = find_column(stored, column);
		const char *name = quote_identifier(NameStr(column->attname));

		if (existing == NULL)
			changes = lappend(changes, psprintf("ADD COLUMN %s", column_clause(column)));
		else if (!same_type(existing, column))
			changes = lappend(changes, psprintf("ALTER COLUMN %s TYPE %s USING %s::text::%s", name,
												type_clause(column), name, type_clause(column)));
	}
	return changes;
}

/* Sets changes if the frame fits. */
static bool
inspect(const Recipe *recipe, List **changes)
{
	Relation relation = relation_open(recipe->model->relid, AccessShareLock);
	bool fits = frame_fits(recipe, relation);

	*changes = fits ? column_changes(recipe->query->columns, RelationGetDescr(relation)) : NIL;
	relation_close(relation, NoLock);
	return fits;
}

bool
shape_fits(const Recipe *recipe)
{
	List *changes;

	return inspect(recipe, &changes) && changes == NIL;
}

static void
drop_relation(void *arg)
{
	ObjectAddress relation = {RelationRelationId, *(Oid *) arg, 0};

	performDeletion(&relation, DROP_RESTRICT, 0);
	CommandCounterIncrement();
}

static void
refuse_replacement(const Model *model, const char *detail)
{
	ereport(ERROR,
			(errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
			 errmsg("cannot replace the relation of model \"%s\"", model->name),
			 errdetail_internal("%s", detail),
			 errhint("The new definition needs another kind of relation, or other columns. "
					 "Remove what depends on the old one, or go back to the old definition.")));
}

static void
replace_relation(Model *model, const Recipe *recipe)
{
	RangeVar *name = sql_relation_var(model->relid);
	SqlResult *grants =
		sql_run("SELECT pg_catalog.format('GRANT %s ON %s TO %s%s', privilege_type, $2,"
				" CASE WHEN grantee OPERATOR(pg_catalog.=) 0 THEN 'PUBLIC'"
				"  ELSE grantee::pg_catalog.regrole::pg_catalog.text END,"
				" CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END)"
				" FROM pg_catalog.pg_class, pg_catalog.aclexplode(relacl) WHERE oid "
				"OPERATOR(pg_catalog.=) $1",
				SQL_ARGS(ARG_OID(model->relid), ARG_TEXT(sql_relation_name(model->relid))));
	Relation relation = relation_open(model->relid, AccessShareLock);
	bool has_policies = relation->rd_rel->relrowsecurity;
	ErrorData *error;

	relation_close(relation, NoLock);
	if (has_policies)
		refuse_replacement(model, "It has row-level security.");
	guard_remove(model);
	error = scope_attempt(drop_relation, &model->relid);
	if (error != NULL && error->sqlerrcode == ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST)
		refuse_replacement(model, error->detail);
	if (error != NULL)
		ReThrowError(error);

	model->relid = shape_create(name, recipe);
	model_update(model);
	if (wanted_kind(recipe) != RELKIND_VIEW)
		guard_protect(model, model->relid);
	for (uint64 i = 0; i < grants->count; i++)
		sql_run(sql_text(grants, i, 1), NULL);
	ledger_erase(model->id, NULL, RANGE_ALL);
}

static void
alter_table(void *sql)
{
	sql_run(sql, NULL);
}

bool
shape_reconcile(Model *model, const Recipe *recipe)
{
	List *changes;
	bool frame = inspect(recipe, &changes);

	if (frame && changes == NIL)
		return false;

	scope_lock_politely(model->relid, AccessExclusiveLock);
	if (frame && wanted_kind(recipe) == RELKIND_VIEW)
		shape_redefine_view(model, recipe);
	else if (frame && scope_attempt(alter_table,
									psprintf("ALTER TABLE %s %s", sql_relation_name(model->relid),
											 text_join(changes, ", "))) == NULL)
		ledger_mark(model->id, NULL, RANGE_ALL, LEDGER_CHANGED);
	else
		replace_relation(model, recipe);
	return true;
}

static void
replace_view(void *arg)
{
	const Model *model = arg;

	define_view(sql_relation_var(model->relid), model, true);
}

void
shape_redefine_view(Model *model, const Recipe *recipe)
{
	ErrorData *error;

	scope_lock_politely(model->relid, AccessExclusiveLock);
	error = scope_attempt(replace_view, model);
	if (error != NULL && error->sqlerrcode != ERRCODE_INVALID_TABLE_DEFINITION)
		ReThrowError(error);
	if (error != NULL)
		replace_relation(model, recipe);
}
