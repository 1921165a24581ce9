/*
 * invalidation.c
 *	  Which of a model's sources are tracked, and what their changes make stale.
 */
#include "postgres.h"

#include "utils/guc.h"
#include "utils/lsyscache.h"

#include "analyze/history/tracked_sources.h"
#include "capture/catalog_digest.h"
#include "capture/text_search.h"
#include "capture/write_guard.h"
#include "catalog/options/options.h"
#include "catalog/state/batch_state.h"
#include "catalog/state/freshness.h"
#include "catalog/state/source_state.h"
#include "plan/invalidation.h"
#include "relation/relation.h"
#include "slice/keys.h"
#include "util/json.h"
#include "util/scope.h"

typedef struct Mapping
{
	const CompiledModel *compiled;
	const SourceChanges *changes;
	StaleSet *marks;
	RangeSet *batches; /* where times are marked */
} Mapping;

static void
add_blind_spot(Tracking *tracking, const Source *source, char *reason, char *hint)
{
	UntrackedInput *spot = palloc(sizeof(UntrackedInput));

	*spot = (UntrackedInput){source, reason, hint};
	tracking->blind_spots = lappend(tracking->blind_spots, spot);
}

char *
tracking_describe(const UntrackedInput *spot)
{
	return psprintf("%s: %s", spot->source ? sql_relation_name(spot->source->relid) : "the query",
					spot->reason);
}

char *
tracking_why_everything(const Tracking *tracking)
{
	return psprintf("not tracked is %s", tracking_describe(linitial(tracking->blind_spots)));
}

bool
tracking_is_limited_to_recent(const Model *model)
{
	return json_get(json_root(model->config), "lookback") != NULL ||
		   option_value(model, "grace") != NULL || option_is(model, "track_changes", "false");
}

Tracking *
tracking_assess(const CompiledModel *compiled)
{
	const Model *model = compiled->model;
	Tracking *tracking = palloc0(sizeof(Tracking));
	char *unstable;
	ListCell *cell;

	tracking->sources = compiled_sources(compiled);

	/* A view has nothing to keep up to date but the outcome of its data tests. */
	if (!strategy_in(model->strategy, FOR_STORED) && option_value(model, "tests") == NULL)
		return tracking;
	if (option_is(model, "track_changes", "false"))
	{
		add_blind_spot(tracking, NULL, "track_changes is false", NULL);
		return tracking;
	}

	foreach (cell, tracking->sources)
	{
		Untracked *obstacle = capture_why_untracked(lfirst(cell));
		char *ignored =
			compiled->history != NULL ? tracked_why_ignored(compiled, lfirst(cell)) : NULL;

		if (obstacle != NULL)
			add_blind_spot(tracking, lfirst(cell), obstacle->reason, obstacle->hint);
		else if (ignored != NULL)
			add_blind_spot(tracking, lfirst(cell), ignored, NULL);
		else
			tracking->tracked = lappend(tracking->tracked, lfirst(cell));
	}
	tracking->clock = clock_follow(compiled);
	unstable = compiled->history != NULL ? tracked_why_blind(compiled)
			   : tracking->clock != NULL ? tracking->clock->unstable
										 : query_why_unstable(compiled->query);
	if (unstable != NULL)
		add_blind_spot(tracking, NULL, unstable, NULL);

	if (tracking->blind_spots != NIL && option_is(model, "track_changes", "true"))
	{
		const UntrackedInput *spot = linitial(tracking->blind_spots);

		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("cannot track all changes for model \"%s\"", model->name),
				 errdetail("Not tracked is %s.", tracking_describe(spot)),
				 errhint("%s", spot->hint ? spot->hint
										  : "Leave track_changes out, to track what can be.")));
	}
	return tracking;
}

/*
 * Noted times this close together reach at most two batches, however the clock's changes cut them,
 * so their least and greatest name both.
 */
static int64
noting_grain(const CompiledModel *compiled)
{
	int64 grain = USECS_PER_MINUTE;
	int64 rest;

	if (compiled->calendar == NULL || compiled->calendar->size.time == 0)
		return USECS_PER_HOUR;
	for (rest = compiled->calendar->size.time % grain; rest != 0;)
	{
		int64 next = grain % rest;

		grain = rest;
		rest = next;
	}
	return grain;
}

bool
tracking_install(const CompiledModel *compiled, const Tracking *tracking)
{
	return capture_install(compiled->model, tracking->tracked, noting_grain(compiled));
}

void
tracking_record_state(const CompiledModel *compiled)
{
	List *tracked = NIL;
	ListCell *cell;

	if (option_is(compiled->model, "track_changes", "false") ||
		!strategy_in(compiled->model->strategy, FOR_STORED_MIRRORS))
		return;
	foreach (cell, sources_for_whole(compiled->query->tree))
	{
		if (capture_why_untracked(lfirst(cell)) == NULL)
			tracked = lappend(tracked, lfirst(cell));
	}
	capture_record_state(compiled->model, tracked);
}

static void
mark_range(TimeRange range, void *arg)
{
	const Mapping *mapping = arg;
	RangeSet *changed = mapping->batches;

	if (range.start >= range.end ||
		(range.end - range.start == 1 && rangeset_contains(changed, range.start)))
		return;
	rangeset_add(changed, calendar_widen(mapping->compiled->calendar, range));
}

static void
map_changes(void *arg)
{
	Mapping *mapping = arg;
	const SourceChanges *changes = mapping->changes;

	mapping->batches = mapping->marks->changed;
	if (changes->details != NULL)
		source_touched_times(changes->source, changes->details, mark_range, arg);

	mapping->batches = mapping->marks->changed_whole;
	if (changes->notes != NULL && mapping->marks->keys != NULL)
		source_touched_keys(changes->source, changes->notes, keys_add, mapping->marks->keys);
	else if (changes->notes != NULL)
		source_touched_times(changes->source, changes->notes, mark_range, arg);

	for (int i = 0; changes->ranges != NULL && i < changes->ranges->count; i++)
		source_touched_by_range(changes->source, changes->ranges->ranges[i], mark_range, arg);
}

/* Why the changes make everything stale; or NULL, with what they do make stale marked. */
static char *
mark_changes(const CompiledModel *compiled, const SourceChanges *changes, StaleSet *marks)
{
	const Source *source = changes->source;
	Mapping mapping = {compiled, changes, marks};
	const char *name;
	ErrorData *error;

	if (changes->everything != NULL)
		return changes->everything;
	name = sql_relation_name(source->relid);
	if (compiled->calendar == NULL && (marks->keys == NULL || changes->ranges != NULL))
		return psprintf("%s changed", name);
	if (source->noted == NIL)
		return psprintf("%s changed, which touches %s", name, source->route);

	/* A look-up may meet a row on which the user's expressions fail. */
	error = try_in_subxact(map_changes, &mapping);
	if (error != NULL && ERRCODE_TO_CATEGORY(error->sqlerrcode) == ERRCODE_INSUFFICIENT_RESOURCES)
		ReThrowError(error);
	return error ? psprintf("%s changed, and following that failed: %s", name, error->message)
				 : NULL;
}

/* Why the stored rows cannot be built on, whatever the sources did; or NULL. */
static char *
check_stored_rows(const CompiledModel *compiled, const DefinitionChange *change, bool peek)
{
	const Model *model = compiled->model;
	char *tampered = NULL;

	if (strategy_in(model->strategy, FOR_MIRROR_TABLES) && change->method < METHOD_RECREATE)
		tampered = write_guard_check(model, peek);
	if (model->strategy == STRATEGY_MATERIALIZED_VIEW && model_relation_is_blank(model))
		tampered = "it is not populated";
	return change->method >= METHOD_RECOMPUTE ? change_summary(change) : tampered;
}

/* What changed since the last run in a source that has become untracked may be of any age. */
static char *
check_lost_sources(const Model *model, const Tracking *tracking)
{
	const ListCell *cell;

	foreach (cell, tracking->blind_spots)
	{
		const Source *source = ((UntrackedInput *) lfirst(cell))->source;

		if (source != NULL && capture_was_tracked(model, source))
			return psprintf("%s can no longer be tracked", sql_relation_name(source->relid));
	}
	return NULL;
}

/* The server's own stable functions read these, and a model has them from its owner. */
static char *
check_settings(const Model *model, bool peek)
{
	static const char *const settings[] = {"default_text_search_config", "lc_monetary",
										   "lc_numeric", "lc_time", "timezone_abbreviations"};
	List *stamps = source_state_list(model->id, SOURCE_STATE_SETTINGS, InvalidOid);
	SourceState now = {
		.kind = SOURCE_STATE_SETTINGS, .claimed = true, .bounds = {DT_NOBEGIN, DT_NOEND}};

	now.digest = text_search_digest();
	for (size_t i = 0; i < lengthof(settings); i++)
		now.digest = digest_text(now.digest, GetConfigOption(settings[i], false, false));
	if (stamps != NIL && ((SourceState *) linitial(stamps))->digest == now.digest)
		return NULL;
	if (!peek)
	{
		source_state_remove_all(stamps);
		source_state_add(model->id, &now);
	}
	return stamps != NIL ? "its owner has other settings for text search, locale or time" : NULL;
}

static void
widen_invalidations(const CompiledModel *compiled, const RangeSet *given, RangeSet *widened)
{
	for (int i = 0; i < given->count; i++)
		rangeset_add(widened, compiled->calendar != NULL
								  ? calendar_widen(compiled->calendar, given->ranges[i])
								  : RANGE_ALL);
}

StaleSet *
tracking_consume(const CompiledModel *compiled, const Tracking *tracking, ConsumeMode mode)
{
	const Model *model = compiled->model;
	bool peek = mode == CONSUME_PEEK;
	StaleSet *marks = palloc0(sizeof(StaleSet));
	List *changed;
	ListCell *cell;

	marks->changed = rangeset_create();
	marks->changed_whole = rangeset_create();
	marks->invalidated = rangeset_create();
	if (compiled->slice != NIL)
		marks->keys = keys_create_sorter(keys_describe(compiled->query->columns, compiled->slice));
	marks->change = tracking->change != NULL ? tracking->change : change_assess(compiled, NULL);
	marks->everything = check_stored_rows(compiled, marks->change, peek);

	/* Even a retry computes at the present time, so it cannot leave the clock for later. */
	changed = clock_changes_consume(compiled, tracking, peek);
	if (mode != CONSUME_DEFINITION)
	{
		char *settings = strategy_in(model->strategy, FOR_STORED) && tracking->blind_spots == NIL
							 ? check_settings(model, peek)
							 : NULL;

		if (marks->everything == NULL)
			marks->everything = settings;
		if (marks->everything == NULL)
			marks->everything = check_lost_sources(model, tracking);
		widen_invalidations(compiled, batch_state_take_invalidations(model->id, peek),
							marks->invalidated);
		changed = list_concat(
			capture_consume(model, tracking->tracked, noting_grain(compiled), peek), changed);
	}
	foreach (cell, changed)
	{
		SourceChanges *changes = lfirst(cell);

		if (marks->everything == NULL)
			marks->everything = mark_changes(compiled, changes, marks);
		if (changes->notes != NULL)
			rows_free(changes->notes);
		if (changes->details != NULL)
			marks->detailed = lappend(marks->detailed, changes);
	}
	rangeset_add_all(marks->changed, marks->changed_whole);
	return marks;
}

void
tracking_free_stale_set(StaleSet *marks)
{
	ListCell *cell;

	if (marks->keys != NULL)
		sorter_free(marks->keys);
	foreach (cell, marks->detailed)
		rows_free(((SourceChanges *) lfirst(cell))->details);
}

/*
 * Claiming what the clock has changed since the last run.
 *
 * A stamp keeps the reading at which every slice that is not marked stale is right.
 */

typedef struct Ticking
{
	const Tracking *tracking;
	const SourceState *last; /* or NULL */
	List *changes;
	bool moved;
	TimestampTz next_change;
} Ticking;

static void
add_changes(Ticking *ticking, SourceChanges changes)
{
	ticking->changes = lappend(
		ticking->changes, memcpy(palloc(sizeof(SourceChanges)), &changes, sizeof(SourceChanges)));
}

static void
add_rows(const Source *source, Rows *rows, void *ticking)
{
	add_changes(ticking, source->detailed != NIL
							 ? (SourceChanges){.source = source, .details = rows}
							 : (SourceChanges){.source = source, .notes = rows});
}

static void
compare_readings(void *arg)
{
	Ticking *ticking = arg;
	const Clock *clock = ticking->tracking->clock;
	char *everything = "the clock was not followed until now";

	if (ticking->last != NULL)
	{
		ClockReading last = {ticking->last->bounds.start, ticking->last->bounds.end};

		ticking->moved = clock_differs(clock, last);
		if (!ticking->moved)
			return;
		everything =
			clock_find_crossings(clock, last, ticking->tracking->sources, add_rows, ticking);
	}
	if (everything != NULL)
		add_changes(ticking, (SourceChanges){.everything = everything});
}

static void
look_ahead(void *arg)
{
	Ticking *ticking = arg;

	ticking->next_change = clock_next_change(ticking->tracking->clock);
}

static void
record_reading(const Model *model, Ticking *ticking)
{
	ClockReading reading = ticking->tracking->clock->reading;

	/* An expression may fail on a day to come, which says nothing of today. */
	(void) try_in_subxact(look_ahead, ticking);
	source_state_add(model->id, &(SourceState){.kind = SOURCE_STATE_CLOCK,
											   .link = (uint64) ticking->next_change,
											   .claimed = true,
											   .bounds = {reading.now, reading.as_of}});
}

List *
clock_changes_consume(const CompiledModel *compiled, const Tracking *tracking, bool peek)
{
	const Clock *clock = tracking->clock;
	bool follows = clock != NULL && clock->unstable == NULL && clock->uses != NIL;
	Ticking ticking = {.tracking = tracking, .moved = true, .next_change = DT_NOEND};
	List *stamps;

	/* A model that reads no clock can have a stamp only from an earlier definition. */
	if (!compiled->reads_clock && tracking->change != NULL &&
		tracking->change->method == METHOD_NONE)
		return NIL;
	stamps = source_state_list(compiled->model->id, SOURCE_STATE_CLOCK, InvalidOid);
	ticking.last = stamps != NIL ? linitial(stamps) : NULL;

	/* The error is not shown, since it may quote a row that a security barrier hides. */
	if (follows && try_in_subxact(compare_readings, &ticking) != NULL)
	{
		ticking.changes = NIL;
		ticking.moved = true;
		add_changes(&ticking, (SourceChanges){.everything = "following the clock failed"});
	}
	if (ticking.moved && !peek)
	{
		source_state_remove_all(stamps);
		if (follows)
			record_reading(compiled->model, &ticking);
	}
	return ticking.changes;
}

/* Without a stamp, the last whole run says when the rows were right. */
static bool
find_last_reading(const Model *model, ClockReading *reading)
{
	const List *stamps = source_state_list(model->id, SOURCE_STATE_CLOCK, InvalidOid);
	const SourceState *stamp = stamps != NIL ? linitial(stamps) : NULL;

	if (stamp != NULL)
		*reading = (ClockReading){stamp->bounds.start, stamp->bounds.end};
	else
		reading->now = reading->as_of = freshness_read(model).refreshed_at;
	return reading->now != DT_NOBEGIN;
}

static void
name_source(const Source *source, Rows *rows, void *reason)
{
	*(char **) reason =
		psprintf("the clock has passed rows of %s", sql_relation_name(source->relid));
	rows_free(rows);
}

char *
clock_changes_why_stale(const CompiledModel *compiled)
{
	CompiledModel resolved = *compiled;
	const Clock *clock;
	ClockReading last;
	char *passed = NULL;
	char *everything;

	/* Its runs do not follow the clock, but refresh it each time. */
	if (compiled->model->strategy == STRATEGY_MATERIALIZED_VIEW)
		clock_resolve(&resolved);
	clock = clock_follow(&resolved);
	if (clock == NULL || clock->uses == NIL || !find_last_reading(compiled->model, &last) ||
		!clock_differs(clock, last))
		return NULL;
	if (clock->unstable != NULL)
		return "the time that it reads has changed";
	everything =
		clock_find_crossings(clock, last, compiled_sources(&resolved), name_source, &passed);
	return everything != NULL ? everything : passed;
}
