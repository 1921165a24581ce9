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
#include "write/method/portion.h"
#include "write/method/replace.h"
#include "write/method/tombstones.h"

static const char *
is_tombstone(const Recipe *recipe)
{
	const char *condition = recipe->history->delete_when;

	return condition != NULL ? psprintf("(%s IS TRUE)", condition) : "false";
}

Rows *
merge_split(const Recipe *recipe, const Rows *rows, bool tombstones)
{
	return target_collect(psprintf("SELECT * FROM incr_rows " NEW_ALIAS " WHERE %s%s",
								   tombstones ? "" : "NOT ", is_tombstone(recipe)),
						  rows);
}

/* That the predicates hold for the stored row t and the new row that a select list gives. */
static char *
meets_predicates(const Recipe *recipe, const char *new_row)
{
	return psprintf("(SELECT (SELECT %s FROM (SELECT t.*) " STORED_ALIAS ")"
					" FROM (SELECT %s) " NEW_ALIAS ")",
					recipe->history->predicate, new_row);
}

/* The predicates are no part of the join, or a row that they leave out would be stored again. */
static char *
may_change(const Recipe *recipe)
{
	if (recipe->history->predicate == NULL)
		return match_is_not_older(recipe);
	return psprintf("%s AND %s", match_is_not_older(recipe), meets_predicates(recipe, "s.*"));
}

/* A key that left has no new row, so a predicate about that is NULL, and does not keep it. */
static char *
may_leave(const Recipe *recipe)
{
	const char *no_row = psprintf("n.* FROM (SELECT) one LEFT JOIN (SELECT %s) n ON false",
								  match_columns(recipe, "t", NIL));

	if (recipe->history->predicate == NULL)
		return "true";
	return psprintf("%s IS NOT FALSE", meets_predicates(recipe, no_row));
}

static char *
assignments(const Recipe *recipe)
{
	List *items = NIL;
	ListCell *cell;

	foreach (cell, recipe->history->updated)
	{
		const char *name =
			sql_column_names(recipe->query->columns, list_make1_int(lfirst_int(cell)));

		items = lappend(items, psprintf("%s = s.%s", name, name));
	}
	return text_join(items, ", ");
}

static char *
merge_statement(const Recipe *recipe, const KeyGroup *group, bool keeps_rows)
{
	const HistoryRecipe *history = recipe->history;
	StringInfoData sql;

	initStringInfo(&sql);
	appendStringInfo(&sql,
					 "MERGE INTO %s t USING (SELECT *, %s AS \"incr gone\""
					 " FROM incr_rows " NEW_ALIAS " WHERE %s) s ON %s",
					 sql_relation_name(recipe->model->relid), is_tombstone(recipe), group->filter,
					 group->join);
	if (history->delete_when != NULL && !keeps_rows)
		appendStringInfo(&sql, " WHEN MATCHED AND s.\"incr gone\" AND %s THEN DELETE",
						 may_change(recipe));
	if (history->checked != NIL)
		appendStringInfo(
			&sql, " WHEN MATCHED AND NOT s.\"incr gone\" AND %s AND %s THEN UPDATE SET %s",
			match_differs(recipe, history->checked), may_change(recipe), assignments(recipe));
	appendStringInfo(&sql, " WHEN NOT MATCHED AND NOT s.\"incr gone\" THEN INSERT (%s) VALUES (%s)",
					 sql_column_names(recipe->query->columns, NIL),
					 match_columns(recipe, "s", NIL));
	return sql.data;
}

static int64
delete_absent(const Recipe *recipe, const Rows *present, int64 inserted)
{
	const char *sql =
		psprintf("DELETE FROM %s t WHERE %s AND %s", sql_relation_name(recipe->model->relid),
				 match_is_absent(recipe, present), may_leave(recipe));
	int64 deleted =
		(int64) target_run(recipe, sql, NULL, SQL_TABLES({"incr_rows", present}))->count;

	if (deleted > 0)
		mirror_check_removal(recipe->model,
							 (RemovalLimit){target_count(recipe, (Slice){0}) + deleted - inserted},
							 deleted);
	return deleted;
}

static RowCounts
merge_groups(const Recipe *recipe, Delivery delivery)
{
	RowCounts counts = {0};
	ListCell *cell;

	foreach (cell, match_groups(recipe, delivery.rows))
	{
		const char *sql = merge_statement(recipe, lfirst(cell), delivery.keeps_rows);

		row_counts_add(&counts, target_merge(recipe, sql, delivery.rows));
	}
	if (delivery.present != NULL)
		counts.deleted += delete_absent(recipe, delivery.present, counts.inserted);
	return counts;
}

static RowCounts
merge_rows(const Recipe *recipe, Delivery delivery, const Rows *to_store)
{
	if (target_is_empty(recipe->model))
		return portion_insert(recipe, to_store);
	partition_provide_rows(recipe, to_store);
	return merge_groups(recipe, delivery);
}

RowCounts
merge_write(const Recipe *recipe, Delivery delivery)
{
	Rows *newer;
	Rows *alive;
	RowCounts counts;

	if (recipe->history->delete_when == NULL)
		return merge_rows(recipe, delivery, delivery.rows);

	delivery.rows = newer = tombstones_drop_older(recipe, delivery.rows);
	tombstones_store(recipe, newer);

	/* A tombstone often has only its key, and needs no partition. */
	alive = merge_split(recipe, newer, false);
	counts = merge_rows(recipe, delivery, alive);
	rows_free(alive);
	rows_free(newer);
	return counts;
}
