/*
 * merge.c
 *	  The strategy merge: one stored row for each key, the latest.
 */
#include "postgres.h"

#include "analyze/option_sql.h"
#include "relation/partition/partition.h"
#include "relation/target.h"
#include "util/strings.h"
#include "write/method/history.h"
#include "write/method/join_clause.h"
#include "write/method/tombstones.h"

static const char *
is_tombstone(const CompiledModel *compiled)
{
	const char *condition = compiled->history->delete_when;

	return condition != NULL ? psprintf("(%s IS TRUE)", condition) : "false";
}

Rows *
merge_split(const CompiledModel *compiled, const Rows *rows, bool tombstones)
{
	return target_collect(psprintf("SELECT * FROM incr_rows " NEW_ALIAS " WHERE %s%s",
								   tombstones ? "" : "NOT ", is_tombstone(compiled)),
						  rows);
}

/* That the predicates hold for the stored row t and the new row that a select list gives. */
static char *
meets_predicates(const CompiledModel *compiled, const char *new_row)
{
	return psprintf("(SELECT (SELECT %s FROM (SELECT t.*) " STORED_ALIAS ")"
					" FROM (SELECT %s) " NEW_ALIAS ")",
					compiled->history->predicate, new_row);
}

/* The predicates are no part of the join, or a row that they leave out would be stored again. */
static char *
may_change(const CompiledModel *compiled)
{
	if (compiled->history->predicate == NULL)
		return join_clause_is_not_older(compiled);
	return psprintf("%s AND %s", join_clause_is_not_older(compiled),
					meets_predicates(compiled, "s.*"));
}

/* A key that left has no new row, so a predicate about that is NULL, and does not keep it. */
static char *
may_leave(const CompiledModel *compiled)
{
	const char *no_row = psprintf("n.* FROM (SELECT) one LEFT JOIN (SELECT %s) n ON false",
								  join_clause_columns(compiled, "t", NIL));

	if (compiled->history->predicate == NULL)
		return "true";
	return psprintf("%s IS NOT FALSE", meets_predicates(compiled, no_row));
}

static char *
assignments(const CompiledModel *compiled, const List *updated)
{
	List *items = NIL;
	const ListCell *cell;

	foreach (cell, updated)
	{
		const char *name =
			sql_column_names(compiled->query->columns, list_make1_int(lfirst_int(cell)));

		items = lappend(items, psprintf("%s = s.%s", name, name));
	}
	return text_join(items, ", ");
}

static char *
merge_statement(const CompiledModel *compiled, const KeyGroup *group, bool keeps_rows,
				const List *updated, const List *checked)
{
	const HistoryInfo *history = compiled->history;
	StringInfoData sql;

	initStringInfo(&sql);
	appendStringInfo(&sql,
					 "MERGE INTO %s t USING (SELECT *, %s AS \"incr gone\""
					 " FROM incr_rows " NEW_ALIAS " WHERE %s) s ON %s",
					 sql_relation_name(compiled->model->relid), is_tombstone(compiled),
					 group->filter, group->join);
	if (history->delete_when != NULL && !keeps_rows)
		appendStringInfo(&sql, " WHEN MATCHED AND s.\"incr gone\" AND %s THEN DELETE",
						 may_change(compiled));
	if (checked != NIL)
		appendStringInfo(&sql,
						 " WHEN MATCHED AND NOT s.\"incr gone\" AND %s AND %s THEN UPDATE SET %s",
						 join_clause_differs(compiled, checked), may_change(compiled),
						 assignments(compiled, updated));
	appendStringInfo(&sql, " WHEN NOT MATCHED AND NOT s.\"incr gone\" THEN INSERT (%s) VALUES (%s)",
					 sql_column_names(compiled->query->columns, NIL),
					 join_clause_columns(compiled, "s", NIL));
	return sql.data;
}

static int64
delete_absent(const CompiledModel *compiled, const Rows *present, int64 inserted)
{
	const char *sql =
		psprintf("DELETE FROM %s t WHERE %s AND %s", sql_relation_name(compiled->model->relid),
				 join_clause_is_absent(compiled, present), may_leave(compiled));
	int64 deleted =
		(int64) target_run(compiled, sql, NULL, SQL_TABLES({"incr_rows", present}))->count;

	if (deleted > 0)
		max_delete_check(compiled->model,
						 (DeleteLimit){target_count(compiled, (Slice){0}) + deleted - inserted},
						 deleted);
	return deleted;
}

/* to_store has those of the rows that are no tombstones. */
static RowCounts
merge_rows(const CompiledModel *compiled, WriteContext context, const Rows *to_store,
		   const List *updated, const List *checked)
{
	RowCounts counts = {0};
	ListCell *cell;

	if (target_is_empty(compiled->model))
		return history_insert(compiled, to_store);
	partition_provide_rows(compiled, to_store);
	foreach (cell, join_clause_groups(compiled, context.rows))
	{
		const char *sql =
			merge_statement(compiled, lfirst(cell), context.keeps_rows, updated, checked);

		row_counts_add(&counts, target_merge(compiled, sql, context.rows));
	}
	if (context.present != NULL)
		counts.deleted += delete_absent(compiled, context.present, counts.inserted);
	return counts;
}

RowCounts
merge_columns(const CompiledModel *compiled, WriteContext context, const List *updated,
			  const List *checked)
{
	Rows *newer;
	Rows *alive;
	RowCounts counts;

	if (compiled->history->delete_when == NULL)
		return merge_rows(compiled, context, context.rows, updated, checked);

	context.rows = newer = tombstones_drop_older(compiled, context.rows);
	tombstones_store(compiled, newer);

	/* A tombstone often has only its key, and needs no partition. */
	alive = merge_split(compiled, newer, false);
	counts = merge_rows(compiled, context, alive, updated, checked);
	rows_free(alive);
	rows_free(newer);
	return counts;
}

static RowCounts
merge_write(const CompiledModel *compiled, WriteContext context)
{
	return merge_columns(compiled, context, compiled->history->updated, compiled->history->checked);
}

const WriteRoutine merge_routine = {history_write, .write_latest = merge_write};
