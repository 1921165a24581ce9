/*
 * batches.c
 *	  Planning for a microbatch model: which batches are stale.
 *
 * The ledger comes to cover the whole axis.  The times before the first event and after as_of are
 * two long stretches, which are built like any other but whose empty batches are not counted.
 */
#include "postgres.h"

#include "catalog/options/options.h"
#include "plan/batch_keys.h"
#include "plan/batch_scan.h"

typedef struct Batching
{
	Planning *planning;
	const CompiledModel *compiled;
	const Calendar *calendar;
	TimeRange domain;  /* from begin on, with the undated rows */
	TimeRange counted; /* where empty batches count */
	TimeRange asked;   /* of a backfill or a full refresh; otherwise empty */
	RangeSet *never_built;
	RangeSet *changed;
	RangeSet *invalidated;
	RangeSet *stale;
	bool compares_all; /* because something is not tracked */
	RangeSet *by_keys; /* stale batches of which some keys are enough */
} Batching;

static RangeSet *
united(const RangeSet *a, const RangeSet *b)
{
	RangeSet *both = rangeset_copy(a);

	rangeset_add_all(both, b);
	return both;
}

static void
add_stale(Batching *batching, const RangeSet *ranges)
{
	const RangeSet *inside = rangeset_within(ranges, batching->domain);

	for (int i = 0; i < inside->count; i++)
		rangeset_add(batching->stale, calendar_widen(batching->calendar, inside->ranges[i]));
}

/* The user has said how late an untracked change can be. */
static void
add_recent(Batching *batching)
{
	const Model *model = batching->compiled->model;
	RangeSet *recent = rangeset_of(RANGE_ALL);
	TimeRange lookback = {batching->counted.end, batching->counted.end};

	rangeset_remove_all(recent, batch_state_settled(model->id, batching->calendar,
													option_interval(model, "grace")));
	for (int i = (int) option_number(model, "lookback"); i >= 0; i--)
		lookback.start = calendar_floor(batching->calendar, lookback.start - 1);
	rangeset_add(recent, lookback);

	/* With no begin, an earlier event extends the model backward. */
	if (batching->compiled->first == AXIS_START)
		rangeset_add(recent, (TimeRange){AXIS_START, batching->planning->batch_state->first});
	add_stale(batching, recent);
}

/*
 * An untracked change may be of any age.  Under max_batches the batches are marked, so that the
 * runs go through all of them before they start again.
 */
static void
add_everything(Batching *batching)
{
	const Planning *planning = batching->planning;
	RangeSet *warm = rangeset_of(batching->domain);
	RangeSet *backlog =
		rangeset_within(united(planning->batch_state->ranges[BATCH_CHANGED], batching->never_built),
						batching->domain);

	rangeset_remove_all(warm, batching->compiled->cold);
	rangeset_remove_all(backlog, batching->compiled->cold);
	if (option_value(batching->compiled->model, "max_batches") != NULL)
	{
		if (rangeset_overlaps(backlog, RANGE_DATED))
			return;
		rangeset_add_all(planning->marks->changed, warm);
	}
	add_stale(batching, warm);
	batching->compares_all = true;
	if (planning->plan->everything == NULL)
		planning->plan->everything = tracking_why_everything(planning->tracking);
}

static void
find_stale(Batching *batching)
{
	const Planning *planning = batching->planning;
	const RangeSet *failed = planning->batch_state->ranges[BATCH_FAILED];

	add_stale(batching, rangeset_of(batching->asked));
	if (planning->spec->command == COMMAND_BACKFILL)
		return;
	add_stale(batching, failed);
	if (planning->spec->command == COMMAND_RETRY)
		return;
	add_stale(batching, batching->never_built);
	add_stale(batching, batching->changed);
	add_stale(batching, batching->invalidated);
	if (planning->tracking->blind_spots == NIL)
		return;
	if (tracking_is_limited_to_recent(batching->compiled->model))
		add_recent(batching);
	else
		add_everything(batching);
}

/* A look-up of keys may pass through any source, so all must be tracked. */
static RangeSet *
find_by_keys(const Batching *batching)
{
	const Planning *planning = batching->planning;
	const StaleSet *marks = planning->marks;
	RangeSet *batches;

	if (marks->detailed == NIL || marks->everything != NULL ||
		planning->tracking->blind_spots != NIL || batching->asked.start < batching->asked.end ||
		planning->spec->command != COMMAND_RUN)
		return rangeset_create();
	batches = rangeset_within(batching->stale, RANGE_DATED);
	rangeset_remove_all(batches, marks->changed_whole);
	rangeset_remove_all(batches, batching->invalidated);
	return batch_keys_batches(planning, batches);
}

static void
read_spec(Batching *batching)
{
	const RunSpec *spec = batching->planning->spec;
	const Calendar *calendar = batching->calendar;
	TimePoint first = batching->compiled->first;

	batching->counted.start = first > AXIS_START ? first : batching->planning->batch_state->first;
	batching->counted.end = calendar_ceil(calendar, zoned_time_to_point(spec->as_of, calendar));
	if (spec->full_refresh)
		batching->asked = RANGE_ALL;
	if (spec->command != COMMAND_BACKFILL)
		return;

	batching->asked = calendar_widen(calendar, goal_range(spec, calendar));
	if (batching->asked.start > AXIS_START)
		batching->counted.start = Max(first, batching->asked.start);
	if (batching->asked.end < AXIS_END)
		batching->counted.end = batching->asked.end;
}

static Reason
reason_for(const Batching *batching, TimeRange range)
{
	const Planning *planning = batching->planning;

	if (planning->spec->command == COMMAND_BACKFILL)
		return REASON_BACKFILL;
	if (planning->spec->full_refresh)
		return REASON_FULL_REFRESH;
	if (rangeset_overlaps(planning->batch_state->ranges[BATCH_FAILED], range))
		return REASON_FAILED;
	if (rangeset_overlaps(batching->never_built, range))
		return REASON_NEVER_BUILT;
	if (planning->marks->everything != NULL || batching->compares_all)
		return REASON_EVERYTHING;
	if (rangeset_overlaps(batching->changed, range))
		return REASON_CHANGED;
	return rangeset_overlaps(batching->invalidated, range) ? REASON_INVALIDATED : REASON_RECENT;
}

static void
add_unit(const Batching *batching, UnitKind kind, TimeRange range, int64 batches)
{
	if (range.start < range.end)
		plan_add(batching->planning->plan,
				 (Unit){.kind = kind,
						.reason = reason_for(batching, range),
						.range = range,
						.batches = batches,
						.by_keys = rangeset_contains(batching->by_keys, range.start)});
}

static void
add_empty_stretch(const Batching *batching, TimeRange range)
{
	TimePoint from = Min(range.end, Max(range.start, batching->counted.start));
	TimePoint to = Max(from, Min(range.end, batching->counted.end));
	TimeRange counted = {from, to};

	/* A query with a window may make a row for each batch as its time comes, out of nothing. */
	bool stays_empty = !batching->compiled->query->uses_window;

	if (stays_empty)
		add_unit(batching, UNIT_EMPTY, (TimeRange){range.start, from}, 0);
	add_unit(batching, UNIT_EMPTY, counted, calendar_count(batching->calendar, counted));
	if (stays_empty)
		add_unit(batching, UNIT_EMPTY, (TimeRange){to, range.end}, 0);
}

/* A query with a window says nothing of a batch until it is asked for just that batch. */
static void
add_windows(const Batching *batching, const RangeSet *dated, RangeSet *occupied, int64 limit)
{
	const RangeSet *windows = rangeset_within(dated, batching->counted);
	int64 count = 0;

	for (int i = 0; i < windows->count; i++)
		count += calendar_count(batching->calendar, windows->ranges[i]);
	if (count > limit)
		ereport(ERROR, (errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
						errmsg("model \"%s\" has more than " INT64_FORMAT " batches to build",
							   batching->compiled->model->name, limit),
						errdetail("Its query uses its window, so empty batches count too."),
						errhint("Choose a larger batch_size or a later begin.")));
	rangeset_add_all(occupied, windows);
}

/* The stale batches that may hold rows. */
static RangeSet *
find_occupied(Batching *batching, const RangeSet *dated)
{
	const CompiledModel *compiled = batching->compiled;
	bool capped = option_value(compiled->model, "max_batches") != NULL;
	int64 limit = MAX_BATCHES_IN_A_RUN * (capped ? INT64CONST(10) : 1);
	RangeSet *unknown = rangeset_copy(dated);
	RangeSet *occupied;

	if (compiled->query->uses_window)
		rangeset_remove(unknown, (TimeRange){batching->counted.start, DT_NOEND});
	rangeset_remove_all(unknown, batching->by_keys);
	occupied = batch_scan_batches(compiled, unknown, limit);
	rangeset_add_all(occupied, batching->by_keys);
	if (occupied->count > 0)
		batching->counted.start = Min(batching->counted.start, occupied->ranges[0].start);

	if (compiled->query->uses_window)
	{
		if (batching->counted.start == AXIS_END &&
			batch_scan_count(compiled, rangeset_of(RANGE_ALL)) > 0)
			ereport(ERROR, (errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
							errmsg("cannot tell where model \"%s\" begins", compiled->model->name),
							errdetail("Its query makes its times from its window."),
							errhint("Set the option begin.")));
		if (batching->counted.start == AXIS_END)
			batching->counted.start = calendar_floor(batching->calendar, batching->counted.end - 1);
		add_windows(batching, dated, occupied, limit);
	}
	return occupied;
}

static void
add_dated_units(Batching *batching)
{
	RangeSet *dated = rangeset_within(batching->stale, RANGE_DATED);
	RangeSet *occupied = find_occupied(batching, dated);

	for (int i = 0; i < dated->count; i++)
	{
		TimeRange rest = dated->ranges[i];
		TimePoint next;

		while ((next = rangeset_next(occupied, rest.start)) < rest.end)
		{
			TimeRange batch = calendar_batch(batching->calendar, next);

			add_empty_stretch(batching, (TimeRange){rest.start, batch.start});
			add_unit(batching, UNIT_BATCH, batch, 1);
			rest.start = batch.end;
		}
		add_empty_stretch(batching, rest);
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

static void
store_marks(const Batching *batching, const RangeSet *ranges, BatchStatus status)
{
	for (int i = 0; i < ranges->count; i++)
		batch_state_set_status(batching->compiled->model->id, batching->calendar, ranges->ranges[i],
							   status);
}

/*
 * Whether the ledger may be wrong about the rows before begin: under another event time, or if
 * begin has just passed over batches, built or not, that keys move into and out of.
 */
static bool
doubts_early_rows(const Planning *planning)
{
	const CompiledModel *compiled = planning->compiled;
	const DefinitionChange *change = planning->marks->change;

	if (option_value(compiled->model, "begin") == NULL || change->built == NULL ||
		planning->batch_state->known->count == 0)
		return false;
	return planning->marks->everything != NULL ||
		   (compiled_rows_move(compiled) && (change->aspects & ASPECT_BEGIN));
}

/* The doubted times get stale entries, so that whichever run comes to them knows of their rows. */
static RangeSet *
find_expired(const Batching *batching)
{
	const Planning *planning = batching->planning;
	TimeRange before = {AXIS_START, batching->domain.start};
	bool doubts = !planning->peek && doubts_early_rows(planning);
	RangeSet *expired =
		doubts ? rangeset_of(before) : rangeset_within(planning->batch_state->known, before);

	rangeset_remove_all(expired, batching->compiled->cold);
	if (doubts)
	{
		RangeSet *unknown = rangeset_copy(expired);

		rangeset_remove_all(unknown, planning->batch_state->known);
		for (int i = 0; i < unknown->count; i++)
			batch_state_record(batching->compiled->model->id, batching->calendar,
							   &(BatchState){.range = unknown->ranges[i]});
		store_marks(batching, expired, BATCH_CHANGED);
	}
	return expired;
}

static void
add_expired_units(const Batching *batching)
{
	const RangeSet *expired = find_expired(batching);

	if (batching->planning->spec->command != COMMAND_RUN)
		return;
	for (int i = 0; i < expired->count; i++)
		plan_add(batching->planning->plan, (Unit){.kind = UNIT_EXPIRED,
												  .reason = REASON_BEFORE_BEGIN,
												  .range = expired->ranges[i]});
}

static bool
prefers_one_scan(const Batching *batching)
{
	const RunPlan *plan = batching->planning->plan;
	RangeSet *batches = rangeset_create();
	int64 count = 0;

	for (int i = 0; i < plan->count; i++)
	{
		if (plan->units[i].kind != UNIT_BATCH || plan->units[i].by_keys)
			continue;
		rangeset_add(batches, plan->units[i].range);
		count++;
	}
	return batch_scan_prefers_one_scan(batching->compiled, batches, count);
}

void
plan_stale_batches(Planning *planning)
{
	const CompiledModel *compiled = planning->compiled;
	const BatchSummary *batch_state = planning->batch_state;
	StaleSet *marks = planning->marks;
	Batching batching = {
		.planning = planning,
		.compiled = compiled,
		.calendar = compiled->calendar,
		.domain = {compiled->first, compiled->query->uses_window ? AXIS_END : DT_NOEND},
		.never_built = rangeset_of(RANGE_ALL),
		.stale = rangeset_create(),
	};

	read_spec(&batching);
	if (marks->everything != NULL)
		marks->changed = rangeset_of(RANGE_ALL);
	rangeset_remove_all(batching.never_built, batch_state->known);
	batching.changed = united(marks->changed, batch_state->ranges[BATCH_CHANGED]);
	batching.invalidated = united(marks->invalidated, batch_state->ranges[BATCH_INVALIDATED]);
	find_stale(&batching);
	rangeset_remove_all(batching.stale, compiled->cold);
	batching.by_keys = find_by_keys(&batching);

	add_dated_units(&batching);
	if (option_flag(compiled->model, "newest_first"))
		reverse_units(planning->plan);
	if (option_value(compiled->model, "max_batches") != NULL)
		apply_cap(planning->plan, (int64) option_number(compiled->model, "max_batches"));
	if (rangeset_contains(batching.stale, AXIS_END))
		add_unit(&batching, UNIT_BATCH, RANGE_UNDATED, 0);
	add_expired_units(&batching);
	planning->plan->scan_once = prefers_one_scan(&batching);

	/* What was asked for is marked too, so that the next run finishes it if this one does not. */
	if (planning->peek)
		return;
	rangeset_add(marks->invalidated, batching.asked);
	store_marks(&batching, marks->changed, BATCH_CHANGED);
	store_marks(&batching, marks->invalidated, BATCH_INVALIDATED);
}
