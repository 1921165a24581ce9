/*
 * clock.c
 *	  What the passing of time has changed in a mirror that reads the clock.
 *
 * The source state keeps the reading of the clock at which every slice that is not stale is right.
 */
#include "postgres.h"

#include "catalog/state/freshness.h"
#include "catalog/state/source_state.h"
#include "plan/clock.h"
#include "util/scope.h"

typedef struct ClockContext
{
	const Tracking *tracking;
	const SourceState *last; /* or NULL */
	List *changes;
	bool moved;
	TimestampTz next_change;
} ClockContext;

static bool
is_followed(const Clock *clock)
{
	return clock != NULL && clock->unstable == NULL && clock->uses != NIL;
}

/* NULL if there is none. */
static const SourceState *
stored_reading(const Model *model)
{
	const List *states = source_state_list(model->version_id, SOURCE_STATE_CLOCK, InvalidOid);

	return states != NIL ? linitial(states) : NULL;
}

static void
add_changes(ClockContext *context, SourceChanges changes)
{
	context->changes = lappend(
		context->changes, memcpy(palloc(sizeof(SourceChanges)), &changes, sizeof(SourceChanges)));
}

static void
add_rows(const Source *source, Rows *rows, void *context)
{
	add_changes(context, source->detailed != NIL
							 ? (SourceChanges){.source = source, .details = rows}
							 : (SourceChanges){.source = source, .records = rows});
}

static void
compare_readings(void *arg)
{
	ClockContext *context = arg;
	const Clock *clock = context->tracking->clock;
	char *everything = "the clock was not followed until now";

	if (context->last != NULL)
	{
		ClockReading last = {context->last->bounds.start, context->last->bounds.end};

		context->moved = clock_differs(clock, last);
		if (!context->moved)
			return;
		everything =
			clock_find_changed_rows(clock, last, context->tracking->sources, add_rows, context);
	}
	if (everything != NULL)
		add_changes(context, (SourceChanges){.everything = everything});
}

List *
clock_find_changes(const CompiledModel *compiled, const Tracking *tracking, bool *moved)
{
	ClockContext context = {.tracking = tracking, .moved = true};

	/* A model that reads no clock can have a reading only from an earlier definition. */
	*moved = false;
	if (!compiled->reads_clock && tracking->change->method == METHOD_NONE)
		return NIL;
	context.last = stored_reading(compiled->model);

	/* The error is not shown, since it may quote a row that a security barrier hides. */
	if (is_followed(tracking->clock) && try_in_subxact(compare_readings, &context) != NULL)
	{
		context.changes = NIL;
		context.moved = true;
		add_changes(&context, (SourceChanges){.everything = "following the clock failed"});
	}
	*moved = context.moved;
	return context.changes;
}

static void
look_ahead(void *arg)
{
	ClockContext *context = arg;

	context->next_change = clock_next_change(context->tracking->clock);
}

void
clock_store_reading(const Model *model, const Tracking *tracking)
{
	const Clock *clock = tracking->clock;
	ClockContext context = {.tracking = tracking, .next_change = DT_NOEND};

	source_state_remove_all(source_state_list(model->version_id, SOURCE_STATE_CLOCK, InvalidOid));
	if (!is_followed(clock))
		return;

	/* An expression may fail on a day to come, which says nothing of today. */
	(void) try_in_subxact(look_ahead, &context);
	source_state_add(model->version_id,
					 &(SourceState){.kind = SOURCE_STATE_CLOCK,
									.link = (uint64) context.next_change,
									.claimed = true,
									.bounds = {clock->reading.now, clock->reading.as_of}});
}

/* Without a stored reading, the last whole run says when the rows were right. */
static bool
find_last_reading(const Model *model, ClockReading *reading)
{
	const SourceState *stored = stored_reading(model);

	if (stored != NULL)
		*reading = (ClockReading){stored->bounds.start, stored->bounds.end};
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
clock_why_stale(const CompiledModel *compiled)
{
	CompiledModel resolved = *compiled;
	const Clock *clock;
	ClockReading last;
	char *passed = NULL;
	char *everything;

	/* Its runs do not follow the clock, but refresh it each time. */
	if (compiled->model->strategy->relkind == RELKIND_MATVIEW)
		clock_resolve(&resolved);
	clock = clock_follow(&resolved);
	if (clock == NULL || clock->uses == NIL || !find_last_reading(compiled->model, &last) ||
		!clock_differs(clock, last))
		return NULL;
	if (clock->unstable != NULL)
		return "the time that it reads has changed";
	everything =
		clock_find_changed_rows(clock, last, compiled_sources(&resolved), name_source, &passed);
	return everything != NULL ? everything : passed;
}
