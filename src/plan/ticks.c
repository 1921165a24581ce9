/*
 * ticks.c
 *	  Claiming what the clock has changed since the last run.
 *
 * A stamp keeps the reading at which every slice that is not marked stale is right.
 */
#include "postgres.h"

#include "catalog/state/freshness.h"
#include "catalog/state/source_state.h"
#include "plan/ticks.h"
#include "util/scope.h"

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
