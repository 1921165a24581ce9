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
#include "write/max_delete.h"

static bool
applies_to(const CompiledModel *compiled)
{
	return compiled->calendar != NULL && compiled->model->version_state == VERSION_LIVE;
}

static TimePoint
edge_at(const CompiledModel *compiled, TimestampTz instant)
{
	ZonedTime moment = zoned_time_of_instant(instant, compiled->model->options.timezone);

	return calendar_floor(compiled->calendar, zoned_time_to_point(moment, compiled->calendar));
}

/* An as_of ahead of the clock ages nothing. */
static TimePoint
edge_as_of(const CompiledModel *compiled, TimestampTz as_of)
{
	const JsonbValue *option = compiled->model->options.cold_storage;
	TimestampTz present = Min(as_of, GetCurrentTimestamp());
	Interval after;

	if (option == NULL || !applies_to(compiled))
		return AXIS_START;
	after = value_interval(json_get(option, "after"));
	return edge_at(compiled, DatumGetTimestampTz(DirectFunctionCall2(timestamptz_mi_interval,
																	 TimestampTzGetDatum(present),
																	 IntervalPGetDatum(&after))));
}

TimePoint
cold_storage_edge(const CompiledModel *compiled, const RunSpec *spec)
{
	return edge_as_of(compiled, spec->as_of.instant);
}

TimePoint
cold_storage_edge_of_run(const CompiledModel *compiled)
{
	return compiled->macro_values != NULL
			   ? edge_as_of(compiled, compiled->macro_values->run_started_at)
			   : AXIS_START;
}

bool
cold_storage_has_same_batches(const BuiltDefinition *built, const CompiledModel *compiled)
{
	ListCell *cell;

	if (built == NULL || built->model.strategy->planner != PLANNER_BATCHES ||
		compiled->calendar == NULL || built->wall_clock != (compiled->calendar->zone == NULL))
		return false;
	foreach (cell, options_of_aspects(ASPECT_BATCHES))
	{
		if (strcmp(json_scalar(options_lookup(compiled->model, lfirst(cell))),
				   json_scalar(options_lookup(&built->model, lfirst(cell)))) != 0)
			return false;
	}
	return true;
}

/* The batches that are not over by the horizon, and were not built after they were. */
static RangeSet *
find_unseen(const CompiledModel *compiled, TimestampTz horizon)
{
	RangeSet *unsettled = rangeset_of((TimeRange){edge_at(compiled, horizon), DT_NOEND});
	RangeSet *unseen = rangeset_create();

	rangeset_remove_all(unsettled, batch_state_settled(compiled->model->version_id,
													   compiled->calendar, (Interval){0}));
	for (int i = 0; i < unsettled->count; i++)
		rangeset_add(unseen, calendar_widen(compiled->calendar, unsettled->ranges[i]));
	return unseen;
}

/*
 * The batches that still hold their rows as a run once built them, though they are stale or have
 * failed since.  By now their sources may be purged, so they cannot wait to be built again.
 */
static RangeSet *
find_outdated(const CompiledModel *compiled, TimestampTz horizon)
{
	TimePoint last_good = edge_at(compiled, horizon);
	RangeSet *outdated = rangeset_create();
	ListCell *cell;

	foreach (cell, batch_state_lines(compiled->model->version_id))
	{
		const BatchStateLine *line = lfirst(cell);

		if (line->row_count > 0 && (line->status != BATCH_FAILED || line->range.end <= last_good))
			rangeset_add(outdated, line->range);
	}
	rangeset_remove_all(outdated, cold_read(compiled->model->version_id, COLD_REOPENED));
	return outdated;
}

static RangeSet *
find_due(const CompiledModel *compiled, TimePoint edge, bool whole)
{
	const Model *model = compiled->model;
	RangeSet *due = rangeset_of((TimeRange){compiled->first, edge});
	const BatchSummary *batch_state;

	rangeset_remove_all(due, compiled->cold);
	if (due->count == 0 || !cold_storage_has_same_batches(built_definition_read(model), compiled))
		return rangeset_create();

	/* The sources of a model that has no row yet may not be loaded. */
	batch_state = batch_state_summarize(model->version_id);
	if (batch_state->row_count == 0 && compiled->cold->count == 0)
		return rangeset_create();
	due = rangeset_copy(batch_state->ranges[BATCH_BUILT]);
	if (!whole)
	{
		TimestampTz horizon = freshness_read(model).refreshed_at;

		rangeset_add_all(due, find_outdated(compiled, horizon));
		rangeset_remove_all(due, find_unseen(compiled, horizon));
	}
	rangeset_remove_all(due, compiled->cold);
	return rangeset_within(due, (TimeRange){compiled->first, edge});
}

RangeSet *
cold_storage_due(const CompiledModel *compiled)
{
	return find_due(compiled, cold_storage_edge_of_run(compiled), false);
}

static void
close_batches(const CompiledModel *compiled, const RangeSet *ranges)
{
	/* This only cuts the rows of the batch state at the edges. */
	for (int i = 0; i < ranges->count; i++)
		batch_state_set_status(compiled->model->version_id, compiled->calendar, ranges->ranges[i],
							   BATCH_BUILT);
	cold_add(compiled->model->version_id, COLD_CLOSED, ranges);
	rangeset_add_all(compiled->cold, ranges);
}

/* Close the batches that a backfill has rebuilt and, with all, those that it has not. */
static void
close_reopened(const CompiledModel *compiled, bool all)
{
	int32 id = compiled->model->version_id;
	RangeSet *reopened = cold_read(id, COLD_REOPENED);
	RangeSet *undone;
	RangeSet *done;

	if (reopened->count == 0)
		return;
	undone = rangeset_copy(reopened);
	done = rangeset_copy(reopened);
	rangeset_remove_all(undone, batch_state_summarize(id)->ranges[BATCH_BUILT]);
	rangeset_remove_all(done, undone);

	cold_remove(id, COLD_MISSED, done);
	cold_remove(id, COLD_REOPENED, all ? reopened : done);
	cold_add(id, COLD_CLOSED, all ? reopened : done);
	rangeset_add_all(compiled->cold, all ? reopened : done);
}

/* Of some cold batches that are to be recomputed, those that would lose rows, and so stay cold. */
static RangeSet *
find_purged(const CompiledModel *compiled, const RangeSet *asked)
{
	return asked->count == 0 || max_delete_is_lifted(compiled->model) ? rangeset_create()
																	  : purge_find(compiled, asked);
}

static void
warn_of_purged(const CompiledModel *compiled, const RangeSet *purged)
{
	if (purged->count > 0)
		ereport(
			WARNING,
			(errmsg("model \"%s\" keeps the cold batches whose sources have lost rows",
					compiled->model->name),
			 errdetail("They lie between %s and %s.",
					   point_to_text(purged->ranges[0].start, compiled->calendar),
					   point_to_text(purged->ranges[purged->count - 1].end, compiled->calendar)),
			 errhint("To recompute them from what is left, backfill with max_delete => 1.")));
}

/* A source may have been purged since the backfill that a retry goes on with. */
static void
close_purged(const CompiledModel *compiled)
{
	int32 id = compiled->model->version_id;
	const RangeSet *purged = find_purged(compiled, cold_read(id, COLD_REOPENED));

	warn_of_purged(compiled, purged);
	cold_remove(id, COLD_REOPENED, purged);
	cold_add(id, COLD_CLOSED, purged);
	rangeset_add_all(compiled->cold, purged);
}

/* A backfill may recompute cold batches.  That permission ends with it and its retries. */
void
cold_storage_begin_run(const CompiledModel *compiled, const RunSpec *spec)
{
	if (!applies_to(compiled))
		return;
	close_reopened(compiled, !spec->only_failures);
	if (spec->only_failures)
		close_purged(compiled);
	close_batches(compiled, find_due(compiled, cold_storage_edge(compiled, spec), false));
}

void
cold_storage_preview_run(const CompiledModel *compiled, const RunSpec *spec)
{
	if (!applies_to(compiled))
		return;
	rangeset_add_all(compiled->cold, cold_read(compiled->model->version_id, COLD_REOPENED));
	rangeset_add_all(compiled->cold, find_due(compiled, cold_storage_edge(compiled, spec), false));
}

void
cold_storage_end_run(const CompiledModel *compiled, const RunSpec *spec, bool whole)
{
	if (!applies_to(compiled))
		return;
	close_reopened(compiled, false);
	close_batches(compiled, find_due(compiled, cold_storage_edge(compiled, spec), whole));
	purge_count_sources(compiled);
}

/* Batches that are too young for the option as it is now, if it is there at all, stay open. */
void
cold_storage_store_reopening(const CompiledModel *compiled, const RunSpec *spec,
							 const ColdReopening *reopening)
{
	const RangeSet *opened = reopening->opened;
	const Model *next = model_by_id(compiled->model->model_id, VERSION_NEXT);
	TimePoint edge = cold_storage_edge(compiled, spec);
	int32 id = compiled->model->version_id;

	warn_of_purged(compiled, reopening->purged);
	cold_remove(id, COLD_CLOSED, opened);
	cold_add(id, COLD_REOPENED, rangeset_within(opened, (TimeRange){AXIS_START, edge}));
	cold_remove(id, COLD_MISSED, rangeset_within(opened, (TimeRange){edge, DT_NOEND}));

	/* A half-built version has a copy of the old rows. */
	if (next != NULL)
	{
		cold_remove(next->version_id, COLD_CLOSED, opened);
		cold_remove(next->version_id, COLD_MISSED, opened);
	}
}

/* An open start would reach back over all that is purged, and a repair may remove no history. */
static bool
reopens(const RunSpec *spec)
{
	return spec->recomputes_range && spec->typed_start[0] != '\0' && spec->may_remove_rows;
}

ColdReopening *
cold_storage_find_reopening(const CompiledModel *compiled, const RunSpec *spec)
{
	ColdReopening *reopening;

	if (!applies_to(compiled) || !reopens(spec) || compiled->cold->count == 0)
		return NULL;
	reopening = palloc(sizeof(ColdReopening));
	reopening->opened =
		rangeset_within(compiled->cold, calendar_widen(compiled->calendar,
													   run_spec_range(spec, compiled->calendar)));
	reopening->purged = find_purged(compiled, reopening->opened);
	rangeset_remove_all(reopening->opened, reopening->purged);
	rangeset_remove_all(compiled->cold, reopening->opened);
	return reopening;
}
