/*
 * apply.c
 *	  Writing a diff to a model's table.
 *
 * Old rows are found by their address.  That is sound because the lock that reading them took keeps
 * the table from being rewritten, and only this run writes to it.
 */
#include "postgres.h"

#include "write/apply.h"
#include "write/partition.h"
#include "write/target.h"

#define SAME_ROW                                                                                   \
	"t.ctid OPERATOR(pg_catalog.=) r.tid AND t.tableoid OPERATOR(pg_catalog.=) r.relation"

/* A condition that spares the partitions that lose no row; empty if there is none. */
static char *
pruning_condition(const Recipe *recipe, const Diff *diff)
{
	const RangeSet *leaving = diff->leaving;
	const char *column;

	if (recipe->calendar == NULL || rangeset_contains(leaving, AXIS_END))
		return "";
	column = sql_column_names(recipe->query->columns, list_make1_int(recipe->time.column));
	return psprintf(" AND t.%s OPERATOR(pg_catalog.>=) %s AND t.%s OPERATOR(pg_catalog.<) %s",
					column, partition_literal(recipe, leaving->ranges[0].start), column,
					partition_literal(recipe, leaving->ranges[leaving->count - 1].end));
}

static void
change_rows(const Recipe *recipe, const Diff *diff, const Rows *rows, const char *statement)
{
	const char *sql =
		psprintf("%s WHERE " SAME_ROW "%s", statement, pruning_condition(recipe, diff));
	int64 changed = (int64) target_run(recipe, sql, NULL, SQL_TABLES({"incr_rows", rows}))->count;

	if (changed != rows_count(rows))
		ereport(ERROR,
				(errcode(ERRCODE_TRIGGERED_DATA_CHANGE_VIOLATION),
				 errmsg("could not change the stored rows of model \"%s\"", recipe->model->name),
				 errdetail("Only " INT64_FORMAT " of " INT64_FORMAT " rows were changed.", changed,
						   rows_count(rows)),
				 errhint("A trigger or rule on the table may be keeping them from changing.")));
}

RowCounts
apply_diff(const Recipe *recipe, const Diff *diff)
{
	TupleDesc columns = recipe->query->columns;
	const char *table = sql_relation_name(recipe->model->relid);
	RowCounts counts = diff_counts(diff);
	bool only_inserts = counts.updated == 0 && counts.deleted == 0;

	if (partition_provide(recipe, diff->arriving, only_inserts ? diff->inserts : NULL))
		return counts;

	/* In this order, so that a unique index never sees a row beside the one that it replaces. */
	if (counts.deleted > 0)
		change_rows(recipe, diff, diff->deletes,
					psprintf("DELETE FROM %s t USING incr_rows r", table));
	if (counts.updated > 0)
		change_rows(recipe, diff, diff->updates,
					psprintf("UPDATE %s t SET (%s) = ROW(%s) FROM incr_rows r", table,
							 sql_column_names(columns, NIL),
							 target_positions("r.", columns->natts)));
	if (counts.inserted > 0)
		target_insert(recipe, recipe->model->relid, diff->inserts);
	return counts;
}
