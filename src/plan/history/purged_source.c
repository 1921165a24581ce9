/*
 * purged_source.c
 *	  Keeping a history's stored rows from being replaced by what a purge has left of their source.
 *
 * A key, a partition or a group is written from all that the query gives for it.  A stored row that
 * the query no longer gives was either changed or purged, and must stay if it was purged.  The new
 * rows are then added beside it if they cannot be its successors, and are otherwise held back.
 *
 * A stored row is settled once it lies below the mark.  Until then a delete in the source is a
 * correction, unless most of its key, partition or group goes.  In a source that is not tracked an
 * update may look like a delete and an insert; within grace, only fewer rows count as a loss there.
 *
 * A purge takes the oldest rows first.  So the rows at the mark are settled too if the source has
 * no older ones left, and a key or partition that has lost just its oldest rows is no new delivery.
 *
 * With no watermark, a row is settled if one of its times is no later than any that the query still
 * gives.  A group shows no times of its source rows, and is always settled.  Otherwise a purge that
 * runs often, and takes a few rows each time, would pass as a series of corrections.
 */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "analyze/history/tracked_sources.h"
#include "plan/history/purged_source.h"
#include "relation/columns.h"
#include "relation/partition/spec.h"
#include "slice/keys.h"
#include "write/method/history.h"

/* What the new rows of one key or partition would do to it. */
typedef struct ReplacedRows
{
	int64 rows;		  /* that it would have */
	int64 added;	  /* of those, the ones that are not stored */
	bool has_fresh;	  /* one of these is not late */
	int64 purged;	  /* stored rows that would go, and may have been purged */
	int64 settled;	  /* of those */
	int64 past_grace; /* of those again, the ones that no unseen update explains */

	const Const *last_gone; /* the greatest watermark of the settled ones */

	/* The settled rows that would stay, and how many of them are no later than that. */
	int64 staying;
	int64 staying_before;
} ReplacedRows;

/* The stored rows to keep, and the new ones not to write. */
typedef struct PurgeReview
{
	Rows *kept;
	Rows *withheld;
} PurgeReview;

static bool
is_below(const PurgeCheck *check, TupleTableSlot *row, const Const *bound)
{
	const Watermark *watermark = check->compiled->history->watermark;

	return watermark != NULL && bound != NULL && !slot_attisnull(row, watermark->column) &&
		   watermark_is_before(watermark, row->tts_values[watermark->column - 1], bound);
}

static bool
is_at_mark(const PurgeCheck *check, TupleTableSlot *row)
{
	const Watermark *watermark = check->compiled->history->watermark;

	return watermark != NULL && check->mark != NULL && !slot_attisnull(row, watermark->column) &&
		   watermark_compare(watermark, row->tts_values[watermark->column - 1],
							 check->mark->constvalue) == 0;
}

/* A column of times, and the least that the query gives in it. */
typedef struct OldestTime
{
	int index;
	Oid type;
	TimePoint time;
} OldestTime;

static TimePoint
time_at(TupleTableSlot *row, const OldestTime *column)
{
	return axis_from_datum(row->tts_values[column->index], row->tts_isnull[column->index],
						   column->type);
}

void
purge_find_oldest(PurgeCheck *check, const Rows *rows)
{
	for (int i = 0; i < rows->desc->natts; i++)
	{
		OldestTime oldest = {i, getBaseType(TupleDescAttr(rows->desc, i)->atttypid), AXIS_END};

		if (!axis_accepts_type(oldest.type))
			continue;
		foreach_row (row, rows)
			oldest.time = Min(oldest.time, time_at(row, &oldest));
		if (oldest.time == AXIS_END)
			continue;
		check->oldest = lappend(check->oldest, palloc(sizeof(OldestTime)));
		*(OldestTime *) llast(check->oldest) = oldest;
	}
}

static bool
is_oldest(const PurgeCheck *check, TupleTableSlot *row)
{
	const ListCell *cell;

	foreach (cell, check->oldest)
	{
		const OldestTime *oldest = lfirst(cell);

		if (time_at(row, oldest) <= oldest->time)
			return true;
	}
	return false;
}

static bool
is_settled(const PurgeCheck *check, TupleTableSlot *row)
{
	if (check->compiled->history->watermark == NULL)
		return check->groups != NULL || is_oldest(check, row);
	return is_below(check, row, check->mark) || (check->reaches_mark && is_at_mark(check, row));
}

static bool
is_one_group(const PurgeCheck *check)
{
	return check->groups != NULL && history_sources(check->compiled)->group_columns == NIL;
}

static bool
may_change_unseen(const PurgeCheck *check, TupleTableSlot *row)
{
	if (check->compiled->history->watermark == NULL || is_one_group(check))
		return check->groups != NULL ? !groups_have_row_keys(check->groups) : check->lacks_row_key;
	return (check->is_untracked && !is_below(check, row, check->start)) ||
		   (check->lacks_row_key && is_at_mark(check, row));
}

static bool
is_at_most(const PurgeCheck *check, TupleTableSlot *row, Datum bound)
{
	const Watermark *watermark = check->compiled->history->watermark;

	return slot_attisnull(row, watermark->column) ||
		   watermark_compare(watermark, row->tts_values[watermark->column - 1], bound) <= 0;
}

static bool
may_be_purged(const PurgeCheck *check, TupleTableSlot *row)
{
	return check->is_untracked ||
		   (check->purged_to != NULL && is_at_most(check, row, check->purged_to->constvalue));
}

/* The row's watermark is not NULL. */
static Const *
watermark_of(const Watermark *watermark, TupleTableSlot *row)
{
	return watermark_constant(watermark->type, row->tts_values[watermark->column - 1]);
}

static void
count_stored(const PurgeCheck *check, ReplacedRows *replacement, TupleTableSlot *row)
{
	const Watermark *watermark = check->compiled->history->watermark;

	if (!may_be_purged(check, row))
		return;
	replacement->purged++;
	if (!is_settled(check, row))
		return;
	replacement->settled++;
	replacement->past_grace += !may_change_unseen(check, row);
	if (watermark != NULL && (replacement->last_gone == NULL ||
							  !is_at_most(check, row, replacement->last_gone->constvalue)))

		replacement->last_gone = watermark_of(watermark, row);
}

/* The rows that stay are those that it would have, less those that are added. */
static void
count_staying(const PurgeCheck *check, ReplacedRows *replacement, TupleTableSlot *row, int sign)
{
	if (replacement->last_gone == NULL || !is_settled(check, row))
		return;
	replacement->staying += sign;
	if (is_at_most(check, row, replacement->last_gone->constvalue))
		replacement->staying_before += sign;
}

/* The rows that would go are counted first. */
static void
count_given(const PurgeCheck *check, ReplacedRows *replacement, TupleTableSlot *row)
{
	replacement->rows++;
	count_staying(check, replacement, row, 1);
}

static void
count_added(const PurgeCheck *check, ReplacedRows *replacement, TupleTableSlot *row)
{
	replacement->added++;
	replacement->has_fresh |=
		check->compiled->history->watermark != NULL && !is_settled(check, row);
	count_staying(check, replacement, row, -1);
}

static bool
loses_settled_rows(ReplacedRows replacement)
{
	return replacement.past_grace > 0 ||
		   (replacement.settled > 0 && replacement.purged > replacement.added);
}

static bool
loses_most_rows(ReplacedRows replacement)
{
	return loses_most(replacement.rows - replacement.added + replacement.purged, replacement.rows);
}

/* Where no key tells, rows that have each a successor were updated. */
static bool
loses_only_oldest_rows(const PurgeCheck *check, ReplacedRows replacement)
{
	return replacement.staying > 0 && replacement.staying_before == 0 &&
		   !(check->lacks_row_key && replacement.added == replacement.purged);
}

/*
 * Rows with a new watermark deliver their key or partition again, unless they are far too few.  A
 * key with a few rows may lose any share of them, as an order loses lines.
 */
static bool
delivers_key_again(const PurgeCheck *check, ReplacedRows replacement)
{
	return replacement.has_fresh && !loses_only_oldest_rows(check, replacement) &&
		   !loses_most(replacement.settled, replacement.added);
}

static bool
delivers_partition_again(const PurgeCheck *check, ReplacedRows replacement)
{
	return replacement.has_fresh && !loses_only_oldest_rows(check, replacement) &&
		   replacement.added * 2 >= replacement.settled;
}

/* row is one of the group's stored rows. */
static bool
has_lost_rows(const PurgeCheck *check, const GroupStatus *group, TupleTableSlot *row)
{
	if (!is_settled(check, row))
		return group->has_lost_most;
	if (!group->is_known)
		return is_below(check, row, check->start);
	return may_change_unseen(check, row) ? group->has_fewer : group->has_lost;
}

static void
review_groups(const PurgeCheck *check, const Diff *diff, PurgeReview review)
{
	const List *key = check->compiled->history->key;
	Rows *replacing = NULL;
	const Rows *added;

	foreach_row (row, diff->deletes)
	{
		GroupStatus *group = groups_find(check->groups, row);

		if (!check->may_replace && has_lost_rows(check, group, row))
			group->is_kept = true;
		else
			group->is_replaced = true;
	}
	foreach_row (row, diff->deletes)
	{
		if (groups_find(check->groups, row)->is_kept)
			rows_put(review.kept, row);
	}

	/* Where all rows are one group, new keys must go on being stored. */
	if (is_one_group(check) && key != NIL)
		replacing = keys_select(diff->inserts, key, keys_of(review.kept, key), true);
	added = replacing != NULL ? replacing : diff->inserts;
	foreach_row (row, added)
	{
		const GroupStatus *group = groups_find(check->groups, row);

		if (!group->is_kept)
			continue;
		rows_put(review.withheld, row);

		/* Where rows have only gone, nothing waits to be stored. */
		if (!group->is_known || group->has_gained || group->lacks_rows ||
			(group->is_named && is_below(check, row, check->start)))
			held_add_row(check->held, row, HOLD_PURGED);
	}
	if (replacing != NULL)
		rows_free(replacing);
}

/* The rows that came may happen to make up for those that went, and are still not counted. */
static void
hold_balanced_groups(const PurgeCheck *check, const Rows *rows)
{
	foreach_row (row, rows)
	{
		GroupStatus *group = groups_find(check->groups, row);

		if (check->may_replace)
			group->is_replaced = true;
		else if (group->had_delete && group->has_lost && group->has_gained && !group->is_kept &&
				 !group->is_replaced && is_settled(check, row))
			held_add_row(check->held, row, HOLD_PURGED);
	}
}

static Sorter *
sort_by_key(const PurgeCheck *check, const Rows *rows)
{
	Sorter *sorter = sorter_create(check->compiled->query->columns, check->compiled->history->key);

	keys_add_from(sorter, rows, NIL);
	(void) sorter_next(sorter);
	return sorter;
}

/* Whether a sorter is at a row of the key that another is at; it skips those of earlier keys. */
static bool
is_at_key(Sorter *sorter, const Sorter *key)
{
	while (!TupIsNull(sorter->current) && sorter_compare_current(sorter, key) < 0)
		(void) sorter_next(sorter);
	return !TupIsNull(sorter->current) && sorter_compare_current(sorter, key) == 0;
}

/* The keys of delete+insert whose stored rows have to stay.  Each of them is among the new rows. */
static Sorter *
find_kept_keys(const PurgeCheck *check, const Rows *rows, const Diff *diff)
{
	const List *key = check->compiled->history->key;
	Sorter *kept = keys_create_sorter(keys_describe(check->compiled->query->columns, key));
	Sorter *all = sort_by_key(check, rows);
	Sorter *added = sort_by_key(check, diff->inserts);
	Sorter *gone = sort_by_key(check, diff->deletes);

	while (!TupIsNull(all->current))
	{
		ReplacedRows replacement = {0};

		for (; is_at_key(gone, all); (void) sorter_next(gone))
			count_stored(check, &replacement, gone->current);
		for (; is_at_key(added, all); (void) sorter_next(added))
			count_added(check, &replacement, added->current);
		do
			count_given(check, &replacement, all->current);
		while (sorter_next(all) != NULL && sorter_repeats(all));

		if ((loses_settled_rows(replacement) && !delivers_key_again(check, replacement)) ||
			loses_most_rows(replacement))
		{
			sorter_fill(kept, all->previous, key);
			sorter_put(kept);
		}
	}
	sorter_free(all);
	sorter_free(added);
	sorter_free(gone);
	return kept;
}

static void
review_keys(const PurgeCheck *check, const Rows *rows, const Diff *diff, PurgeReview review)
{
	const List *key = check->compiled->history->key;
	Rows *kept = keys_select(diff->deletes, key, find_kept_keys(check, rows, diff), true);
	Rows *withheld = keys_select(diff->inserts, key, keys_of(kept, key), true);

	rows_put_all(review.kept, kept);
	rows_put_all(review.withheld, withheld);
	held_add_rows(check->held, withheld, HOLD_PURGED);
	rows_free(kept);
	rows_free(withheld);
}

/*
 * Where the watermark itself is the partition column, a later row is never the successor of an
 * earlier one, so rows past all that are kept are added, unless a late one may be one of those with
 * another watermark.  With a unique_key, all are added.
 */
static void
review_partition(const PurgeCheck *check, const Rows *rows, const Diff *diff, PurgeReview review)
{
	const CompiledModel *compiled = check->compiled;
	const Watermark *watermark = compiled->history->watermark;
	bool is_by_watermark =
		watermark != NULL && partition_spec_of(compiled)->column == watermark->column;
	ReplacedRows replacement = {0};
	Const *latest = NULL;

	foreach_row (row, diff->deletes)
		count_stored(check, &replacement, row);
	foreach_row (row, diff->inserts)
		count_added(check, &replacement, row);
	foreach_row (row, rows)
		count_given(check, &replacement, row);
	if (!loses_most_rows(replacement) &&
		(!loses_settled_rows(replacement) ||
		 (!is_by_watermark && delivers_partition_again(check, replacement))))
		return;

	foreach_row (row, diff->deletes)
	{
		if (is_by_watermark && !(may_be_purged(check, row) &&
								 (is_settled(check, row) || loses_most_rows(replacement))))
			continue;
		rows_put(review.kept, row);
		if (is_by_watermark && !row->tts_isnull[watermark->column - 1] &&
			(latest == NULL || !is_at_most(check, row, latest->constvalue)))
			latest = watermark_of(watermark, row);
	}
	if (compiled->key != NIL)
		return;
	foreach_row (row, diff->inserts)
	{
		if (latest == NULL || is_at_most(check, row, latest->constvalue) ||
			(check->may_be_updated && is_settled(check, row)))
			rows_put(review.withheld, row);
	}
	held_add_rows(check->held, review.withheld, HOLD_PURGED);
}

static bool
has_nothing_to_keep(const PurgeCheck *check)
{
	return check->groups == NULL &&
		   (check->may_replace || (!check->is_untracked && check->purged_to == NULL));
}

/* For rows of a table, a primary key tells a changed row from one that has gone. */
static CompareSpec
compare_spec_for(const PurgeCheck *check, const CompiledModel *compiled)
{
	CompareSpec compared = history_compare_spec(compiled);

	compared.ignored = bms_union(compared.ignored, columns_added_late(compiled));
	if (check->groups != NULL)
		compared.key = NIL;
	else if (compared.key == NIL)
		compared.key = query_unique_columns(compiled->query->tree);
	return compared;
}

/*
 * Whether a purge may have taken source rows at the mark.  That reads the source, so it is asked
 * only if some have gone.  A group whose watermark is an aggregate has source rows of any age.
 */
static bool
purge_reaches_mark(const PurgeCheck *check, const Rows *replaced)
{
	const HistorySources *traced = history_sources(check->compiled);
	const CompiledModel *compiled = traced->unfiltered;
	bool has_loss = false;

	foreach_row (row, replaced)
		has_loss |= is_at_mark(check, row) &&
					(check->groups != NULL ? groups_find(check->groups, row)->has_lost
										   : may_be_purged(check, row));
	if (!has_loss || compiled == NULL)
		return false;
	if (check->groups != NULL &&
		!list_member_int(traced->group_columns, compiled->history->watermark->column))
		return true;
	return sql_scan_tree(
			   history_select_any_row(watermark_restrict_range(
				   compiled->history->watermark, compiled->query->tree, NULL, check->mark)),
			   NULL, NULL, NULL) == 0;
}

static Rows *
review_diff(PurgeCheck *check, CompareSpec compared, const Rows *rows, Diff *diff)
{
	Strategy strategy = check->compiled->model->strategy;
	PurgeReview review = {rows_create(check->compiled->query->columns),
						  rows_create(check->compiled->query->columns)};
	Rows *result = NULL;

	if (rows_count(diff->deletes) > 0 && check->groups != NULL)
		groups_compare(check->groups, diff->deletes);
	check->reaches_mark = !check->may_replace && purge_reaches_mark(check, diff->deletes);
	check->lacks_row_key = check->groups == NULL && compared.key == NIL;

	if (rows_count(diff->deletes) > 0 && check->groups != NULL)
		review_groups(check, diff, review);
	else if (rows_count(diff->deletes) > 0 && strategy->replaces_partitions)
		review_partition(check, rows, diff, review);
	else if (rows_count(diff->deletes) > 0)
		review_keys(check, rows, diff, review);
	diff_free(diff);
	if (check->groups != NULL)
		hold_balanced_groups(check, rows);

	if (rows_count(review.kept) > 0)
	{
		diff = diff_rows(check->compiled, compared, review.withheld, rows);
		result = rows_create(check->compiled->query->columns);
		rows_put_all(result, diff->inserts);
		diff_free(diff);

		/* A writer that goes row by row leaves alone the keys that it is not given. */
		if (strategy->replaces_partitions ||
			(strategy->replaces_groups && check->compiled->key == NIL))
			rows_put_all(result, review.kept);
	}
	rows_free(review.kept);
	rows_free(review.withheld);
	return result;
}

Rows *
purge_review_keys(PurgeCheck *check, const Rows *rows)
{
	const CompiledModel *compiled = check->compiled;
	CompareSpec compared;
	Rows *stored;
	Rows *result;

	if (has_nothing_to_keep(check) || rows_count(rows) == 0)
		return NULL;
	compared = compare_spec_for(check, compiled);
	stored = history_stored_rows(compiled, compiled->history->key,
								 keys_of(rows, compiled->history->key), write_is_current(compiled));
	result = review_diff(check, compared, rows, diff_rows(check->compiled, compared, stored, rows));
	rows_free(stored);
	return result;
}

Rows *
purge_review_partition(Oid partition, const Rows *rows, void *arg)
{
	PurgeCheck *check = arg;
	CompareSpec compared;

	if (has_nothing_to_keep(check))
		return NULL;
	if (check->groups != NULL)
		groups_compare(check->groups, rows);
	compared = compare_spec_for(check, check->compiled);
	return review_diff(check, compared, rows,
					   diff_slice_by(check->compiled, compared, (Slice){.partition = partition},
									 rows, DIFF_EXACT));
}
