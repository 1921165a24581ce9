/*
 * target.c
 *	  Reading and writing a model's own table.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "capture/guard.h"
#include "util/text.h"
#include "write/partition.h"
#include "write/target.h"

/* A policy that hid stored rows from their owner would have them stored again. */
static Scope
bypass_own_policies(void)
{
	Scope scope = scope_enter_settings();

	SetUserIdAndSecContext(scope.user, scope.security_context | SECURITY_NOFORCE_RLS);
	return scope;
}

void
target_check_types(const Recipe *recipe, TupleDesc desc)
{
	TupleDesc columns = recipe->query->columns;

	for (int i = 0; i < columns->natts; i++)
	{
		if (i >= desc->natts ||
			TupleDescAttr(desc, i)->atttypid != TupleDescAttr(columns, i)->atttypid)
			ereport(ERROR,
					(errcode(ERRCODE_DATATYPE_MISMATCH),
					 errmsg("column \"%s\" of model \"%s\" does not have the type that its "
							"query gives",
							NameStr(TupleDescAttr(columns, i)->attname), recipe->model->name),
					 errhint("Run the model again, to bring its table in line.")));
	}
}

static Query *
analyze_scan(const Recipe *recipe)
{
	Scope scope = bypass_own_policies();
	ModelQuery *scan = query_analyze(
		psprintf("SELECT %s, tableoid AS \"incr relation\", ctid AS \"incr tid\" FROM %s",
				 sql_column_names(recipe->query->columns, NIL),
				 sql_relation_name(recipe->model->relid)),
		NULL);

	scope_leave(scope);
	target_check_types(recipe, scan->columns);
	return scan->tree;
}

Query *
target_restrict(const Recipe *recipe, Slice slice)
{
	Query *tree = analyze_scan(recipe);

	if (slice.ranges != NULL)
	{
		/* A range with no partition would lock the default one, which attaching has to wait for. */
		RangeSet *stored = rangeset_copy(slice.ranges);

		rangeset_remove_all(stored, partition_gaps(recipe));
		if (stored->count == 0)
			return NULL;
		tree = restrict_to_ranges(tree, &(TimeColumn){recipe->time.column, NIL},
								  stored->count <= RANGES_IN_A_QUERY ? stored : slice.ranges);
	}
	if (slice.keys != NULL)
		tree = restrict_to_keys(tree, slice.key_columns, slice.keys);
	return tree;
}

int64
target_count(const Recipe *recipe, Slice slice)
{
	Query *query = target_restrict(recipe, slice);

	return query != NULL ? (int64) sql_scan_tree(query, NULL, NULL, NULL) : 0;
}

SqlResult *
target_run(const Recipe *recipe, const char *sql, const SqlArg *args, const NamedRows *tables)
{
	Scope scope = bypass_own_policies();
	SqlResult *result;

	/* Compiling these statements costs more than it saves. */
	scope_set("jit", "off");
	guard_open(recipe->model);
	result = sql_run_over(sql, args, tables);
	guard_close();
	scope_leave(scope);
	return result;
}

char *
target_positions(const char *prefix, int count)
{
	List *names = NIL;

	for (int i = 1; i <= count; i++)
		names = lappend(names, psprintf("%sc%d", prefix, i));
	return text_join(names, ", ");
}

void
target_insert(const Recipe *recipe, Oid relid, const Rows *rows)
{
	TupleDesc columns = recipe->query->columns;
	const char *positions = target_positions("", columns->natts);

	target_run(recipe,
			   psprintf("INSERT INTO %s (%s) SELECT %s FROM incr_rows AS r(%s)",
						sql_relation_name(relid), sql_column_names(columns, NIL), positions,
						positions),
			   NULL, SQL_TABLES({"incr_rows", rows}));
}
