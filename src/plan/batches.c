/*
 * batches.c
 *	  Planning for a microbatch model: which batches are stale.
 *
 * The batch state comes to cover the whole axis.  The times before the first event and after as_of
 * are two long stretches, which are built like any other but whose empty batches are not counted.
 */
#include "postgres.h"

#include "catalog/options/parse.h"
#include "plan/batch_keys.h"
#include "plan/batch_scan.h"

typedef struct CutState
{
	const StaleSet *stale;
	const CompiledModel *compiled;
	const Calendar *calendar;
	RunPlan *plan;
	TimeRange counted; /* where empty batches count */
	RangeSet *never_built;
} CutState;

/* From begin on, with the undated rows. */
static TimeRange
domain_of(const CompiledModel *compiled)
{
	return (TimeRange){compiled->first, compiled->query->uses_window ? AXIS_END : DT_NOEND};
}

/* Of a backfill or a full refresh; otherwise empty. */
static TimeRange
asked_range(const StaleSet *stale)
{
	const Calendar *calendar = stale->compiled->calendar;

	if (stale->spec->recomputes_range)
		return calendar_widen(calendar, run_spec_range(stale->spec, calendar));
	return stale->spec->full_refresh ? RANGE_ALL : (TimeRange){0};
}

static TimePoint
end_of_present(const StaleSet *stale)
{
	const Calendar *calendar = stale->compiled->calendar;

	return calendar_ceil(calendar, zoned_time_to_point(stale->spec->as_of, calendar));
}

static RangeSet *
find_never_built(const StaleSet *stale)
{
	RangeSet *never_built = rangeset_of(RANGE_ALL);

	rangeset_remove_all(never_built, stale->stored->known);
	return never_built;
}

static void
add_due(StaleSet *stale, const RangeSet *ranges)
{
	const RangeSet *inside = rangeset_within(ranges, domain_of(stale->compiled));

	for (int i = 0; i < inside->count; i++)
		rangeset_add(stale->due, calendar_widen(stale->compiled->calendar, inside->ranges[i]));
}

/* The user has said how late an untracked change can be. */
static void
add_recent(StaleSet *stale)
{
	const Model *model = stale->compiled->model;
	const Calendar *calendar = stale->compiled->calendar;
	RangeSet *recent = rangeset_of(RANGE_ALL);
	TimeRange lookback = {end_of_present(stale), end_of_present(stale)};

	rangeset_remove_all(recent, batch_state_settled(model->version_id, calendar,
													value_interval(model->options.grace)));
	for (int i = model->options.lookback.value; i >= 0; i--)
		lookback.start = calendar_floor(calendar, lookback.start - 1);
	rangeset_add(recent, lookback);

	/* With no begin, an earlier event extends the model backward. */
	if (stale->compiled->first == AXIS_START)
		rangeset_add(recent, (TimeRange){AXIS_START, stale->stored->first});
	add_due(stale, recent);
}

/*
 * An untracked change may be of any age.  Under max_batches the batches are stored as stale, so
 * that the runs go through all of them before they start again.
 */
static void
add_everything(StaleSet *stale)
{
	const CompiledModel *compiled = stale->compiled;
	RangeSet *warm = rangeset_of(domain_of(compiled));

	rangeset_remove_all(warm, compiled->cold);
	if (compiled->model->options.max_batches.is_given)
	{
		RangeSet *backlog = find_never_built(stale);

		rangeset_add_all(backlog, stale->stored->ranges[BATCH_CHANGED]);
		rangeset_remove_all(backlog, compiled->cold);
		if (rangeset_overlaps(rangeset_within(backlog, domain_of(compiled)), RANGE_DATED))
			return;
		rangeset_add_all(stale->changed, warm);
	}
	add_due(stale, warm);
	if (stale->everything == NULL)
		stale->everything = tracking_why_everything(stale->tracking);
}

static void
find_due(StaleSet *stale)
{
	add_due(stale, rangeset_of(asked_range(stale)));
	if (stale->spec->recomputes_range)
		return;
	add_due(stale, stale->stored->ranges[BATCH_FAILED]);
	if (stale->spec->only_failures)
		return;
	add_due(stale, find_never_built(stale));
	add_due(stale, stale->stored->ranges[BATCH_CHANGED]);
	add_due(stale, stale->stored->ranges[BATCH_INVALIDATED]);
	add_due(stale, stale->changed);
	add_due(stale, stale->invalidated);
	if (stale->tracking->untracked == NIL)
		return;
	if (tracking_is_limited_to_recent(stale->compiled->model))
		add_recent(stale);
	else
		add_everything(stale);
}

/* A look-up of keys may pass through any source, so all must be tracked. */
static void
find_by_keys(StaleSet *stale)
{
	RangeSet *batches;

	if (stale->found->detailed == NIL || stale->everything != NULL ||
		stale->tracking->untracked != NIL || stale->spec->full_refresh || !stale->spec->catches_up)
		return;
	batches = rangeset_within(stale->due, RANGE_DATED);
	rangeset_remove_all(batches, stale->found->changed_whole);
	rangeset_remove_all(batches, stale->invalidated);
	batch_keys_find(stale, batches);
}

/*
 * Whether the batch state may be wrong about the rows before begin: under another event time, or
 * if begin has just passed over batches, built or not, that keys move into and out of.
 */
static bool
doubts_early_rows(const StaleSet *stale)
{
	const DefinitionChange *change = stale->tracking->change;

	if (stale->compiled->model->options.begin == NULL || change->built == NULL ||
		stale->stored->known->count == 0)
		return false;
	return stale->found->everything != NULL ||
		   (compiled_rows_move(stale->compiled) && (change->aspects & ASPECT_BEGIN));
}

static void
find_batches(StaleSet *stale)
{
	const CompiledModel *compiled = stale->compiled;
	TimeRange before_begin = {AXIS_START, compiled->first};

	if (stale->everything != NULL)
		stale->changed = rangeset_of(RANGE_ALL);
	find_due(stale);
	rangeset_remove_all(stale->due, compiled->cold);
	find_by_keys(stale);

	/* What was asked for is stored too, so that the next run finishes it if this one does not. */
	rangeset_add(stale->invalidated, asked_range(stale));

	stale->expired = rangeset_within(stale->stored->known, before_begin);
	rangeset_remove_all(stale->expired, compiled->cold);
	if (doubts_early_rows(stale))
	{
		stale->doubted = rangeset_of(before_begin);
		rangeset_remove_all(stale->doubted, compiled->cold);
	}
}

static TimeRange
counted_range(const StaleSet *stale)
{
	TimePoint first = stale->compiled->first;
	TimeRange counted = {first > AXIS_START ? first : stale->stored->first, end_of_present(stale)};
	TimeRange asked = stale->spec->recomputes_range ? asked_range(stale) : RANGE_ALL;

	if (asked.start > AXIS_START)
		counted.start = Max(first, asked.start);
	if (asked.end < AXIS_END)
		counted.end = asked.end;
	return counted;
}

static Reason
reason_for(const CutState *state, TimeRange range)
{
	const StaleSet *stale = state->stale;
	RangeSet *const *stored = stale->stored->ranges;

	if (stale->spec->recomputes_range)
		return REASON_BACKFILL;
	if (stale->spec->full_refresh)
		return REASON_FULL_REFRESH;
	if (rangeset_overlaps(stored[BATCH_FAILED], range))
		return REASON_FAILED;
	if (rangeset_overlaps(state->never_built, range))
		return REASON_NEVER_BUILT;
	if (stale->everything != NULL)
		return REASON_EVERYTHING;
	if (rangeset_overlaps(stale->changed, range) || rangeset_overlaps(stored[BATCH_CHANGED], range))
		return REASON_CHANGED;
	if (rangeset_overlaps(stale->invalidated, range) ||
		rangeset_overlaps(stored[BATCH_INVALIDATED], range))
		return REASON_INVALIDATED;
	return REASON_RECENT;
}

static void
add_unit(const CutState *state, UnitKind kind, TimeRange range, int64 batches)
{
	if (range.start < range.end)
		plan_add(state->plan,
				 (Unit){.kind = kind,
						.reason = reason_for(state, range),
						.range = range,
						.batches = batches,
						.by_keys = rangeset_contains(state->stale->by_keys, range.start)});
}

static void
add_empty_stretch(const CutState *state, TimeRange range)
{
	TimePoint from = Min(range.end, Max(range.start, state->counted.start));
	TimePoint to = Max(from, Min(range.end, state->counted.end));
	TimeRange counted = {from, to};

	/* A query with a window may make a row for each batch as its time comes, out of nothing. */
	bool stays_empty = !state->compiled->query->uses_window;

	if (stays_empty)
		add_unit(state, UNIT_EMPTY, (TimeRange){range.start, from}, 0);
	add_unit(state, UNIT_EMPTY, counted, calendar_count(state->calendar, counted));
	if (stays_empty)
		add_unit(state, UNIT_EMPTY, (TimeRange){to, range.end}, 0);
}

/* A query with a window says nothing of a batch until it is asked for just that batch. */
static void
add_windows(const CutState *state, const RangeSet *dated, RangeSet *occupied, int64 limit)
{
	const RangeSet *windows = rangeset_within(dated, state->counted);
	int64 count = 0;

	for (int i = 0; i < windows->count; i++)
		count += calendar_count(state->calendar, windows->ranges[i]);
	if (count > limit)
		ereport(ERROR, (errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
						errmsg("model \"%s\" has more than " INT64_FORMAT " batches to build",
							   state->compiled->model->name, limit),
						errdetail("Its query uses its window, so empty batches count too."),
						errhint("Choose a larger batch_size or a later begin.")));
	rangeset_add_all(occupied, windows);
}

/* The stale batches that may hold rows. */
static RangeSet *
find_occupied(CutState *state, const RangeSet *dated)
{
	const CompiledModel *compiled = state->compiled;
	bool capped = compiled->model->options.max_batches.is_given;
	int64 limit = MAX_BATCHES_IN_A_RUN * (capped ? INT64CONST(10) : 1);
	RangeSet *unknown = rangeset_copy(dated);
	RangeSet *occupied;

	if (compiled->query->uses_window)
		rangeset_remove(unknown, (TimeRange){state->counted.start, DT_NOEND});
	rangeset_remove_all(unknown, state->stale->by_keys);
	occupied = batch_scan_batches(compiled, unknown, limit);
	rangeset_add_all(occupied, state->stale->by_keys);
	if (occupied->count > 0)
		state->counted.start = Min(state->counted.start, occupied->ranges[0].start);

	if (compiled->query->uses_window)
	{
		if (state->counted.start == AXIS_END &&
			batch_scan_count(compiled, rangeset_of(RANGE_ALL)) > 0)
			ereport(ERROR, (errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
							errmsg("cannot tell where model \"%s\" begins", compiled->model->name),
							errdetail("Its query makes its times from its window."),
							errhint("Set the option begin.")));
		if (state->counted.start == AXIS_END)
			state->counted.start = calendar_floor(state->calendar, state->counted.end - 1);
		add_windows(state, dated, occupied, limit);
	}
	return occupied;
}

static void
add_dated_units(CutState *state)
{
	RangeSet *dated = rangeset_within(state->stale->due, RANGE_DATED);
	RangeSet *occupied = find_occupied(state, dated);

	for (int i = 0; i < dated->count; i++)
	{
		TimeRange rest = dated->ranges[i];
		TimePoint next;

		while ((next = rangeset_next(occupied, rest.start)) < rest.end)
		{
			TimeRange batch = calendar_batch(state->calendar, next);

			add_empty_stretch(state, (TimeRange){rest.start, batch.start});
			add_unit(state, UNIT_BATCH, batch, 1);
			rest.start = batch.end;
		}
		add_empty_stretch(state, rest);
	}
}

static void
reverse_units(RunPlan *plan)
{
	for (int i = 0, j = plan->count - 1; i < j; i++, j--)
	{
		Unit unit = plan->units[i];

		plan->units[i] = plan->units[j];
		plan->units[j] = unit;
	}
}

/* Batches that come up in every run wait their turn, or they could use up the cap for ever. */
static bool
recurs(const Unit *unit)
{
	return unit->reason == REASON_RECENT || unit->reason == REASON_FAILED;
}

static void
apply_cap(RunPlan *plan, int64 cap)
{
	int64 room[2] = {cap, cap}; /* for the backlog, and for those that recur */
	int kept = 0;

	for (int i = 0; i < plan->count; i++)
		room[true] -= plan->units[i].kind == UNIT_BATCH && !recurs(&plan->units[i]);

	for (int i = 0; i < plan->count; i++)
	{
		Unit unit = plan->units[i];
		bool keep = unit.kind == UNIT_BATCH ? room[recurs(&unit)]-- > 0
											: room[false] > 0 || unit.batches == 0;

		if (keep)
			plan->units[kept++] = unit;
		else
			plan->deferred += unit.batches;
	}
	plan->count = kept;
}

static bool
prefers_one_scan(const CutState *state)
{
	const RunPlan *plan = state->plan;
	RangeSet *batches = rangeset_create();
	int64 count = 0;

	for (int i = 0; i < plan->count; i++)
	{
		if (plan->units[i].kind != UNIT_BATCH || plan->units[i].by_keys)
			continue;
		rangeset_add(batches, plan->units[i].range);
		count++;
	}
	return batch_scan_prefers_one_scan(state->compiled, batches, count);
}

static void
cut_batches(const StaleSet *stale, RunPlan *plan)
{
	const Model *model = stale->compiled->model;
	CutState state = {.stale = stale,
					  .compiled = stale->compiled,
					  .calendar = stale->compiled->calendar,
					  .plan = plan,
					  .counted = counted_range(stale),
					  .never_built = find_never_built(stale)};

	add_dated_units(&state);
	if (model->options.newest_first)
		reverse_units(plan);
	if (model->options.max_batches.is_given)
		apply_cap(plan, model->options.max_batches.value);
	if (rangeset_contains(stale->due, AXIS_END))
		add_unit(&state, UNIT_BATCH, RANGE_UNDATED, 0);
	for (int i = 0; stale->spec->catches_up && i < stale->expired->count; i++)
		plan_add(plan, (Unit){.kind = UNIT_EXPIRED,
							  .reason = REASON_BEFORE_BEGIN,
							  .range = stale->expired->ranges[i]});
	plan->scan_once = prefers_one_scan(&state);
}

const PlanRoutine batches_plan_routine = {.find = find_batches, .cut = cut_batches};
