/*
 * append.c
 *	  The strategy append: add the rows that are not there yet.
 *
 * With no key, an updated row must not be stored beside its old values.  If the query shows a
 * primary key, that says which stored row to update.  If it does not, the watermark may, and
 * otherwise the run fails.  All this happens only on evidence of an update: a staging table that is
 * emptied and loaded again may give new rows under old keys.
 */
#include "postgres.h"

#include "analyze/history/tracked_sources.h"
#include "relation/columns.h"
#include "relation/target.h"
#include "slice/keys.h"
#include "write/apply.h"
#include "write/method/append_old_rows.h"
#include "write/method/history.h"
#include "write/method/join_clause.h"

static RowCounts
insert_missing(const CompiledModel *compiled, const Diff *diff)
{
	Rows *missing = old_rows_subtract(compiled, diff);
	RowCounts counts = history_insert(compiled, missing != NULL ? missing : diff->inserts);

	if (missing != NULL)
		rows_free(missing);
	return counts;
}

static RowCounts
insert_new_keys(const CompiledModel *compiled, const Rows *rows, const KeyGroup *group)
{
	Rows *missing = target_collect(
		psprintf("SELECT * FROM incr_rows s WHERE %s AND NOT EXISTS (SELECT FROM %s t WHERE %s)",
				 group->filter, sql_relation_name(compiled->model->relid), group->join),
		rows);
	RowCounts counts = history_insert(compiled, missing);

	rows_free(missing);
	return counts;
}

/* With no key, a row that is read n times is added until it is stored n times. */
static RowCounts
append_new_rows(const CompiledModel *compiled, WriteContext context)
{
	RowCounts counts = {0};
	ListCell *cell;

	if (compiled->key == NIL || target_is_empty(compiled->model))
		return history_write_in_sets(compiled, context.rows, compiled->slice, insert_missing);
	foreach (cell, join_clause_groups(compiled, context.rows))
		row_counts_add(&counts, insert_new_keys(compiled, context.rows, lfirst(cell)));
	return counts;
}

static void
refuse(const CompiledModel *compiled, const char *detail)
{
	ereport(ERROR,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg("cannot tell the new rows of model \"%s\" from updated ones",
					compiled->model->name),
			 errdetail_internal("%s", detail),
			 errhint("Give the model a unique_key. To store each version of a row instead, set its "
					 "option on_source_update to \"append\".")));
}

static List *
watermark_column(const CompiledModel *compiled)
{
	const Watermark *watermark = compiled->history->watermark;

	return watermark != NULL ? list_make1_int(watermark->column) : NIL;
}

/*
 * The stored rows with the watermarks in one column of some rows; with no watermark, all of them.
 */
static Rows *
stored_at(const CompiledModel *compiled, const Rows *rows, int column)
{
	if (compiled->history->watermark == NULL)
		return sql_collect_tree(target_restrict(compiled, (Slice){0}), NULL);
	return history_stored_rows(compiled, watermark_column(compiled),
							   keys_of(rows, list_make1_int(column)), NULL);
}

static Diff *
compare(const CompiledModel *compiled, const Rows *stored, const Rows *rows, List *key,
		const Bitmapset *ignored)
{
	return diff_rows(compiled, (CompareSpec){key, bms_union(compiled->unchecked, ignored)}, stored,
					 rows);
}

static int64
count_same(const Rows *rows, const Diff *diff)
{
	return rows_count(rows) - rows_count(diff->inserts) - rows_count(diff->updates);
}

static int64
update_by_key(const CompiledModel *compiled, WriteContext context, List *key)
{
	const SourceUpdates *updates = &context.updates;
	Rows *candidates = updates->may_be_unseen
						   ? history_stored_rows(compiled, key, keys_of(context.rows, key), NULL)
						   : stored_at(compiled, updates->watermarks, 1);
	Rows *stored = keys_select(candidates, key, keys_of(context.rows, key), true);
	Diff *diff = compare(compiled, stored, context.rows, key, NULL);
	int64 count = rows_count(diff->updates);

	if (count > 0 && rows_count(diff->deletes) > 0)
		refuse(compiled, "Several of its stored rows have the primary key of a changed row.");
	if (count > 0 && updates->may_be_unseen && !updates->were_seen &&
		!updates->source_has_old_rows && count_same(context.rows, diff) == 0)
		refuse(compiled,
			   "Its source has none of its old rows, and other rows under their primary keys.");
	if (count > 0)
	{
		tuplestore_clear(diff->own_inserts->store);
		(void) apply_diff(compiled, diff);
	}
	diff_free(diff);
	rows_free(stored);
	rows_free(candidates);
	return count;
}

/*
 * An update leaves a stored row that the query no longer gives, and a row that is not stored.  If
 * all of the second kind come from updates and there are as many of the first, none of those was
 * purged.  That needs a query that gives each source row, so that each had been stored.
 */
static int64
replace_by_watermark(const CompiledModel *compiled, WriteContext context)
{
	const Rows *watermarks = context.updates.watermarks;
	Rows *stored = stored_at(compiled, watermarks, 1);
	Rows *touched = watermarks != NULL ? keys_select(context.rows, watermark_column(compiled),
													 keys_of(watermarks, list_make1_int(1)), true)
									   : NULL;
	Diff *diff = compare(compiled, stored, touched != NULL ? touched : context.rows, NIL, NULL);
	int64 count = Min(rows_count(diff->deletes), rows_count(diff->inserts));

	if (count > 0 && (rows_count(diff->deletes) != rows_count(diff->inserts) ||
					  context.updates.with_inserts || !query_gives_each_row(compiled->query->tree)))
		refuse(compiled, "A row of its source was updated, and its query shows no primary key.");
	if (count > 0)
		(void) apply_diff(compiled, diff);
	diff_free(diff);
	rows_free(stored);
	if (touched != NULL)
		rows_free(touched);
	return count;
}

static bool
share_watermark(const CompiledModel *compiled, const Rows *rows, const Rows *others)
{
	List *column = watermark_column(compiled);
	Rows *shared = keys_select(rows, column, keys_of(others, column), true);
	bool any = rows_count(shared) > 0;

	rows_free(shared);
	return any;
}

/*
 * diff is of the stored rows and the new ones, and own of what that left, by the columns that no
 * joined table changes.  A pair that only own found is one row, unless it could be two.
 */
static void
check_pairs(const CompiledModel *compiled, const Diff *diff, const Diff *own,
			const Bitmapset *joined)
{
	List *key = query_unique_columns(compiled->query->tree);
	int own_count =
		compiled->query->columns->natts - bms_num_members(bms_union(joined, compiled->unchecked));
	bool is_known = key != NIL;
	Diff *again;
	ListCell *cell;

	foreach (cell, key)
		is_known = is_known && !bms_is_member(lfirst_int(cell), joined);
	if (is_known)
		return;
	again = compare(compiled, diff->deletes, own->inserts, NIL, joined);
	if (count_same(own->inserts, again) > 0 || (rows_count(own->deletes) > 0 && own_count == 1))
		refuse(compiled,
			   "Some rows differ from stored ones only in what a joined table gives them.");
	diff_free(again);
}

/* A row that is read again may differ in what a joined table gives it.  The stored one stays. */
static Rows *
drop_reread_rows(const CompiledModel *compiled, WriteContext context, bool checks_unseen)
{
	Rows *stored = stored_at(compiled, context.rows, compiled->history->watermark->column);
	const Bitmapset *redefined =
		bms_union(columns_added_late(compiled), old_rows_recomputed(compiled));
	Diff *diff = compare(compiled, stored, context.rows, NIL, redefined);
	Rows *rest = NULL;

	if (rows_count(diff->deletes) > 0 && rows_count(diff->inserts) > 0)
	{
		const Bitmapset *joined = bms_union(tracked_joined_columns(compiled), redefined);
		Diff *own = compare(compiled, diff->deletes, diff->inserts, NIL, joined);

		if (checks_unseen &&
			(context.updates.source_has_old_rows || count_same(context.rows, diff) > 0) &&
			share_watermark(compiled, own->inserts, own->deletes))
			refuse(compiled,
				   "Under one watermark a row has gone and another has come, while changes of "
				   "its source were not tracked.");
		if (count_same(diff->inserts, own) > 0)
		{
			Diff *unchanged = compare(compiled, diff->inserts, context.rows, NIL, redefined);

			check_pairs(compiled, diff, own, joined);
			rest = rows_create(compiled->query->columns);
			rows_put_all(rest, unchanged->inserts);
			rows_put_all(rest, own->inserts);
			diff_free(unchanged);
		}
		diff_free(own);
	}
	diff_free(diff);
	rows_free(stored);
	return rest;
}

/* Returns the rows that are left to append; NULL if all are. */
static Rows *
follow_updates(const CompiledModel *compiled, WriteContext context, RowCounts *counts)
{
	const HistorySources *sources = history_sources(compiled);
	const SourceUpdates *updates = &context.updates;
	List *key = NIL;
	bool checks_unseen;

	if (!sources->follows_updates || rows_count(context.rows) == 0 || context.limit.table_rows == 0)
		return NULL;
	if (updates->were_seen || updates->may_be_unseen)
		key = query_unique_columns(compiled->query->tree);
	if (key != NIL)
		counts->updated += update_by_key(compiled, context, key);
	else if (updates->were_seen)
		counts->updated += replace_by_watermark(compiled, context);

	checks_unseen = updates->may_be_unseen && key == NIL;
	if (compiled->history->watermark == NULL || (!checks_unseen && !sources->has_joins))
		return NULL;
	return drop_reread_rows(compiled, context, checks_unseen);
}

static RowCounts
append_write(const CompiledModel *compiled, WriteContext context)
{
	RowCounts counts = {0};
	Rows *rest = follow_updates(compiled, context, &counts);

	if (rest != NULL)
		context.rows = rest;
	row_counts_add(&counts, append_new_rows(compiled, context));
	if (rest != NULL)
		rows_free(rest);
	return counts;
}

const WriteRoutine append_routine = {history_write, .write_latest = append_write};
