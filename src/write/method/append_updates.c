/*
 * append_updates.c
 *	  Keeping an append with no key from storing an updated row beside its old self.
 *
 * If the query shows a primary key, that says which stored row to update.  If it does not, the
 * watermark may, and otherwise the run fails.  All this happens only on evidence of an update: a
 * staging table that is emptied and loaded again may give new rows under old keys.
 */
#include "postgres.h"

#include "analyze/history/tracked_sources.h"
#include "relation/columns.h"
#include "relation/target.h"
#include "slice/keys.h"
#include "write/apply.h"
#include "write/method/append_old_rows.h"
#include "write/method/history.h"
#include "write/method/portion.h"

static void
refuse(const Recipe *recipe, const char *detail)
{
	ereport(
		ERROR,
		(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		 errmsg("cannot tell the new rows of model \"%s\" from updated ones", recipe->model->name),
		 errdetail_internal("%s", detail),
		 errhint("Give the model a unique_key. To store each version of a row instead, set its "
				 "option on_source_update to \"append\".")));
}

static List *
watermark_column(const Recipe *recipe)
{
	const Watermark *watermark = recipe->history->watermark;

	return watermark != NULL ? list_make1_int(watermark->column) : NIL;
}

/* The stored rows with the watermarks in one column of some rows; with no watermark, all of them.
 */
static Rows *
stored_at(const Recipe *recipe, const Rows *rows, int column)
{
	if (recipe->history->watermark == NULL)
		return sql_collect_tree(target_restrict(recipe, (Slice){0}), NULL);
	return portion_stored(recipe, watermark_column(recipe), keys_of(rows, list_make1_int(column)),
						  NULL);
}

static Diff *
compare(const Recipe *recipe, const Rows *stored, const Rows *rows, List *key,
		const Bitmapset *ignored)
{
	Recipe compared = *recipe;

	compared.key = key;
	compared.unchecked = bms_union(recipe->unchecked, ignored);
	return diff_rows(&compared, stored, rows);
}

static int64
count_same(const Rows *rows, const Diff *diff)
{
	return rows_count(rows) - rows_count(diff->inserts) - rows_count(diff->updates);
}

static int64
update_by_key(const Recipe *recipe, Delivery delivery, List *key)
{
	const SourceUpdates *updates = &delivery.updates;
	Rows *candidates = updates->may_be_unseen
						   ? portion_stored(recipe, key, keys_of(delivery.rows, key), NULL)
						   : stored_at(recipe, updates->watermarks, 1);
	Rows *stored = keys_select(candidates, key, keys_of(delivery.rows, key), true);
	Diff *diff = compare(recipe, stored, delivery.rows, key, NULL);
	int64 count = rows_count(diff->updates);

	if (count > 0 && rows_count(diff->deletes) > 0)
		refuse(recipe, "Several of its stored rows have the primary key of a changed row.");
	if (count > 0 && updates->may_be_unseen && !updates->were_seen &&
		!updates->source_has_old_rows && count_same(delivery.rows, diff) == 0)
		refuse(recipe,
			   "Its source has none of its old rows, and other rows under their primary keys.");
	if (count > 0)
	{
		tuplestore_clear(diff->own_inserts->store);
		(void) apply_diff(recipe, diff);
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
replace_by_watermark(const Recipe *recipe, Delivery delivery)
{
	const Rows *watermarks = delivery.updates.watermarks;
	Rows *stored = stored_at(recipe, watermarks, 1);
	Rows *touched = watermarks != NULL ? keys_select(delivery.rows, watermark_column(recipe),
													 keys_of(watermarks, list_make1_int(1)), true)
									   : NULL;
	Diff *diff = compare(recipe, stored, touched != NULL ? touched : delivery.rows, NIL, NULL);
	int64 count = Min(rows_count(diff->deletes), rows_count(diff->inserts));

	if (count > 0 && (rows_count(diff->deletes) != rows_count(diff->inserts) ||
					  delivery.updates.with_inserts || !query_gives_each_row(recipe->query->tree)))
		refuse(recipe, "A row of its source was updated, and its query shows no primary key.");
	if (count > 0)
		(void) apply_diff(recipe, diff);
	diff_free(diff);
	rows_free(stored);
	if (touched != NULL)
		rows_free(touched);
	return count;
}

static bool
share_watermark(const Recipe *recipe, const Rows *rows, const Rows *others)
{
	List *column = watermark_column(recipe);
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
check_pairs(const Recipe *recipe, const Diff *diff, const Diff *own, const Bitmapset *joined)
{
	List *key = query_unique_columns(recipe->query->tree);
	int own_count =
		recipe->query->columns->natts - bms_num_members(bms_union(joined, recipe->unchecked));
	bool is_known = key != NIL;
	Diff *again;
	ListCell *cell;

	foreach (cell, key)
		is_known = is_known && !bms_is_member(lfirst_int(cell), joined);
	if (is_known)
		return;
	again = compare(recipe, diff->deletes, own->inserts, NIL, joined);
	if (count_same(own->inserts, again) > 0 || (rows_count(own->deletes) > 0 && own_count == 1))
		refuse(recipe, "Some rows differ from stored ones only in what a joined table gives them.");
	diff_free(again);
}

/* A row that is read again may differ in what a joined table gives it.  The stored one stays. */
static Rows *
drop_reread_rows(const Recipe *recipe, Delivery delivery, bool checks_unseen)
{
	Rows *stored = stored_at(recipe, delivery.rows, recipe->history->watermark->column);
	const Bitmapset *redefined = bms_union(columns_added_late(recipe), old_rows_recomputed(recipe));
	Diff *diff = compare(recipe, stored, delivery.rows, NIL, redefined);
	Rows *rest = NULL;

	if (rows_count(diff->deletes) > 0 && rows_count(diff->inserts) > 0)
	{
		const Bitmapset *joined = bms_union(arrival_joined_columns(recipe), redefined);
		Diff *own = compare(recipe, diff->deletes, diff->inserts, NIL, joined);

		if (checks_unseen &&
			(delivery.updates.source_has_old_rows || count_same(delivery.rows, diff) > 0) &&
			share_watermark(recipe, own->inserts, own->deletes))
			refuse(recipe,
				   "Under one watermark a row has gone and another has come, while changes of "
				   "its source were not tracked.");
		if (count_same(diff->inserts, own) > 0)
		{
			Diff *unchanged = compare(recipe, diff->inserts, delivery.rows, NIL, redefined);

			check_pairs(recipe, diff, own, joined);
			rest = rows_create(recipe->query->columns);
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

Rows *
append_follow_updates(const Recipe *recipe, Delivery delivery, RowCounts *counts)
{
	const HistorySources *traced = arrival_sources(recipe);
	const SourceUpdates *updates = &delivery.updates;
	List *key = NIL;
	bool checks_unseen;

	if (!traced->follows_updates || rows_count(delivery.rows) == 0 || delivery.table_rows == 0)
		return NULL;
	if (updates->were_seen || updates->may_be_unseen)
		key = query_unique_columns(recipe->query->tree);
	if (key != NIL)
		counts->updated += update_by_key(recipe, delivery, key);
	else if (updates->were_seen)
		counts->updated += replace_by_watermark(recipe, delivery);

	checks_unseen = updates->may_be_unseen && key == NIL;
	if (recipe->history->watermark == NULL || (!checks_unseen && !traced->has_joins))
		return NULL;
	return drop_reread_rows(recipe, delivery, checks_unseen);
}
