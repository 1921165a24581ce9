/*
 * watermark.c
 *	  Which rows are new to a history, and where they leave its high-water mark.
 *
 * A history's run is one unit, which consumes the changes itself.  With a watermark it always runs.
 *
 * The mark moves only to values that the clock has passed.  A row from the future is stored like
 * any other, and read again by each run until its time comes; it hides no row behind it.
 */
#include "postgres.h"

#include "capture/capture.h"
#include "catalog/state/watermark.h"
#include "instrument/instrument.h"
#include "plan/history/arrival_times.h"
#include "plan/history/watermark.h"
#include "relation/distribute.h"
#include "relation/target.h"
#include "slice/keys.h"
#include "write/max_delete.h"

static Const *new_rows_mark(const CompiledModel *compiled);
static Const *new_rows_start(const CompiledModel *compiled, const Const *mark);

/* What the watermarks of some rows come to. */
typedef struct WatermarkStats
{
	const Watermark *watermark;
	AttrNumber column;
	ZonedTime now;
	MemoryContext context;
	Const *highest; /* of those that can move the mark */
	int64 nulls;
	int64 ahead;
	int64 absurd;
} WatermarkStats;

static WatermarkStats
stats_create(const CompiledModel *compiled, AttrNumber column)
{
	return (WatermarkStats){
		compiled->history->watermark, column,
		zoned_time_of_instant(GetCurrentTimestamp(), compiled->model->options.timezone),
		CurrentMemoryContext};
}

static void
raise_highest(WatermarkStats *stats, Datum value)
{
	MemoryContext context;
	Const *lower = stats->highest;

	if (lower != NULL && lower->constbyval)
	{
		lower->constvalue = value;
		return;
	}
	context = MemoryContextSwitchTo(stats->context);
	stats->highest = watermark_constant(stats->watermark->type, value);
	MemoryContextSwitchTo(context);
	if (lower != NULL)
	{
		pfree(DatumGetPointer(lower->constvalue));
		pfree(lower);
	}
}

static void
stats_add_row(TupleTableSlot *row, void *arg)
{
	WatermarkStats *stats = arg;
	bool isnull;
	Datum value = slot_getattr(row, stats->column, &isnull);
	WatermarkValidity standing;

	if (isnull)
	{
		stats->nulls++;
		return;
	}
	if (stats->watermark->is_time)
		instrument_note_time(row, stats->column, stats->watermark->type);
	standing = watermark_validity(stats->watermark, value, stats->now);
	stats->ahead += standing == WATERMARK_AHEAD;
	stats->absurd += standing == WATERMARK_INVALID;
	if (standing == WATERMARK_VALID &&
		(stats->highest == NULL ||
		 watermark_compare(stats->watermark, value, stats->highest->constvalue) > 0))
		raise_highest(stats, value);
}

Const *
new_rows_mark_of(const CompiledModel *compiled, const Query *query)
{
	WatermarkStats stats = stats_create(compiled, 1);

	sql_scan_tree(query, NULL, stats_add_row, &stats);
	return stats.highest;
}

static void
remark(const CompiledModel *compiled, NewRows *new_rows, char *phrase, const char *hint)
{
	ereport(WARNING,
			(errmsg("model \"%s\": %s", compiled->model->name, phrase), errhint("%s", hint)));
	new_rows->remarks = lappend(new_rows->remarks, phrase);
}

static void
remark_on_rows(const CompiledModel *compiled, NewRows *new_rows, int64 count, const char *what)
{
	if (count > 0)
		remark(compiled, new_rows,
			   psprintf("watermark \"%s\" is %s in " INT64_FORMAT " %s",
						compiled->history->watermark->name, what, count,
						count == 1 ? "row" : "rows"),
			   "Such rows are stored, but do not move the mark. Fix them in the source.");
}

static void
move_mark(const CompiledModel *compiled, NewRows *new_rows, Const *mark)
{
	const Watermark *watermark = compiled->history->watermark;
	WatermarkStats stats = stats_create(compiled, watermark->column);

	foreach_row_with_reset (row, new_rows->rows)
		stats_add_row(row, &stats);
	remark_on_rows(compiled, new_rows, stats.nulls, "NULL");
	remark_on_rows(compiled, new_rows, stats.absurd,
				   watermark->is_time ? "infinite or far in the future" : "not a finite number");

	new_rows->mark = mark;
	arrivals_note_mark(watermark, new_rows->mark);
	if (new_rows->mark == NULL ||
		(stats.highest != NULL &&
		 watermark_compare(watermark, stats.highest->constvalue, new_rows->mark->constvalue) >= 0))
		new_rows->mark = stats.highest;
	else if (stats.ahead == 0 && !compiled->history->partial &&
			 sql_scan_tree(history_select_any_row(compiled->query->tree), NULL, NULL, NULL) > 0)
		remark(compiled, new_rows,
			   psprintf("the greatest \"%s\" of its query has fallen below its mark, %s",
						watermark->name, watermark_to_text(new_rows->mark)),
			   "If the source was reset, call incr.invalidate(): the next run reads all of it, and "
			   "sets the mark again.");
}

/*
 * Whether a key's new rows do not settle it alone.  delete+insert replaces all of a key's rows.  A
 * merge compares with the stored row, but that may be gone, or keep an old watermark.  A late
 * change in a snapshot's log decides whether the next one is a change too.
 */
static bool
needs_whole_keys(const CompiledModel *compiled, const NewRows *new_rows)
{
	const HistoryInfo *history = compiled->history;

	if (new_rows->whole || (history->partial && history->own_filter))
		return false;
	if (compiled->model->strategy->replaces_groups)
		return true;
	if (compiled->model->strategy->keeps_versions)
		return new_rows->has_late;
	return compiled->model->strategy->updates_rows &&
		   (new_rows->has_late || compiled->model->options.dedup_order_by != NULL) &&
		   (history->delete_when != NULL ||
			list_length(history->updated) + list_length(history->key) <
				compiled->query->columns->natts);
}

void
new_rows_widen_to_keys(const CompiledModel *compiled, Rows *rows)
{
	Sorter *keys = keys_of(rows, compiled->history->key);

	tuplestore_clear(rows->store);
	new_rows_add_keys(compiled, keys, compiled->history->key, NULL, rows);
	sorter_free(keys);
}

NewRows *
new_rows_read(const CompiledModel *compiled, const RunSpec *spec, Sorter *changed,
			  bool reads_everything)
{
	NewRows *new_rows = palloc0(sizeof(NewRows));
	Const *mark = new_rows_mark(compiled);
	const Const *start = reads_everything ? NULL : new_rows_start(compiled, mark);
	const Query *query =
		reads_everything ? compiled->query->tree : new_rows_restrict(compiled, spec);

	if (distribution_wanted(compiled->model))
	{
		new_rows->stage = staged_rows_create(compiled, query);
		new_rows->rows = staged_rows_extremes(new_rows->stage);
	}
	else
		new_rows->rows = sql_collect_tree(query, NULL);
	new_rows->whole = start == NULL && !run_spec_has_range(spec) && !compiled->history->partial;
	new_rows->has_late = run_spec_has_range(spec);
	if (compiled->history->watermark != NULL && spec->moves_watermark)
		move_mark(compiled, new_rows, mark);
	else
		arrivals_note_all_read(compiled->history->watermark, new_rows->rows);
	if (changed != NULL && start != NULL)
	{
		int64 before = rows_count(new_rows->rows);

		new_rows_add_keys(compiled, changed, history_sources(compiled)->columns, start,
						  new_rows->rows);
		new_rows->has_late = rows_count(new_rows->rows) > before;
	}
	if (!needs_whole_keys(compiled, new_rows))
		return new_rows;
	if (new_rows->stage != NULL)
		staged_rows_widen_to_keys(new_rows->stage);
	else
		new_rows_widen_to_keys(compiled, new_rows->rows);
	return new_rows;
}

NewRows *
new_rows_of_late_rows(const CompiledModel *compiled, Rows *rows)
{
	NewRows *new_rows = palloc(sizeof(NewRows));

	*new_rows = (NewRows){.rows = rows, .has_late = true};
	if (rows_count(rows) > 0 && needs_whole_keys(compiled, new_rows))
		new_rows_widen_to_keys(compiled, rows);
	return new_rows;
}

/* A mark that was kept for another column counts for nothing. */
static Const *
stored_mark(const Model *model, const HighWaterMark *mark, Oid type)
{
	const char *column = model->options.watermark;

	if (mark == NULL || mark->value == NULL || column == NULL || strcmp(column, mark->column) != 0)
		return NULL;
	return watermark_from_text(type, mark->value);
}

void
new_rows_bind(const Model *model, MacroValues *macro_values)
{
	const HighWaterMark *mark = high_water_mark_read(model->version_id);
	SavedContext scope;

	macro_values->is_incremental = false;
	macro_values->watermark = NULL;
	if (mark == NULL)
		return;
	scope = model_enter(model);
	macro_values->is_incremental = !mark->has_rows || !target_is_empty(model);
	if (macro_values->is_incremental)
		macro_values->watermark = watermark_less_grace(model, stored_mark(model, mark, mark->type));
	scope_leave(scope);
}

Const *
new_rows_stored_mark(const CompiledModel *compiled)
{
	const Watermark *watermark = compiled->history->watermark;

	return watermark != NULL
			   ? stored_mark(compiled->model, high_water_mark_read(compiled->model->version_id),
							 watermark->type)
			   : NULL;
}

/* This and the next: the mark and where reading starts, as watermarks; NULL if there is none. */
static Const *
new_rows_mark(const CompiledModel *compiled)
{
	return compiled->macro_values->is_incremental ? new_rows_stored_mark(compiled) : NULL;
}

static Const *
new_rows_start(const CompiledModel *compiled, const Const *mark)
{
	return compiled->history->own_filter ? NULL : watermark_less_grace(compiled->model, mark);
}

ReadWindow
new_rows_window(const CompiledModel *compiled, const RunSpec *spec)
{
	const Model *model = compiled->model;
	const Watermark *watermark = compiled->history->watermark;
	const Const *start;
	const Const *end;

	if (!run_spec_has_range(spec))
		return (ReadWindow){new_rows_start(compiled, new_rows_mark(compiled))};
	if (watermark == NULL)
		ereport(ERROR,
				(errcode(ERRCODE_WRONG_OBJECT_TYPE),
				 errmsg("model \"%s\" has no ranges, since it has no watermark", model->name),
				 errhint("Leave the range out, to read all of its query again.")));
	start = watermark_parse_bound(watermark, model, spec->typed_start, "event_time_start");
	end = watermark_parse_bound(watermark, model, spec->typed_end, "event_time_end");
	if (start != NULL && end != NULL &&
		watermark_compare(watermark, start->constvalue, end->constvalue) >= 0)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("the range for model \"%s\" is empty or reversed", model->name),
						errdetail("It includes its start, %s, and excludes its end, %s.",
								  spec->typed_start, spec->typed_end)));
	return (ReadWindow){start, end};
}

Query *
new_rows_restrict(const CompiledModel *compiled, const RunSpec *spec)
{
	const Watermark *watermark = compiled->history->watermark;
	ReadWindow window = new_rows_window(compiled, spec);
	Query *tree = compiled->query->tree;

	if (run_spec_has_range(spec))
		return watermark_restrict_range(watermark, tree, window.start, window.end);
	return window.start != NULL ? watermark_restrict_from(watermark, tree, window.start) : tree;
}

/* Without a watermark: whether the query may give other rows than it last did. */
static bool
may_have_changed(const CompiledModel *compiled, const Tracking *tracking)
{
	int32 id = compiled->model->version_id;
	const HighWaterMark *mark = high_water_mark_read(id);

	if (compiled->model->options.pre_hook != NULL || max_delete_is_lifted(compiled->model) ||
		capture_find(compiled->model, tracking->tracked, 0)->sources != NIL)
		return true;
	return tracking->tracked == NIL || tracking->untracked != NIL || mark == NULL ||
		   mark->adopted || tracking->change->reads_again ||
		   batch_state_summarize(id)->ranges[BATCH_BUILT]->count == 0;
}

static Reason
reason_for(const CompiledModel *compiled, const RunSpec *spec)
{
	if (spec->recomputes_range)
		return REASON_BACKFILL;
	if (spec->full_refresh)
		return REASON_FULL_REFRESH;
	if (high_water_mark_read(compiled->model->version_id) == NULL)
		return REASON_NEVER_BUILT;
	if (!compiled->macro_values->is_incremental)
		return REASON_EMPTIED;
	if (batch_state_read_invalidations(compiled->model->version_id)->count > 0)
		return REASON_INVALIDATED;
	return new_rows_start(compiled, new_rows_mark(compiled)) != NULL ? REASON_PAST_MARK
																	 : REASON_NEW_ROWS;
}

static void
count_only(const Rows *keys, void *arg)
{
}

int64
late_keys_count(const CompiledModel *compiled)
{
	LateKeys late_keys =
		late_keys_find(compiled, new_rows_start(compiled, new_rows_mark(compiled)));
	int64 count = late_keys.changed != NULL
					  ? keys_split_into_sets(late_keys.changed, count_only, NULL) +
							keys_split_into_sets(late_keys.admitted, count_only, NULL)
					  : 0;

	late_keys_free(&late_keys);
	return count;
}

static void
cut_one_unit(const StaleSet *stale, RunPlan *plan)
{
	Reason reason = reason_for(stale->compiled, stale->spec);

	if (stale->compiled->history->watermark != NULL ||
		may_have_changed(stale->compiled, stale->tracking) || reason != REASON_NEW_ROWS)
		plan_add(plan,
				 (Unit){.kind = UNIT_NEW_ROWS, .reason = reason, .range = RANGE_ALL, .batches = 1});
}

/* A history stores nothing as stale: its unit consumes the changes, as it writes their rows. */
const PlanRoutine watermark_plan_routine = {.cut = cut_one_unit};
