/*
 * watermark.c
 *	  The one unit of a history's run: read the new rows, write them, and move the high-water mark.
 *
 * All of that commits together with consuming the change log.  The log is consumed before any read,
 * so a change that commits later is either read now or left in the log for the next run.
 */
#include "postgres.h"

#include "capture/xact_buffer.h"

#include "catalog/state/group_state.h"
#include "catalog/state/watermark.h"
#include "relation/distribute.h"
#include "relation/target.h"
#include "run/hooks.h"
#include "run/unit/unit.h"
#include "run/unit/watermark.h"
#include "util/strings.h"
#include "write/method/tombstones.h"

static CompiledModel *
make_compiled(const RunState *run, bool goes_on)
{
	MacroValues *macro_values = palloc(sizeof(MacroValues));

	*macro_values = (MacroValues){.run_started_at = run->macro_values.run_started_at,
								  .vars = run->macro_values.vars};
	if (goes_on)
		new_rows_bind(run->model, macro_values);
	return model_compile(run->model, macro_values);
}

/* The keys of the whole result, if hard_deletes needs them and the new rows lack them. */
static Rows *
read_present_keys(const RunState *run, const CompiledModel *compiled)
{
	if (compiled->history->partial)
		compiled = make_compiled(run, false);
	return sql_collect_tree(history_select_columns(compiled, compiled->history->key), NULL);
}

static bool
is_backfill(const HistoryUnit *unit)
{
	return !unit->run->spec->moves_watermark;
}

static bool
source_has_old_rows(const HistoryUnit *unit)
{
	const CompiledModel *compiled = unit->unfiltered;

	return unit->start != NULL && sql_scan_tree(history_select_any_row(watermark_restrict_range(
													compiled->history->watermark,
													compiled->query->tree, NULL, unit->start)),
												NULL, NULL, NULL) > 0;
}

static bool
updates_may_be_unseen(const HistoryUnit *unit)
{
	return unit->late_keys.driver_has_gap || unit->late_keys.driver_is_untracked ||
		   unit->state.held != NULL || is_backfill(unit);
}

static SourceUpdates
describe_updates(const HistoryUnit *unit)
{
	const LateKeys *late_keys = &unit->late_keys;
	SourceUpdates updates = {late_keys->saw_update, late_keys->updated,
							 late_keys->updates_with_inserts};

	if (!history_sources(unit->compiled)->follows_updates || unit->table_rows == 0)
		return (SourceUpdates){0};
	updates.may_be_unseen = updates_may_be_unseen(unit);
	updates.source_has_old_rows = updates.may_be_unseen && source_has_old_rows(unit);
	return updates;
}

/* With no watermark, no delete is recorded. */
static bool
deletes_are_unseen(const HistoryUnit *unit)
{
	const LateKeys *late_keys = &unit->late_keys;

	return unit->compiled->history->watermark == NULL || late_keys->driver_is_untracked ||
		   (late_keys->joined_is_untracked &&
			history_sources(unit->compiled)->group_columns != NIL);
}

Groups *
watermark_unit_groups(const HistoryUnit *unit)
{
	return history_sources(unit->compiled)->group_sources != NIL
			   ? groups_create(unit->unfiltered, deletes_are_unseen(unit))
			   : NULL;
}

/* The user's own filter says what the stored rows of a key or a partition give way to. */
static bool
needs_review(const HistoryUnit *unit, const CompiledModel *compiled, const Groups *groups)
{
	return history_sources(compiled)->keeps_purged && unit->table_rows > 0 &&
		   !unit->run->spec->full_refresh && (groups != NULL || !compiled->history->own_filter);
}

static RowCounts
review_and_write(HistoryUnit *unit, const CompiledModel *compiled, const NewRows *new_rows,
				 PurgeCheck *check, WriteContext context)
{
	RunState *run = unit->run;
	Rows *reviewed = NULL;
	Rows *keys = NULL;
	RowCounts counts;

	context.updates = describe_updates(unit);
	if (check != NULL && run->model->strategy->replaces_partitions)
	{
		context.review = purge_review_partition;
		context.review_arg = check;
	}
	else if (check != NULL && (reviewed = purge_review_keys(check, new_rows->rows)) != NULL)
		context.rows = reviewed;

	if (new_rows == unit->new_rows && !run->spec->full_refresh && !is_backfill(unit) &&
		run->model->options.hard_deletes != HARD_DELETES_IGNORE)
	{
		keys = new_rows->whole ? NULL : read_present_keys(run, compiled);
		context.present = keys != NULL ? keys : new_rows->rows;
	}
	counts = unit_write(run, NULL, compiled, &context);
	if (keys != NULL)
		rows_free(keys);
	if (reviewed != NULL)
		rows_free(reviewed);
	return counts;
}

void
watermark_unit_write(HistoryUnit *unit, const CompiledModel *compiled, const NewRows *new_rows,
					 Groups *groups)
{
	const RunSpec *spec = unit->run->spec;
	PurgeCheck check = {.compiled = compiled,
						.held = unit->held,
						.groups = groups,
						.mark = unit->mark,
						.start = unit->start,
						.purged_to = held_state_value(compiled, unit->state.purged_to),
						.is_untracked = deletes_are_unseen(unit),
						.may_be_updated = updates_may_be_unseen(unit),
						.may_replace = max_delete_is_lifted(compiled->model)};
	WriteContext context = {.rows = new_rows->rows,
							.limit = {unit->table_rows},
							.stage = new_rows->stage,
							.full_refresh = spec->full_refresh,
							.whole = new_rows->whole,
							.has_late = new_rows->has_late,
							.keeps_rows = !spec->may_remove_rows,
							.as_of = spec->as_of};
	bool is_reviewed = needs_review(unit, compiled, groups);
	RowCounts counts;

	if (groups != NULL)
		groups_compare(groups, new_rows->rows);
	if (groups != NULL && new_rows == unit->new_rows && !is_backfill(unit) && !new_rows->whole)
	{
		foreach_row (row, new_rows->rows)
			groups_find(groups, row)->is_named = true;
	}
	if (compiled->history->watermark == NULL && groups == NULL && is_reviewed)
		purge_find_oldest(&check, new_rows->rows);
	if (new_rows->stage == NULL)
		counts = review_and_write(unit, compiled, new_rows, is_reviewed ? &check : NULL, context);
	else
		counts = unit_write(unit->run, NULL, compiled, &context);
	if (groups != NULL)
	{
		groups_record(groups);
		groups_free(groups);
	}
	row_counts_add(&unit->counts, counts);
	unit->table_rows = Max(0, unit->table_rows + counts.inserted - counts.deleted);
}

static void
raise_purged_to(HistoryUnit *unit, Datum value)
{
	const Watermark *watermark = unit->compiled->history->watermark;
	const Const *purged_to = held_state_value(unit->compiled, unit->state.purged_to);

	if (purged_to == NULL || watermark_compare(watermark, value, purged_to->constvalue) > 0)
		unit->state.purged_to = watermark_to_text(watermark_constant(watermark->type, value));
}

/* A sorter of watermarks is in order, with NULL last. */
static void
record_deleted_watermarks(HistoryUnit *unit, Sorter *sorter)
{
	TupleTableSlot *value;

	while ((value = sorter_next(sorter)) != NULL && !value->tts_isnull[0])
		continue;
	if (!TupIsNull(sorter->previous))
		raise_purged_to(unit, sorter->previous->tts_values[0]);
}

/* Record which stored rows may have lost source rows. */
static void
record_deletes(HistoryUnit *unit, const LateKeys *late_keys)
{
	const HistorySources *sources = history_sources(unit->compiled);
	bool has_deletes = late_keys->deleted != NULL && late_keys->deleted->count > 0;

	if (!sources->keeps_purged || unit->mark == NULL)
		return;
	if (sources->group_columns != NIL)
	{
		if (has_deletes)
			groups_note_deletes(unit->compiled, late_keys->deleted);
		if (late_keys->has_gap)
			group_state_note_gap(unit->compiled->model->version_id);
	}
	else if (late_keys->driver_has_gap ||
			 (has_deletes && !new_rows_leads_to_watermarks(unit->compiled)))
		raise_purged_to(unit, unit->mark->constvalue);
	else if (has_deletes)
		record_deleted_watermarks(unit, late_keys->deleted);
}

/*
 * A delete that committed after the log was consumed shows in what this run reads, so it counts
 * too.
 */
static void
record_later_deletes(HistoryUnit *unit)
{
	LateKeys later = late_keys_find(unit->compiled, NULL);

	record_deletes(unit, &later);
	late_keys_free(&later);
}

/* The change records of a distributed model could lead nowhere, so it has none. */
static bool
reads_everything(const HistoryUnit *unit)
{
	const Model *model = unit->compiled->model;

	return distribution_wanted(model) && !is_backfill(unit) &&
		   (unit->late_keys.has_gap ||
			(unit->late_keys.is_untracked && model->options.grace == NULL));
}

static void
read_and_write(void *arg)
{
	HistoryUnit *unit = arg;
	const CompiledModel *compiled = unit->compiled;
	bool finds_late = unit->start != NULL && compiled->macro_values->is_incremental &&
					  unit->unfiltered != NULL && !distribution_wanted(compiled->model);

	/* A snapshot has to get the changes of a key in their order. */
	bool late_first = compiled->model->strategy->keeps_versions;

	if (history_sources(compiled)->keeps_purged && unit->mark != NULL && !is_backfill(unit))
		record_later_deletes(unit);
	if (finds_late && late_first)
		watermark_unit_late_rows(unit);
	unit->new_rows =
		new_rows_read(compiled, unit->run->spec,
					  watermark_unit_reads_changed_rows(unit) ? unit->late_keys.changed : NULL,
					  reads_everything(unit));
	watermark_unit_write(unit, compiled, unit->new_rows, watermark_unit_groups(unit));
	rows_free(unit->new_rows->rows);
	if (finds_late && !late_first)
		watermark_unit_late_rows(unit);
}

static void
write_mark(const CompiledModel *compiled, const NewRows *new_rows)
{
	HighWaterMark mark = {.has_rows = !target_is_empty(compiled->model)};

	if (new_rows->mark != NULL)
	{
		mark.value = watermark_to_text(new_rows->mark);
		mark.column = compiled->history->watermark->name;
		mark.type = new_rows->mark->consttype;
	}
	high_water_mark_write(compiled->model->version_id, &mark);
}

/* What was known of another watermark says only that any stored row may have lost source rows. */
static void
read_state(HistoryUnit *unit, bool starts_again)
{
	const CompiledModel *compiled = unit->compiled;
	const Watermark *watermark = compiled->history->watermark;
	const char *column = watermark != NULL ? watermark->name : NULL;

	if (starts_again)
	{
		history_state_remove(compiled->model->version_id);
		unit->state = (HistoryState){.complete_at = GetCurrentTimestamp(), .column = column};
		return;
	}
	unit->state = history_state_read(compiled->model->version_id);
	unit->mark = new_rows_stored_mark(compiled);
	unit->start = watermark_less_grace(compiled->model, unit->mark);
	if (column != NULL && (unit->state.column == NULL || strcmp(unit->state.column, column) != 0))
	{
		unit->state = (HistoryState){.complete_at = unit->state.complete_at, .column = column};
		unit->late_keys.driver_is_untracked = true;
	}
}

static bool
covers(const CompiledModel *compiled, ReadWindow window, const HistoryState *state)
{
	const Watermark *watermark = compiled->history->watermark;
	const Const *from = held_state_value(compiled, state->held_from);
	const Const *to = held_state_value(compiled, state->held_to);

	return (window.start == NULL ||
			(from != NULL &&
			 watermark_compare(watermark, window.start->constvalue, from->constvalue) <= 0)) &&
		   (window.end == NULL || (to != NULL && watermark_compare(watermark, to->constvalue,
																   window.end->constvalue) < 0));
}

/* Returns a phrase, if rows are held back. */
static char *
write_state(HistoryUnit *unit)
{
	const CompiledModel *compiled = unit->compiled;
	HistoryState *state = &unit->state;
	char *phrase = NULL;

	if (unit->new_rows->whole && !unit->held->any)
	{
		state->dismissed_to = NULL;
		if (state->complete_at == 0 ||
			state->complete_at < built_definition_read(compiled->model)->outdated_at)
			state->complete_at = GetCurrentTimestamp();
	}

	/* A backfill says nothing about the rows that are held outside its range. */
	if (!is_backfill(unit) || state->held == NULL ||
		covers(compiled, new_rows_window(compiled, unit->run->spec), state))
		phrase = held_record(unit->held, state);
	else if (unit->held->any)
	{
		held_add_range(unit->held, held_state_value(compiled, state->held_from),
					   held_state_value(compiled, state->held_to), unit->held->reason);
		phrase = held_record(unit->held, state);
	}
	history_state_write(compiled->model->version_id, state);
	return phrase;
}

/* A backfill leaves the changes to the next run, but must know of the deletes among them. */
static void
consume_changes(HistoryUnit *unit)
{
	bool is_untracked = unit->late_keys.driver_is_untracked;

	if (is_backfill(unit))
		unit->late_keys = late_keys_find(unit->compiled, NULL);
	else
	{
		xact_buffer_flush(unit->run->model->version_id);
		unit->late_keys = late_keys_find(unit->compiled, unit->start);
		capture_consume(unit->run->model, unit->late_keys.captured);
	}
	unit->late_keys.driver_is_untracked |= is_untracked;
	record_deletes(unit, &unit->late_keys);
}

static WatermarkUnitResult
do_unit(RunState *run)
{
	const Model *model = run->model;
	TimestampTz started = GetCurrentTimestamp();
	HistoryUnit unit = {run};
	bool invalidated =
		!is_backfill(&unit) && batch_state_take_invalidations(model->version_id)->count > 0;
	const HighWaterMark *mark = high_water_mark_read(model->version_id);
	bool was_empty = target_is_empty(model);
	int64 table_rows = was_empty ? 0 : Max(1, batch_state_row_count(model->version_id, RANGE_ALL));
	bool starts_again = run->spec->full_refresh || (was_empty && (mark == NULL || mark->has_rows));
	WatermarkUnitResult result;
	List *remarks;
	char *held;

	unit.compiled =
		make_compiled(run, !is_backfill(&unit) && !invalidated && !run->spec->full_refresh);
	unit.unfiltered = history_sources(unit.compiled)->unfiltered;
	unit.held = held_create(unit.compiled);
	unit.table_rows = table_rows;
	read_state(&unit, starts_again);
	consume_changes(&unit);
	if (unit.compiled->history->delete_when != NULL && unit.compiled->history->order != NULL)
		tombstones_follow_key(unit.compiled);

	/* A group and the source rows that are recorded for it must be read at one snapshot. */
	if (history_sources(unit.compiled)->keeps_purged)
		sql_at_one_snapshot(read_and_write, &unit);
	else
		read_and_write(&unit);
	late_keys_free(&unit.late_keys);

	if (unit.new_rows->whole && !was_empty && unit.compiled->history->watermark != NULL)
		unit.table_rows = target_count_all(model);
	if (unit.late_keys.driver_is_untracked && unit.compiled->history->watermark != NULL &&
		unit.new_rows->mark != NULL && history_sources(unit.compiled)->keeps_purged)
		raise_purged_to(&unit, unit.new_rows->mark->constvalue);
	held = write_state(&unit);
	remarks = held != NULL ? lappend(unit.new_rows->remarks, held) : unit.new_rows->remarks;
	result = (WatermarkUnitResult){unit.counts, row_counts_total(unit.counts) == 0 &&
													unit.compiled->macro_values->is_incremental};
	if (is_backfill(&unit))
		batch_state_adjust_row_count(model->version_id, unit.table_rows - table_rows);
	else
	{
		write_mark(unit.compiled, unit.new_rows);
		unit_record(run, unit.compiled,
					(BatchState){.range = RANGE_ALL,
								 .batches = 1,
								 .row_count = unit.table_rows,
								 .duration = GetCurrentTimestamp() - started});
	}

	/* Rows put into an emptied table would hide that it has to start again. */
	if (is_backfill(&unit) && was_empty)
		high_water_mark_remove(model->version_id);
	else if (was_empty && mark != NULL && !unit.compiled->macro_values->is_incremental)
		remarks = lcons("started again, since its table was empty", remarks);
	if (remarks != NIL)
		result.message = MemoryContextStrdup(run->context, text_join(remarks, "; "));
	return result;
}

static int64
estimate_rows(const RunState *run)
{
	const Query *query =
		new_rows_restrict(model_compile(run->model, &run->macro_values), run->spec);

	return sql_tree_rows(query);
}

WatermarkUnitResult
watermark_unit_run(RunState *run)
{
	WatermarkUnitResult result;

	if (run->model->options.pre_hook != NULL)
		hooks_run_pre(run, estimate_rows(run));
	result = do_unit(run);
	if (hooks_are_due(run) && !result.idle)
		hooks_begin(run, 0);
	return result;
}
