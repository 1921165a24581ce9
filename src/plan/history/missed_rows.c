/*
 * missed_rows.c
 *	  Searching below a history's mark for the rows that its table lacks.
 *
 * This is for what no change record tells of: a gap in tracking, a source that is not tracked, or
 * the rows that a change of a joined table lets in.  A history may differ from its query for good
 * reasons: its source was purged, a joined table has changed since, or its rows were corrected or
 * deleted by hand.  So a row is taken only if an arrival explains it.  If something else could too,
 * it is held back.
 */
#include "postgres.h"

#include "analyze/history/key_scan.h"
#include "plan/history/watermark.h"
#include "relation/columns.h"
#include "relation/target.h"
#include "slice/keys.h"
#include "write/method/append_old_rows.h"
#include "write/method/history.h"
#include "write/method/join_clause.h"
#include "write/method/tombstones.h"

/* How some rows of the query differ from the table. */
typedef struct Differences
{
	Rows *missing; /* it has nothing like them */
	Rows *newer;   /* it has an older row of their key, or they remove a key */
	Rows *changed; /* it has other values under the same watermark */
} Differences;

typedef struct RangeContext
{
	const MissedSearch *search;
	Rows *rows;
} RangeContext;

static void
add_if_in_range(TupleTableSlot *row, void *arg)
{
	const RangeContext *range = arg;
	const MissedSearch *search = range->search;
	const Watermark *watermark = search->compiled->history->watermark;
	bool isnull;
	Datum value = slot_getattr(row, watermark->column, &isnull);

	if (!isnull && new_rows_is_late(search->compiled, value, search->start) &&
		(search->above == NULL ||
		 watermark_compare(watermark, value, search->above->constvalue) > 0) &&
		(search->to == NULL || watermark_compare(watermark, value, search->to->constvalue) <= 0))
		rows_add(row, range->rows);
}

static Rows *
read_rows(const MissedSearch *search)
{
	const CompiledModel *compiled = search->compiled;
	RangeContext range = {search, rows_create(compiled->query->columns)};
	const Const *from = search->from != NULL ? search->from : search->above;
	const Const *end = compiled->history->stands_for_filter ? NULL : search->start;

	if (search->slices != NULL)
		key_scan(compiled->query->tree, history_sources(compiled)->columns, search->slices,
				 add_if_in_range, &range);
	else if (from == NULL && end == NULL)
		sql_scan_tree(compiled->query->tree, NULL, add_if_in_range, &range);
	else
		sql_scan_tree(watermark_restrict_range(compiled->history->watermark, compiled->query->tree,
											   from, end),
					  NULL, add_if_in_range, &range);
	return range.rows;
}

/* The columns in which an old row may differ from the query, though its source row is as it was. */
static Bitmapset *
drifting_columns(const CompiledModel *compiled)
{
	return bms_union(
		bms_union(columns_added_late(compiled), old_rows_recomputed(compiled)),
		bms_union(tracked_joined_columns(compiled), history_compare_spec(compiled).ignored));
}

/* The condition that s has the watermark of t, and other values. */
static char *
has_changed(const CompiledModel *compiled)
{
	const Bitmapset *drifting = drifting_columns(compiled);
	List *columns = NIL;

	/* A snapshot that goes by updated_at takes no other change for one. */
	if (compiled->model->strategy->keeps_versions && compiled->history->checked == NIL)
		return "false";
	for (int column = 1; column <= compiled->query->columns->natts; column++)
	{
		if (!bms_is_member(column, drifting))
			columns = lappend_int(columns, column);
	}
	return psprintf("%s AND %s", join_clause_is_not_older(compiled),
					join_clause_differs(compiled, columns));
}

/* A snapshot over a log also takes changes that are older than the latest. */
static char *
is_newer(const CompiledModel *compiled, const KeyGroup *group)
{
	const char *same = join_clause_equality(compiled, compiled->history->watermark->column);

	if (compiled->model->strategy->only_inserts)
		return "false";
	if (compiled->model->strategy->keeps_versions &&
		compiled->history->updated_at != InvalidAttrNumber)
		return psprintf("NOT EXISTS (SELECT FROM %s t WHERE %s AND %s)",
						sql_relation_name(compiled->model->relid), group->join, same);
	return psprintf("(%s) IS NOT TRUE AND %s", same, join_clause_is_not_older(compiled));
}

/* For a table that has one row for each key, or one current version. */
static void
compare_by_key(const CompiledModel *compiled, const Rows *rows, Differences found)
{
	bool is_snapshot = compiled->model->strategy->keeps_versions;
	const char *changed = has_changed(compiled);
	Rows *targets[] = {found.missing, found.newer, found.changed};
	ListCell *cell;

	foreach (cell, join_clause_groups(compiled, rows))
	{
		const KeyGroup *group = lfirst(cell);
		Rows *differing = target_collect(
			psprintf("SELECT * FROM (SELECT s.*, CASE WHEN t.ctid IS NULL THEN 0 WHEN %s THEN 1"
					 " WHEN %s AND %s THEN 2 END AS \"incr how\" FROM (SELECT * FROM incr_rows "
					 "WHERE %s) s"
					 " LEFT JOIN %s t ON %s AND %s) s WHERE \"incr how\" IS NOT NULL",
					 is_newer(compiled, group),
					 join_clause_equality(compiled, compiled->history->watermark->column), changed,
					 group->filter, sql_relation_name(compiled->model->relid), group->join,
					 is_snapshot ? write_is_current(compiled) : "true"),
			rows);

		foreach_row (row, differing)
			rows_put(targets[DatumGetInt32(row->tts_values[differing->desc->natts - 1])], row);
		rows_free(differing);
	}
}

static void
move_all(Rows *to, Rows *from)
{
	rows_put_all(to, from);
	rows_free(from);
}

/* A key that a tombstone removed is not missing, and nor is a tombstone. */
static void
compare_with_tombstones(const CompiledModel *compiled, const Rows *rows, Differences found)
{
	Rows *newer = tombstones_drop_older(compiled, rows);
	Rows *missing = found.missing;
	Rows *tombstones;

	found.missing = rows_create(missing->desc);
	compare_by_key(compiled, newer, found);
	tombstones = merge_split(compiled, found.missing, true);
	move_all(missing, merge_split(compiled, found.missing, false));
	move_all(found.newer, tombstones);
	rows_free(found.missing);
	rows_free(newer);
}

/* With no key to go by, a row is new only if no stored row with its watermark has gone. */
static void
sort_by_watermark(const MissedSearch *search, const Diff *diff, const List *columns,
				  Differences found)
{
	Rows *doubtful = keys_select(diff->inserts, columns, keys_of(diff->deletes, columns), true);
	Rows *gone = keys_select(diff->deletes, columns, keys_of(doubtful, columns), true);

	move_all(found.missing,
			 keys_select(diff->inserts, columns, keys_of(diff->deletes, columns), false));

	/* Rows of an older definition all differ, but there are no more of them. */
	if (search->redefined_at == 0 || rows_count(doubtful) > rows_count(gone))
		rows_put_all(found.changed, doubtful);
	rows_free(doubtful);
	rows_free(gone);
}

/* For a table that may have many rows for a key, or has no key.  The query may show one. */
static void
compare_by_diff(const MissedSearch *search, const Rows *rows, Differences found)
{
	const CompiledModel *compiled = search->compiled;
	List *key = compiled->model->strategy->replaces_groups ? compiled->history->key : NIL;
	List *columns = list_append_unique_int(list_copy(key), compiled->history->watermark->column);
	List *found_by = key != NIL ? key : columns;
	Rows *stored = history_stored_rows(compiled, found_by, keys_of(rows, found_by), NULL);
	CompareSpec compared;
	Diff *diff;

	compared.key =
		history_rows_repeat(compiled) ? query_unique_columns(compiled->query->tree) : NIL;
	compared.ignored = drifting_columns(compiled);
	diff = diff_rows(compiled, compared, stored, rows);
	if (compared.key == NIL)
		sort_by_watermark(search, diff, columns, found);
	else
		rows_put_all(found.missing, diff->inserts);
	if (search->minds_updates && search->redefined_at == 0)
		rows_put_all(found.changed, diff->updates);
	diff_free(diff);
	rows_free(stored);
}

static bool
has_row_key(const CompiledModel *compiled)
{
	return !compiled->model->strategy->replaces_partitions &&
		   (compiled->key != NIL || compiled->model->strategy->keeps_versions) &&
		   history_rows_repeat(compiled);
}

static void
compare(const MissedSearch *search, const Rows *rows, Differences found)
{
	const CompiledModel *compiled = search->compiled;

	if (!has_row_key(compiled))
	{
		compare_by_diff(search, rows, found);
		return;
	}
	if (compiled->history->delete_when != NULL)
		compare_with_tombstones(compiled, rows, found);
	else
		compare_by_key(compiled, rows, found);
	if (!search->minds_updates || search->redefined_at != 0)
		tuplestore_clear(found.changed->store);
}

/* Whether the table may lack rows on purpose, and why. */
static bool
may_lack_rows(const MissedSearch *search, HoldReason *reason)
{
	bool is_redefined = search->redefined_at != 0 && search->redefined_at > search->complete_at;

	*reason = search->complete_at == 0 ? HOLD_ADOPTED
			  : is_redefined		   ? HOLD_REDEFINED
									   : HOLD_DELETED_BY_HAND;
	return *reason != HOLD_DELETED_BY_HAND ||
		   target_count_all(search->compiled->model) < search->table_rows;
}

static void
hold_groups(const MissedSearch *search, const Rows *rows, const Rows *causes, HoldReason reason)
{
	List *columns = history_sources(search->compiled)->group_columns;
	Rows *held = keys_select(rows, columns, keys_of(causes, columns), true);

	held_add_rows(search->held, held, reason);
	foreach_row (row, held)
		groups_find(search->groups, row)->is_kept = true;
	rows_free(held);
}

/* A merge removes no stored group, so it would count twice the rows that moved out of one. */
static void
hold_regrouped(const MissedSearch *search, const Rows *rows)
{
	const CompiledModel *compiled = search->compiled;
	List *columns = history_sources(compiled)->group_columns;
	const List *key = compiled->history->key;
	Rows *stored;
	Rows *gone;

	if (!history_sources(compiled)->has_joins || !has_row_key(compiled) ||
		list_length(key) == list_length(columns))
		return;
	stored =
		history_stored_rows(compiled, columns, keys_of(rows, columns), write_is_current(compiled));
	gone = keys_select(stored, key, keys_of(rows, key), false);
	hold_groups(search, rows, gone, HOLD_REGROUPED);
	rows_free(gone);
	rows_free(stored);
}

/* An aggregate changes under the same watermark, so its source rows say whether it has. */
static Rows *
choose_groups(const MissedSearch *search, const Rows *rows, const Rows *missing)
{
	Rows *changed = rows_create(rows->desc);
	Rows *chosen = rows_create(rows->desc);

	foreach_row (row, missing)
		groups_find(search->groups, row)->lacks_rows = true;
	foreach_row (row, rows)
	{
		const GroupStatus *group = groups_find(search->groups, row);

		if (!group->is_kept && (group->lacks_rows ||
								(!group->is_unchanged && (group->has_gained || !group->has_lost))))
			rows_put(changed, row);
	}
	hold_regrouped(search, changed);
	foreach_row (row, changed)
	{
		if (!groups_find(search->groups, row)->is_kept)
			rows_put(chosen, row);
	}
	rows_free(changed);
	return chosen;
}

/* An append with no key adds a row until it is stored as often as it is given. */
static Rows *
choose_rows(const CompiledModel *compiled, const Rows *rows, Differences found)
{
	List *column = list_make1_int(compiled->history->watermark->column);
	Rows *chosen = rows_create(rows->desc);

	if (compiled->model->strategy->only_inserts && compiled->key == NIL)
		move_all(chosen, keys_select(rows, column, keys_of(found.missing, column), true));
	else
		rows_put_all(chosen, found.missing);
	rows_put_all(chosen, found.newer);
	return chosen;
}

Rows *
new_rows_find_missed(const MissedSearch *search)
{
	const CompiledModel *compiled = search->compiled;
	Rows *rows = read_rows(search);
	Differences found = {rows_create(rows->desc), rows_create(rows->desc), rows_create(rows->desc)};
	HoldReason reason;
	Rows *chosen;

	if (rows_count(rows) > 0)
		compare(search, rows, found);
	if (search->groups != NULL)
		groups_compare(search->groups, rows);
	else
		held_add_rows(search->held, found.changed,
					  history_sources(compiled)->keeps_purged ? HOLD_PURGED : HOLD_DIFFERS);

	if (rows_count(found.missing) > 0 && may_lack_rows(search, &reason))
	{
		if (search->groups != NULL)
			hold_groups(search, rows, found.missing, reason);
		else
			held_add_rows(search->held, found.missing, reason);
		tuplestore_clear(found.missing->store);
	}
	chosen = search->groups != NULL ? choose_groups(search, rows, found.missing)
									: choose_rows(compiled, rows, found);
	rows_free(found.missing);
	rows_free(found.newer);
	rows_free(found.changed);
	rows_free(rows);
	return chosen;
}
