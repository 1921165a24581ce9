/*
 * cold_storage.c
 *	  Which batches go cold, and which a backfill reopens.
 *
 * A batch goes cold once it is old enough, and has been seen whole by some run.  It then stays so
 * whatever becomes of the option, since its rows may be the only copy.
 */
#include "postgres.h"

#include "utils/fmgrprotos.h"

#include "catalog/options/options.h"
#include "catalog/options/parse.h"
#include "catalog/state/batch_state.h"
#include "catalog/state/cold.h"
#include "catalog/state/freshness.h"
#include "plan/cold_storage.h"
#include "plan/purged_batches.h"
#include "util/json.h"
#include "write/method/replace.h"

static bool
applies_to(const Recipe *recipe)
{
	return recipe->calendar != NULL && recipe->model->standing == STANDING_LIVE;
}

static TimePoint
edge_at(const Recipe *recipe, TimestampTz instant)
{
	Moment moment = moment_of_instant(instant, option_text(recipe->model, "timezone"));

	return calendar_floor(recipe->calendar, moment_to_point(moment, recipe->calendar));
}

/* An as_of ahead of the clock ages nothing. */
static TimePoint
edge_as_of(const Recipe *recipe, TimestampTz as_of)
{
	const JsonbValue *option = option_value(recipe->model, "cold_storage");
	TimestampTz present = Min(as_of, GetCurrentTimestamp());
	Interval after;

	if (option == NULL || !applies_to(recipe))
		return AXIS_START;
	after = value_interval(json_get(option, "after"));
	return edge_at(recipe, DatumGetTimestampTz(DirectFunctionCall2(timestamptz_mi_interval,
																   TimestampTzGetDatum(present),
																   IntervalPGetDatum(&after))));
}

TimePoint
cooling_edge(const Recipe *recipe, const Goal *goal)
{
	return edge_as_of(recipe, goal->as_of.instant);
}

TimePoint
cooling_edge_of_run(const Recipe *recipe)
{
	return recipe->bindings != NULL ? edge_as_of(recipe, recipe->bindings->run_started_at)
									: AXIS_START;
}

bool
cooling_has_same_batches(const Build *built, const Recipe *recipe)
{
	ListCell *cell;

	if (built == NULL || built->model.strategy != STRATEGY_MICROBATCH || recipe->calendar == NULL ||
		built->wall_clock != (recipe->calendar->zone == NULL))
		return false;
	foreach (cell, options_of_aspects(ASPECT_BATCHES))
	{
		if (!option_is(recipe->model, lfirst(cell), option_text(&built->model, lfirst(cell))))
			return false;
	}
	return true;
}

/* The batches that are not over by the horizon, and were not built after they were. */
static RangeSet *
find_unseen(const Recipe *recipe, TimestampTz horizon)
{
	RangeSet *unsettled = rangeset_of((TimeRange){edge_at(recipe, horizon), DT_NOEND});
	RangeSet *unseen = rangeset_create();

	rangeset_remove_all(unsettled,
						ledger_settled(recipe->model->id, recipe->calendar, (Interval){0}));
	for (int i = 0; i < unsettled->count; i++)
		rangeset_add(unseen, calendar_widen(recipe->calendar, unsettled->ranges[i]));
	return unseen;
}

/*
 * The batches that still hold their rows as a run once built them, though they are stale or have
 * failed since.  By now their sources may be purged, so they cannot wait to be built again.
 */
static RangeSet *
find_outdated(const Recipe *recipe, TimestampTz horizon)
{
	TimePoint last_good = edge_at(recipe, horizon);
	RangeSet *outdated = rangeset_create();
	ListCell *cell;

	foreach (cell, ledger_lines(recipe->model->id))
	{
		const LedgerLine *line = lfirst(cell);

		if (line->row_count > 0 && (line->status != LEDGER_FAILED || line->range.end <= last_good))
			rangeset_add(outdated, line->range);
	}
	rangeset_remove_all(outdated, cold_read(recipe->model->id, COLD_REOPENED));
	return outdated;
}

static RangeSet *
find_due(const Recipe *recipe, TimePoint edge, bool whole)
{
	const Model *model = recipe->model;
	RangeSet *due = rangeset_of((TimeRange){recipe->first, edge});
	const LedgerSummary *ledger;

	rangeset_remove_all(due, recipe->cold);
	if (due->count == 0 || !cooling_has_same_batches(build_read(model), recipe))
		return rangeset_create();

	/* The sources of a model that has no row yet may not be loaded. */
	ledger = ledger_summarize(model->id);
	if (ledger->row_count == 0 && recipe->cold->count == 0)
		return rangeset_create();
	due = rangeset_copy(ledger->ranges[LEDGER_BUILT]);
	if (!whole)
	{
		TimestampTz horizon = freshness_read(model).refreshed_at;

		rangeset_add_all(due, find_outdated(recipe, horizon));
		rangeset_remove_all(due, find_unseen(recipe, horizon));
	}
	rangeset_remove_all(due, recipe->cold);
	return rangeset_within(due, (TimeRange){recipe->first, edge});
}

RangeSet *
cooling_due(const Recipe *recipe)
{
	return find_due(recipe, cooling_edge_of_run(recipe), false);
}

static void
close_batches(const Recipe *recipe, const RangeSet *ranges)
{
	/* This only cuts the ledger's entries at the edges. */
	for (int i = 0; i < ranges->count; i++)
		ledger_mark(recipe->model->id, recipe->calendar, ranges->ranges[i], LEDGER_BUILT);
	cold_add(recipe->model->id, COLD_CLOSED, ranges);
	rangeset_add_all(recipe->cold, ranges);
}

/* Close the batches that a backfill has rebuilt and, with all, those that it has not. */
static void
close_reopened(const Recipe *recipe, bool all)
{
	int32 id = recipe->model->id;
	RangeSet *reopened = cold_read(id, COLD_REOPENED);
	RangeSet *undone;
	RangeSet *done;

	if (reopened->count == 0)
		return;
	undone = rangeset_copy(reopened);
	done = rangeset_copy(reopened);
	rangeset_remove_all(undone, ledger_summarize(id)->ranges[LEDGER_BUILT]);
	rangeset_remove_all(done, undone);

	cold_remove(id, COLD_MISSED, done);
	cold_remove(id, COLD_REOPENED, all ? reopened : done);
	cold_add(id, COLD_CLOSED, all ? reopened : done);
	rangeset_add_all(recipe->cold, all ? reopened : done);
}

/* Of some cold batches that are to be recomputed, those that would lose rows, and so stay cold. */
static RangeSet *
find_purged(const Recipe *recipe, const RangeSet *asked, bool warn)
{
	RangeSet *purged = asked->count == 0 || mirror_may_remove_all(recipe->model)
						   ? rangeset_create()
						   : purge_find(recipe, asked);

	if (purged->count > 0 && warn)
		ereport(WARNING,
				(errmsg("model \"%s\" keeps the cold batches whose sources have lost rows",
						recipe->model->name),
				 errdetail("They lie between %s and %s.",
						   point_to_text(purged->ranges[0].start, recipe->calendar),
						   point_to_text(purged->ranges[purged->count - 1].end, recipe->calendar)),
				 errhint("To recompute them from what is left, backfill with max_delete => 1.")));
	return purged;
}

/* A source may have been purged since the backfill that a retry goes on with. */
static void
close_purged(const Recipe *recipe)
{
	int32 id = recipe->model->id;
	const RangeSet *purged = find_purged(recipe, cold_read(id, COLD_REOPENED), true);

	cold_remove(id, COLD_REOPENED, purged);
	cold_add(id, COLD_CLOSED, purged);
	rangeset_add_all(recipe->cold, purged);
}

/* A backfill may recompute cold batches.  That permission ends with it and its retries. */
void
cooling_begin_run(const Recipe *recipe, const Goal *goal)
{
	if (!applies_to(recipe))
		return;
	close_reopened(recipe, goal->command != COMMAND_RETRY);
	if (goal->command == COMMAND_RETRY)
		close_purged(recipe);
	close_batches(recipe, find_due(recipe, cooling_edge(recipe, goal), false));
}

void
cooling_end_run(const Recipe *recipe, const Goal *goal, bool whole)
{
	if (!applies_to(recipe))
		return;
	close_reopened(recipe, false);
	close_batches(recipe, find_due(recipe, cooling_edge(recipe, goal), whole));
	purge_count_sources(recipe);
}

/* Batches that are too young for the option as it is now, if it is there at all, stay open. */
static void
store_reopening(const Recipe *recipe, const Goal *goal, const RangeSet *opened)
{
	const Model *next = model_by_identity(recipe->model->identity, STANDING_NEXT);
	TimePoint edge = cooling_edge(recipe, goal);
	int32 id = recipe->model->id;

	cold_remove(id, COLD_CLOSED, opened);
	cold_add(id, COLD_REOPENED, rangeset_within(opened, (TimeRange){AXIS_START, edge}));
	cold_remove(id, COLD_MISSED, rangeset_within(opened, (TimeRange){edge, DT_NOEND}));

	/* A half-built version has a copy of the old rows. */
	if (next != NULL)
	{
		cold_remove(next->id, COLD_CLOSED, opened);
		cold_remove(next->id, COLD_MISSED, opened);
	}
}

/* An open start would reach back over all that is purged, and a repair may remove no history. */
static bool
reopens(const Goal *goal)
{
	return goal->command == COMMAND_BACKFILL && goal->typed_start[0] != '\0' && !goal->repair;
}

void
cooling_before_plan(const Recipe *recipe, const Goal *goal, bool peek)
{
	RangeSet *opened;

	if (!applies_to(recipe))
		return;
	if (peek)
	{
		rangeset_add_all(recipe->cold, cold_read(recipe->model->id, COLD_REOPENED));
		rangeset_add_all(recipe->cold, find_due(recipe, cooling_edge(recipe, goal), false));
	}
	if (!reopens(goal) || recipe->cold->count == 0)
		return;
	opened = rangeset_within(recipe->cold,
							 calendar_widen(recipe->calendar, goal_range(goal, recipe->calendar)));
	rangeset_remove_all(opened, find_purged(recipe, opened, !peek));
	rangeset_remove_all(recipe->cold, opened);
	if (!peek)
		store_reopening(recipe, goal, opened);
}
