/*
 * watermark.c
 *	  The one unit of a history's run: its rows, its mark and its claim commit together.
 *
 * The claim comes before any read, so that what commits after it is read now or is recorded for the
 * next run.
 */
#include "postgres.h"

#include "catalog/options/options.h"
#include "catalog/state/group_state.h"
#include "catalog/state/watermark.h"
#include "relation/distribute.h"
#include "relation/target.h"
#include "run/datatest/new_rows.h"
#include "run/hooks.h"
#include "run/unit/watermark.h"
#include "slice/keys.h"
#include "util/strings.h"
#include "write/method/tombstones.h"

static Recipe *
make_recipe(const Run *run, bool goes_on)
{
	Bindings *bindings = palloc(sizeof(Bindings));

	*bindings =
		(Bindings){.run_started_at = run->bindings.run_started_at, .vars = run->bindings.vars};
	if (goes_on)
		increment_bind(run->model, bindings);
	return recipe_make(run->model, bindings);
}

/* The keys of the whole result, if hard_deletes needs them and the increment lacks them. */
static Rows *
read_present_keys(const Run *run, const Recipe *recipe)
{
	if (recipe->history->partial)
		recipe = make_recipe(run, false);
	return sql_collect_tree(history_select_columns(recipe, recipe->history->key), NULL);
}

static bool
is_backfill(const HistoryUnit *unit)
{
	return unit->run->goal.command == COMMAND_BACKFILL;
}

static bool
source_has_old_rows(const HistoryUnit *unit)
{
	const Recipe *recipe = unit->unfiltered;

	return unit->start != NULL &&
		   sql_scan_tree(history_select_any_row(watermark_restrict_range(
							 recipe->history->watermark, recipe->query->tree, NULL, unit->start)),
						 NULL, NULL, NULL) > 0;
}

static bool
updates_may_be_unseen(const HistoryUnit *unit)
{
	return unit->lateness.driver_has_gap || unit->lateness.driver_is_untracked ||
		   unit->state.held != NULL || is_backfill(unit);
}

static SourceUpdates
describe_updates(const HistoryUnit *unit)
{
	const Lateness *lateness = &unit->lateness;
	SourceUpdates updates = {lateness->saw_update, lateness->updated,
							 lateness->updates_with_inserts};

	if (!arrival_sources(unit->recipe)->follows_updates || unit->table_rows == 0)
		return (SourceUpdates){0};
	updates.may_be_unseen = updates_may_be_unseen(unit);
	updates.source_has_old_rows = updates.may_be_unseen && source_has_old_rows(unit);
	return updates;
}

/* With no watermark, no delete is recorded. */
static bool
deletes_are_unseen(const HistoryUnit *unit)
{
	const Lateness *lateness = &unit->lateness;

	return unit->recipe->history->watermark == NULL || lateness->driver_is_untracked ||
		   (lateness->joined_is_untracked && arrival_sources(unit->recipe)->group_columns != NIL);
}

Groups *
advance_groups(const HistoryUnit *unit)
{
	return arrival_sources(unit->recipe)->group_columns != NIL
			   ? groups_create(unit->unfiltered, deletes_are_unseen(unit))
			   : NULL;
}

/* The user's own filter says what the stored rows of a key or a partition give way to. */
static bool
needs_review(const HistoryUnit *unit, const Recipe *recipe, const Groups *groups)
{
	return arrival_sources(recipe)->keeps_purged && unit->table_rows > 0 &&
		   !unit->run->goal.full_refresh && (groups != NULL || !recipe->history->own_filter);
}

static RowCounts
write_rows(HistoryUnit *unit, const Recipe *recipe, const Increment *increment, PurgeCheck *check)
{
	Run *run = unit->run;
	Delivery delivery = {.rows = increment->rows,
						 .whole = increment->whole,
						 .has_late = increment->has_late,
						 .keeps_rows = run->goal.repair,
						 .as_of = run->goal.as_of,
						 .table_rows = unit->table_rows,
						 .updates = describe_updates(unit)};
	Rows *reviewed = NULL;
	Rows *keys = NULL;
	RowCounts counts;

	if (check != NULL && run->model->strategy == STRATEGY_INSERT_OVERWRITE)
	{
		delivery.review = purge_review_partition;
		delivery.review_arg = check;
	}
	else if (check != NULL && (reviewed = purge_review_keys(check, increment->rows)) != NULL)
		delivery.rows = reviewed;

	if (increment == unit->increment && !run->goal.full_refresh && !is_backfill(unit) &&
		!option_is(run->model, "hard_deletes", "ignore"))
	{
		keys = increment->whole ? NULL : read_present_keys(run, recipe);
		delivery.present = keys != NULL ? keys : increment->rows;
	}
	counts = audit_write_history(run, recipe, delivery);
	if (keys != NULL)
		rows_free(keys);
	if (reviewed != NULL)
		rows_free(reviewed);
	return counts;
}

void
advance_write(HistoryUnit *unit, const Recipe *recipe, const Increment *increment, Groups *groups)
{
	const Goal *goal = &unit->run->goal;
	PurgeCheck check = {.recipe = recipe,
						.held = unit->held,
						.groups = groups,
						.mark = unit->mark,
						.start = unit->start,
						.purged_to = held_state_value(recipe, unit->state.purged_to),
						.is_untracked = deletes_are_unseen(unit),
						.may_be_updated = updates_may_be_unseen(unit),
						.may_replace = mirror_may_remove_all(recipe->model)};
	RowCounts counts;

	if (groups != NULL)
		groups_compare(groups, increment->rows);
	if (groups != NULL && increment == unit->increment && !is_backfill(unit) && !increment->whole)
	{
		foreach_row (row, increment->rows)
			groups_find(groups, row)->is_named = true;
	}
	if (increment->stage == NULL)
		counts =
			write_rows(unit, recipe, increment, needs_review(unit, recipe, groups) ? &check : NULL);
	else
		counts = goal->full_refresh ? stage_replace(increment->stage)
									: stage_merge(increment->stage, goal->repair);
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
	const Watermark *watermark = unit->recipe->history->watermark;
	const Const *purged_to = held_state_value(unit->recipe, unit->state.purged_to);

	if (purged_to == NULL || watermark_compare(watermark, value, purged_to->constvalue) > 0)
		unit->state.purged_to = watermark_to_text(watermark_constant(watermark->type, value));
}

/* A pile of watermarks is in order, with NULL last. */
static void
note_deleted_watermarks(HistoryUnit *unit, Sorter *pile)
{
	TupleTableSlot *value;

	while ((value = sorter_next(pile)) != NULL && !value->tts_isnull[0])
		continue;
	if (!TupIsNull(pile->previous))
		raise_purged_to(unit, pile->previous->tts_values[0]);
}

/* Record which stored rows may have lost source rows. */
static void
note_deletes(HistoryUnit *unit, const Lateness *lateness)
{
	const HistorySources *traced = arrival_sources(unit->recipe);
	bool has_deletes = lateness->deleted != NULL && lateness->deleted->count > 0;

	if (!traced->keeps_purged || unit->mark == NULL)
		return;
	if (traced->group_columns != NIL)
	{
		if (has_deletes)
			groups_note_deletes(unit->recipe, lateness->deleted);
		if (lateness->has_gap)
			group_state_note_gap(unit->recipe->model->id);
	}
	else if (lateness->driver_has_gap ||
			 (has_deletes && !increment_leads_to_watermarks(unit->recipe)))
		raise_purged_to(unit, unit->mark->constvalue);
	else if (has_deletes)
		note_deleted_watermarks(unit, lateness->deleted);
}

/* A delete that committed after the claim shows in what this run reads, so it is noted too. */
static void
note_later_deletes(HistoryUnit *unit)
{
	Lateness later = increment_claim(unit->recipe, NULL, true);

	note_deletes(unit, &later);
	increment_free_lateness(&later);
}

/* The change records of a distributed model could lead nowhere, so it has none. */
static bool
reads_everything(const HistoryUnit *unit)
{
	const Model *model = unit->recipe->model;

	return distribution_wanted(model) && !is_backfill(unit) &&
		   (unit->lateness.has_gap ||
			(unit->lateness.is_untracked && option_value(model, "grace") == NULL));
}

static void
read_and_write(void *arg)
{
	HistoryUnit *unit = arg;
	const Recipe *recipe = unit->recipe;
	bool finds_late = unit->start != NULL && recipe->bindings->is_incremental &&
					  unit->unfiltered != NULL && !distribution_wanted(recipe->model);

	/* A snapshot has to get the changes of a key in their order. */
	bool late_first = recipe->model->strategy == STRATEGY_SNAPSHOT;

	if (arrival_sources(recipe)->keeps_purged && unit->mark != NULL && !is_backfill(unit))
		note_later_deletes(unit);
	if (finds_late && late_first)
		advance_late_rows(unit);
	unit->increment = increment_read(
		recipe, &unit->run->goal, advance_reads_changed_rows(unit) ? unit->lateness.changed : NULL,
		reads_everything(unit));
	advance_write(unit, recipe, unit->increment, advance_groups(unit));
	rows_free(unit->increment->rows);
	if (finds_late && !late_first)
		advance_late_rows(unit);
}

static void
write_mark(const Recipe *recipe, const Increment *increment)
{
	Mark mark = {.has_rows = !target_is_empty(recipe->model)};

	if (increment->mark != NULL)
	{
		mark.value = watermark_to_text(increment->mark);
		mark.column = recipe->history->watermark->name;
		mark.type = increment->mark->consttype;
	}
	mark_write(recipe->model->id, &mark);
}

/* What was known of another watermark says only that any stored row may have lost source rows. */
static void
read_state(HistoryUnit *unit, bool starts_again)
{
	const Recipe *recipe = unit->recipe;
	const Watermark *watermark = recipe->history->watermark;
	const char *column = watermark != NULL ? watermark->name : NULL;

	if (starts_again)
	{
		history_state_remove(recipe->model->id);
		unit->state = (HistoryState){.complete_at = GetCurrentTimestamp(), .column = column};
		return;
	}
	unit->state = history_state_read(recipe->model->id);
	unit->mark = increment_stored_mark(recipe);
	unit->start = watermark_less_grace(recipe->model, unit->mark);
	if (column != NULL && (unit->state.column == NULL || strcmp(unit->state.column, column) != 0))
	{
		unit->state = (HistoryState){.complete_at = unit->state.complete_at, .column = column};
		unit->lateness.driver_is_untracked = true;
	}
}

static bool
covers(const Recipe *recipe, ReadWindow window, const HistoryState *state)
{
	const Watermark *watermark = recipe->history->watermark;
	const Const *from = held_state_value(recipe, state->held_from);
	const Const *to = held_state_value(recipe, state->held_to);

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
	const Recipe *recipe = unit->recipe;
	HistoryState *state = &unit->state;
	char *phrase = NULL;

	if (unit->increment->whole && !unit->held->any)
	{
		state->dismissed_to = NULL;
		if (state->complete_at == 0 || state->complete_at < build_read(recipe->model)->outdated_at)
			state->complete_at = GetCurrentTimestamp();
	}

	/* A backfill has no word on the rows that are held outside its range. */
	if (!is_backfill(unit) || state->held == NULL ||
		covers(recipe, increment_window(recipe, &unit->run->goal), state))
		phrase = held_record(unit->held, state);
	else if (unit->held->any)
	{
		held_add_range(unit->held, held_state_value(recipe, state->held_from),
					   held_state_value(recipe, state->held_to), unit->held->reason);
		phrase = held_record(unit->held, state);
	}
	history_state_write(recipe->model->id, state);
	return phrase;
}

/* A backfill leaves the changes to the next run, but must know of the deletes among them. */
static void
claim(HistoryUnit *unit)
{
	bool is_untracked = unit->lateness.driver_is_untracked;

	unit->lateness =
		increment_claim(unit->recipe, is_backfill(unit) ? NULL : unit->start, is_backfill(unit));
	unit->lateness.driver_is_untracked |= is_untracked;
	note_deletes(unit, &unit->lateness);
}

static Advance
do_unit(Run *run)
{
	const Model *model = run->model;
	TimestampTz started = GetCurrentTimestamp();
	HistoryUnit unit = {run};
	bool invalidated =
		!is_backfill(&unit) && ledger_take_invalidations(model->id, false)->count > 0;
	const Mark *mark = mark_read(model->id);
	bool was_empty = target_is_empty(model);
	int64 table_rows = was_empty ? 0 : Max(1, ledger_row_count(model->id, RANGE_ALL));
	bool starts_again = run->goal.full_refresh || (was_empty && (mark == NULL || mark->has_rows));
	Advance advance;
	List *remarks;
	char *held;

	unit.recipe = make_recipe(run, !is_backfill(&unit) && !invalidated && !run->goal.full_refresh);
	unit.unfiltered = arrival_sources(unit.recipe)->unfiltered;
	unit.held = held_create(unit.recipe);
	unit.table_rows = table_rows;
	read_state(&unit, starts_again);
	claim(&unit);
	if (unit.recipe->history->delete_when != NULL && unit.recipe->history->order != NULL)
		tombstones_follow_key(unit.recipe);

	/* A group and the source rows that are recorded for it must be read at one snapshot. */
	if (arrival_sources(unit.recipe)->keeps_purged)
		sql_at_one_snapshot(read_and_write, &unit);
	else
		read_and_write(&unit);
	increment_free_lateness(&unit.lateness);

	if (unit.increment->whole && !was_empty && unit.recipe->history->watermark != NULL)
		unit.table_rows = target_count_all(model);
	if (unit.lateness.driver_is_untracked && unit.recipe->history->watermark != NULL &&
		unit.increment->mark != NULL && arrival_sources(unit.recipe)->keeps_purged)
		raise_purged_to(&unit, unit.increment->mark->constvalue);
	held = write_state(&unit);
	remarks = held != NULL ? lappend(unit.increment->remarks, held) : unit.increment->remarks;
	advance = (Advance){unit.counts, row_counts_total(unit.counts) == 0 &&
										 unit.recipe->bindings->is_incremental};
	if (is_backfill(&unit))
		ledger_adjust_row_count(model->id, unit.table_rows - table_rows);
	else
	{
		write_mark(unit.recipe, unit.increment);
		unit_record(run, unit.recipe,
					(LedgerEntry){.range = RANGE_ALL,
								  .batches = 1,
								  .row_count = unit.table_rows,
								  .duration = GetCurrentTimestamp() - started});
	}

	/* Rows put into an emptied table would hide that it has to start again. */
	if (is_backfill(&unit) && was_empty)
		mark_remove(model->id);
	else if (was_empty && mark != NULL && !unit.recipe->bindings->is_incremental)
		remarks = lcons("started again, since its table was empty", remarks);
	if (remarks != NIL)
		advance.message = MemoryContextStrdup(run->context, text_join(remarks, "; "));
	return advance;
}

static int64
estimate_rows(const Run *run)
{
	const Query *query = increment_restrict(recipe_make(run->model, &run->bindings), &run->goal);

	return sql_tree_rows(query);
}

Advance
advance_history(Run *run)
{
	Advance advance;

	if (option_value(run->model, "pre_hook") != NULL)
		hooks_run_pre(run, estimate_rows(run));
	advance = do_unit(run);
	if (hooks_are_due(run) && !advance.idle)
		hooks_begin(run, 0);
	return advance;
}
