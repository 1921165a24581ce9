/*
 * stage_write.c
 *	  Writing staged rows to a distributed table.
 *
 * Each statement joins the two on the column that they are distributed by, so each data node
 * runs it on its own shards.  As on one machine, only the rows that differ are written.
 */
#include "postgres.h"

#include "analyze/history/compile.h"
#include "analyze/option_sql.h"
#include "catalog/lock.h"
#include "catalog/state/batch_state.h"
#include "relation/distribute.h"
#include "relation/target.h"
#include "slice/keys.h"
#include "util/strings.h"
#include "write/method/citus.h"
#include "write/method/dedup.h"
#include "write/method/join_clause.h"

/* The keys of a batch that staged rows of another batch have too. */
typedef struct Movers
{
	const Recipe *recipe;
	RangeSet *batches;
	TimeRange batch;
} Movers;

static char *
table_of(const Recipe *recipe)
{
	return sql_relation_name(recipe->model->relid);
}

/* Neither the stage nor a new batch has statistics, and a nested loop over both would not end. */
static int64
run_without_loops(const char *sql)
{
	Scope scope = scope_enter_settings();
	int64 count;

	scope_set("enable_nestloop", "off");
	count = stage_run(sql);
	scope_leave(scope);
	return count;
}

static char *
lies_in(const Recipe *recipe, TimeRange range)
{
	const char *time;

	if (recipe->calendar == NULL)
		return "true";
	time = match_columns(recipe, "t", list_make1_int(recipe->time.column));
	if (range.end <= AXIS_END)
		return match_within(time, recipe->time_type, range);
	return psprintf("(%s OR %s IS NULL OR %s)",
					match_within(time, recipe->time_type, (TimeRange){range.start, DT_NOEND}), time,
					match_within(time, recipe->time_type, (TimeRange){DT_NOBEGIN, AXIS_START}));
}

/* Citus lets no UPDATE name the column that the table is distributed by. */
static int64
update_rows(const Staging *stage, const List *columns, const char *condition)
{
	const Recipe *recipe = stage->recipe;
	List *assignments = NIL;
	const ListCell *cell;

	foreach (cell, columns)
	{
		const char *name =
			sql_column_names(recipe->query->columns, list_make1_int(lfirst_int(cell)));

		if (lfirst_int(cell) != distribution_column(recipe))
			assignments = lappend(assignments, psprintf("%s = s.%s", name, name));
	}
	if (assignments == NIL)
		return 0;
	return stage_run(psprintf("UPDATE %s t SET %s FROM %s s WHERE %s", table_of(recipe),
							  text_join(assignments, ", "), stage->rows, condition));
}

static char *
insert_unless_stored(const Staging *stage, const char *match)
{
	const Recipe *recipe = stage->recipe;

	return psprintf("INSERT INTO %s (%s) SELECT %s FROM %s s"
					" WHERE NOT EXISTS (SELECT 1 FROM %s t WHERE %s)",
					table_of(recipe), sql_column_names(recipe->query->columns, NIL),
					match_columns(recipe, "s", NIL), stage->rows, table_of(recipe), match);
}

/* What is compared of a row: of a write stamp, only whether it is there. */
static char *
image(const Recipe *recipe, const char *alias)
{
	List *values = NIL;

	for (int column = 1; column <= recipe->query->columns->natts; column++)
		values =
			lappend(values, psprintf("%s%s", match_columns(recipe, alias, list_make1_int(column)),
									 bms_is_member(column, recipe->unchecked) ? " IS NULL" : ""));
	return psprintf("ROW(%s)::pg_catalog.text", text_join(values, ", "));
}

static char *
count_copies(const Recipe *recipe, const char *rows, const char *condition)
{
	return psprintf("SELECT %s, %s AS \"incr image\", pg_catalog.count(*) AS \"incr copies\""
					" FROM %s t WHERE %s GROUP BY 1, 2",
					match_columns(recipe, "t", list_make1_int(distribution_column(recipe))),
					image(recipe, "t"), rows, condition);
}

/* Rows that are alike are replaced together, if their number changes. */
static RowCounts
diff_without_key(const Staging *stage, const char *in_slice)
{
	const Recipe *recipe = stage->recipe;
	const char *same_shard = match_equality(recipe, distribution_column(recipe));
	const char *outdated =
		psprintf("SELECT * FROM (%s) t WHERE NOT EXISTS (SELECT 1 FROM (%s) s WHERE %s"
				 " AND s.\"incr image\" OPERATOR(pg_catalog.=) t.\"incr image\""
				 " AND s.\"incr copies\" OPERATOR(pg_catalog.=) t.\"incr copies\")",
				 count_copies(recipe, table_of(recipe), in_slice),
				 count_copies(recipe, stage->rows, "true"), same_shard);
	RowCounts counts = {0};

	counts.deleted = run_without_loops(
		psprintf("DELETE FROM %s t WHERE %s AND EXISTS (SELECT 1 FROM (%s) s"
				 " WHERE %s AND %s OPERATOR(pg_catalog.=) s.\"incr image\")",
				 table_of(recipe), in_slice, outdated, same_shard, image(recipe, "t")));
	counts.inserted = run_without_loops(
		insert_unless_stored(stage, psprintf("%s AND %s AND %s OPERATOR(pg_catalog.=) %s", in_slice,
											 same_shard, image(recipe, "t"), image(recipe, "s"))));
	return counts;
}

static void
note_batch(TupleTableSlot *row, void *arg)
{
	const Movers *movers = arg;
	bool isnull;
	Datum time = slot_getattr(row, 1, &isnull);

	rangeset_add(movers->batches,
				 calendar_batch(movers->recipe->calendar,
								axis_from_datum(time, isnull, movers->recipe->time_type)));
}

static void
refuse_row(TupleTableSlot *row, void *arg)
{
	const Recipe *recipe = ((const Movers *) arg)->recipe;

	dedup_refuse(recipe, keys_show(recipe->query->columns, row, recipe->key));
}

static void
check_keys_left(const Rows *keys, void *arg)
{
	const Movers *movers = arg;
	Slice slice = {rangeset_of(movers->batch), keys, movers->recipe->key};

	sql_scan_tree(recipe_restrict(movers->recipe, slice), NULL, refuse_row, arg);
}

static int64
take_from_batch(const Staging *stage, Movers *movers, const char *same_key)
{
	const Recipe *recipe = stage->recipe;
	Sorter *pile = keys_create_pile(keys_describe(recipe->query->columns, recipe->key));
	const char *sql = psprintf(
		"DELETE FROM %s t USING %s s WHERE %s AND %s RETURNING %s", table_of(recipe), stage->rows,
		same_key, lies_in(recipe, movers->batch), match_columns(recipe, "t", recipe->key));
	int64 count = (int64) sql_scan_tree(target_analyze(sql, NULL), NULL, keys_add, pile);

	if (movers->batch.start >= recipe->first)
		(void) keys_deal(pile, check_keys_left, movers);
	sorter_free(pile);
	ledger_adjust_batch(recipe->model->id, recipe->calendar, movers->batch.start, -count);
	return count;
}

/*
 * Delete the rows of other batches that have a staged key, and return their number.  If the query
 * still gives one there, its key is a duplicate.
 */
static int64
take_from_other_batches(const Staging *stage, const char *in_slice, const char *same_key)
{
	const Recipe *recipe = stage->recipe;
	Movers movers = {recipe, rangeset_create(), {AXIS_START, AXIS_START}};
	const char *times = psprintf("SELECT %s FROM %s t JOIN %s s ON %s WHERE (%s) IS NOT TRUE",
								 match_columns(recipe, "t", list_make1_int(recipe->time.column)),
								 table_of(recipe), stage->rows, same_key, in_slice);
	int64 count = 0;

	sql_scan_tree(target_analyze(times, NULL), NULL, note_batch, &movers);
	while (calendar_next_batch(recipe->calendar, movers.batches, &movers.batch))
		count += take_from_batch(stage, &movers, same_key);
	return count;
}

static RowCounts
diff_by_key(const Staging *stage, const char *in_slice)
{
	const Recipe *recipe = stage->recipe;
	const char *same_key = stage_same_key(stage);
	int64 moved = recipe_rows_move(recipe) ? take_from_other_batches(stage, in_slice, same_key) : 0;
	List *all = NIL;
	RowCounts counts;

	for (int column = 1; column <= recipe->query->columns->natts; column++)
		all = lappend_int(all, column);

	/* In this order, so that a unique index never sees a row beside the one that it replaces. */
	counts.deleted = run_without_loops(psprintf(
		"DELETE FROM %s t WHERE %s AND NOT EXISTS (SELECT 1 FROM %s s WHERE %s AND NOT %s)",
		table_of(recipe), in_slice, stage->rows, same_key,
		match_differs(recipe, list_make1_int(distribution_column(recipe)))));
	counts.updated =
		moved + update_rows(stage, all,
							psprintf("%s AND %s", same_key,
									 match_values_differ(recipe, all, recipe->unchecked)));
	counts.inserted = stage_run(insert_unless_stored(stage, same_key)) - moved;
	return counts;
}

static RowCounts
diff_and_drop(Staging *stage, const char *in_slice)
{
	RowCounts counts = stage->recipe->key != NIL ? diff_by_key(stage, in_slice)
												 : diff_without_key(stage, in_slice);

	stage_drop(stage);
	return counts;
}

/* Each run looks for undated rows, and there are seldom any to make a stage for. */
static bool
is_undated_and_empty(const Recipe *recipe, Slice slice)
{
	return slice.ranges != NULL && slice.ranges->ranges[0].start >= AXIS_END &&
		   sql_scan_tree(recipe_restrict(recipe, slice), NULL, NULL, NULL) == 0;
}

RowCounts
stage_write_slice(const Recipe *recipe, Slice slice, bool is_empty, RemovalLimit limit,
				  int64 *count)
{
	const char *in_slice = slice.ranges != NULL ? lies_in(recipe, slice.ranges->ranges[0]) : "true";
	RowCounts counts = {0};

	*count = 0;
	lock_write(recipe->model->id);
	if (is_empty || is_undated_and_empty(recipe, slice))
		counts.deleted =
			stage_run(psprintf("DELETE FROM %s t WHERE %s", table_of(recipe), in_slice));
	else
	{
		Staging *stage = stage_create(recipe, recipe_restrict(recipe, slice));

		*count = stage->count;
		stage_dedup(stage);
		counts = diff_and_drop(stage, in_slice);
	}
	mirror_check_removal(recipe->model, limit, counts.deleted - counts.inserted);
	return counts;
}

/* A copy of a merge's stage that has only its tombstones, or only its other rows. */
static Staging *
split(const Staging *stage, bool tombstones)
{
	const char *condition = stage->recipe->history->delete_when;
	Staging *part = palloc(sizeof(Staging));

	*part = *stage;
	if (condition != NULL)
		part->rows = psprintf("(SELECT * FROM %s " NEW_ALIAS " WHERE %s IS %sTRUE)", stage->rows,
							  condition, tombstones ? "" : "NOT ");
	return part;
}

static RowCounts
merge_rows(const Staging *stage, bool keeps_rows)
{
	const Recipe *recipe = stage->recipe;
	const HistoryRecipe *history = recipe->history;
	const Staging *alive = split(stage, false);
	const char *same_key = stage_same_key(stage);
	const char *may_change = psprintf("%s AND %s", same_key, match_is_not_older(recipe));
	RowCounts counts = {0};

	if (history->delete_when != NULL && !keeps_rows)
		counts.deleted =
			stage_run(psprintf("DELETE FROM %s t USING %s s WHERE %s", table_of(recipe),
							   split(stage, true)->rows, may_change));
	if (history->checked != NIL)
		counts.updated =
			update_rows(alive, history->updated,
						psprintf("%s AND %s", may_change, match_differs(recipe, history->checked)));
	counts.inserted = stage_run(insert_unless_stored(alive, same_key));
	return counts;
}

RowCounts
stage_merge(Staging *stage, bool keeps_rows)
{
	RowCounts counts = {0};

	if (stage->count > 0)
	{
		stage_dedup(stage);
		counts = merge_rows(stage, keeps_rows);
	}
	stage_drop(stage);
	return counts;
}

RowCounts
stage_replace(Staging *stage)
{
	const Recipe *recipe = stage->recipe;
	const SqlResult *stored = target_run(
		recipe, psprintf("SELECT pg_catalog.count(*) FROM %s", table_of(recipe)), NULL, NULL);
	Recipe mirror = *recipe;
	RowCounts counts;

	stage_dedup(stage);
	mirror.unchecked = NULL;
	stage->recipe = &mirror;
	counts = diff_and_drop(split(stage, false), "true");
	mirror_check_removal(recipe->model, (RemovalLimit){DatumGetInt64(sql_datum(stored, 0, 1))},
						 counts.deleted - counts.inserted);
	return counts;
}
