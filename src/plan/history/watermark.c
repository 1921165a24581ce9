/*
 * watermark.c
 *	  Reading the rows that are new to a history, and moving its mark.
 *
 * The mark moves only to values that the clock has passed.  A row from the future is stored like
 * any other, and read again by each run until its time comes; it hides no row behind it.
 */
#include "postgres.h"

#include "catalog/options/options.h"
#include "instrument/instrument.h"
#include "plan/history/arrival_times.h"
#include "plan/history/watermark.h"
#include "relation/distribute.h"
#include "slice/keys.h"

/* What the watermarks of some rows come to. */
typedef struct Gauge
{
	const Watermark *watermark;
	AttrNumber column;
	Moment now;
	MemoryContext context;
	Const *highest; /* of the sound ones */
	int64 nulls;
	int64 ahead;
	int64 absurd;
} Gauge;

static Gauge
make_gauge(const Recipe *recipe, AttrNumber column)
{
	return (Gauge){recipe->history->watermark, column,
				   moment_of_instant(GetCurrentTimestamp(), option_text(recipe->model, "timezone")),
				   CurrentMemoryContext};
}

static void
raise_highest(Gauge *gauge, Datum value)
{
	MemoryContext context;
	Const *lower = gauge->highest;

	if (lower != NULL && lower->constbyval)
	{
		lower->constvalue = value;
		return;
	}
	context = MemoryContextSwitchTo(gauge->context);
	gauge->highest = watermark_constant(gauge->watermark->type, value);
	MemoryContextSwitchTo(context);
	if (lower != NULL)
	{
		pfree(DatumGetPointer(lower->constvalue));
		pfree(lower);
	}
}

static void
gauge_row(TupleTableSlot *row, void *arg)
{
	Gauge *gauge = arg;
	bool isnull;
	Datum value = slot_getattr(row, gauge->column, &isnull);
	ValueStanding standing;

	if (isnull)
	{
		gauge->nulls++;
		return;
	}
	if (gauge->watermark->is_time)
		meter_note_time(row, gauge->column, gauge->watermark->type);
	standing = watermark_standing(gauge->watermark, value, gauge->now);
	gauge->ahead += standing == VALUE_AHEAD;
	gauge->absurd += standing == VALUE_ABSURD;
	if (standing == VALUE_SOUND &&
		(gauge->highest == NULL ||
		 watermark_compare(gauge->watermark, value, gauge->highest->constvalue) > 0))
		raise_highest(gauge, value);
}

Const *
increment_mark_of(const Recipe *recipe, const Query *query)
{
	Gauge gauge = make_gauge(recipe, 1);

	sql_scan_tree(query, NULL, gauge_row, &gauge);
	return gauge.highest;
}

static void
remark(const Recipe *recipe, Increment *increment, char *phrase, const char *hint)
{
	ereport(WARNING,
			(errmsg("model \"%s\": %s", recipe->model->name, phrase), errhint("%s", hint)));
	increment->remarks = lappend(increment->remarks, phrase);
}

static void
remark_on_rows(const Recipe *recipe, Increment *increment, int64 count, const char *what)
{
	if (count > 0)
		remark(recipe, increment,
			   psprintf("watermark \"%s\" is %s in " INT64_FORMAT " %s",
						recipe->history->watermark->name, what, count, count == 1 ? "row" : "rows"),
			   "Such rows are stored, but do not move the mark. Mend them in the source.");
}

static void
move_mark(const Recipe *recipe, Increment *increment, Const *mark)
{
	const Watermark *watermark = recipe->history->watermark;
	Gauge gauge = make_gauge(recipe, watermark->column);

	rows_scan(increment->rows, gauge_row, &gauge);
	remark_on_rows(recipe, increment, gauge.nulls, "NULL");
	remark_on_rows(recipe, increment, gauge.absurd,
				   watermark->is_time ? "infinite or far in the future" : "not a finite number");

	increment->mark = mark;
	arrivals_note_mark(watermark, increment->mark);
	if (increment->mark == NULL ||
		(gauge.highest != NULL &&
		 watermark_compare(watermark, gauge.highest->constvalue, increment->mark->constvalue) >= 0))
		increment->mark = gauge.highest;
	else if (gauge.ahead == 0 && !recipe->history->partial &&
			 sql_scan_tree(history_select_any_row(recipe->query->tree), NULL, NULL, NULL) > 0)
		remark(recipe, increment,
			   psprintf("the greatest \"%s\" of its query has fallen below its mark, %s",
						watermark->name, watermark_to_text(increment->mark)),
			   "If the source was reset, call incr.invalidate(): the next run reads all of it, and "
			   "sets the mark anew.");
}

/*
 * Whether a key's new rows do not settle it alone.  delete+insert replaces all of a key's rows.  A
 * merge compares with the stored row, but that may be gone, or keep an old watermark.  A late
 * change in a snapshot's log decides whether the next one is a change too.
 */
static bool
needs_whole_keys(const Recipe *recipe, const Increment *increment)
{
	const HistoryRecipe *history = recipe->history;

	if (increment->whole || (history->partial && history->own_filter))
		return false;
	if (recipe->model->strategy == STRATEGY_DELETE_INSERT)
		return true;
	if (recipe->model->strategy == STRATEGY_SNAPSHOT)
		return increment->has_late;
	return recipe->model->strategy == STRATEGY_MERGE &&
		   (increment->has_late || option_value(recipe->model, "dedup_order_by") != NULL) &&
		   (history->delete_when != NULL ||
			list_length(history->updated) + list_length(history->key) <
				recipe->query->columns->natts);
}

void
increment_widen_to_keys(const Recipe *recipe, Rows *rows)
{
	Sorter *pile = keys_of(rows, recipe->history->key);

	tuplestore_clear(rows->store);
	increment_add_keys(recipe, pile, recipe->history->key, NULL, rows);
	sorter_free(pile);
}

Increment *
increment_read(const Recipe *recipe, const Goal *goal, Sorter *changed, bool reads_everything)
{
	Increment *increment = palloc0(sizeof(Increment));
	Const *mark = increment_mark(recipe);
	const Const *start = reads_everything ? NULL : increment_start(recipe, mark);
	const Query *query = reads_everything ? recipe->query->tree : increment_restrict(recipe, goal);

	if (distribution_wanted(recipe->model))
	{
		increment->stage = stage_create(recipe, query);
		increment->rows = stage_extremes(increment->stage);
	}
	else
		increment->rows = sql_collect_tree(query, NULL);
	increment->whole = start == NULL && !goal_has_range(goal) && !recipe->history->partial;
	increment->has_late = goal_has_range(goal);
	if (recipe->history->watermark != NULL && goal->command != COMMAND_BACKFILL)
		move_mark(recipe, increment, mark);
	else
		arrivals_note_all_read(recipe->history->watermark, increment->rows);
	if (changed != NULL && start != NULL)
	{
		int64 before = rows_count(increment->rows);

		increment_add_keys(recipe, changed, arrival_sources(recipe)->columns, start,
						   increment->rows);
		increment->has_late = rows_count(increment->rows) > before;
	}
	if (!needs_whole_keys(recipe, increment))
		return increment;
	if (increment->stage != NULL)
		stage_widen_to_keys(increment->stage);
	else
		increment_widen_to_keys(recipe, increment->rows);
	return increment;
}

Increment *
increment_of_late_rows(const Recipe *recipe, Rows *rows)
{
	Increment *increment = palloc(sizeof(Increment));

	*increment = (Increment){.rows = rows, .has_late = true};
	if (rows_count(rows) > 0 && needs_whole_keys(recipe, increment))
		increment_widen_to_keys(recipe, rows);
	return increment;
}
