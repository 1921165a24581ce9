/*
 * tracking.c
 *	  Which of a model's sources are tracked.
 */
#include "postgres.h"

#include "analyze/history/tracked_sources.h"
#include "plan/tracking.h"

static void
add_untracked(Tracking *tracking, const Source *source, char *reason, char *hint)
{
	UntrackedInput *input = palloc(sizeof(UntrackedInput));

	*input = (UntrackedInput){source, reason, hint};
	tracking->untracked = lappend(tracking->untracked, input);
}

char *
tracking_describe(const UntrackedInput *input)
{
	return psprintf("%s: %s", input->source ? sql_relation_name(input->source->relid) : "the query",
					input->reason);
}

char *
tracking_why_everything(const Tracking *tracking)
{
	return psprintf("not tracked is %s", tracking_describe(linitial(tracking->untracked)));
}

bool
tracking_is_limited_to_recent(const Model *model)
{
	return model->options.lookback.is_given || model->options.grace != NULL ||
		   model->options.track_changes == TRACK_CHANGES_FALSE;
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
	if (!model->strategy->stored && model->options.tests == NULL)
		return tracking;
	if (model->options.track_changes == TRACK_CHANGES_FALSE)
	{
		add_untracked(tracking, NULL, "track_changes is false", NULL);
		return tracking;
	}

	foreach (cell, tracking->sources)
	{
		Untracked *untracked = capture_why_untracked(lfirst(cell));
		char *ignored =
			compiled->history != NULL ? tracked_why_ignored(compiled, lfirst(cell)) : NULL;

		if (untracked != NULL)
			add_untracked(tracking, lfirst(cell), untracked->reason, untracked->hint);
		else if (ignored != NULL)
			add_untracked(tracking, lfirst(cell), ignored, NULL);
		else
			tracking->tracked = lappend(tracking->tracked, lfirst(cell));
	}
	tracking->clock = clock_follow(compiled);
	unstable = compiled->history != NULL ? tracked_why_untracked(compiled)
			   : tracking->clock != NULL ? tracking->clock->unstable
										 : query_why_unstable(compiled->query);
	if (unstable != NULL)
		add_untracked(tracking, NULL, unstable, NULL);

	if (tracking->untracked != NIL && model->options.track_changes == TRACK_CHANGES_TRUE)
	{
		const UntrackedInput *input = linitial(tracking->untracked);

		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("cannot track all changes for model \"%s\"", model->name),
				 errdetail("Not tracked is %s.", tracking_describe(input)),
				 errhint("%s", input->hint ? input->hint
										   : "Leave track_changes out, to track what can be.")));
	}
	return tracking;
}

/*
 * Captured times this close together reach at most two batches, however the clock's changes cut
 * them, so their least and greatest name both.
 */
int64
tracking_grain(const CompiledModel *compiled)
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
	return capture_install(compiled->model, tracking->tracked, tracking_grain(compiled));
}

void
tracking_record_state(const CompiledModel *compiled)
{
	List *tracked = NIL;
	ListCell *cell;

	if (compiled->model->options.track_changes == TRACK_CHANGES_FALSE ||
		!strategy_is_stored_mirror(compiled->model->strategy))
		return;
	foreach (cell, sources_for_whole(compiled->query->tree))
	{
		if (capture_why_untracked(lfirst(cell)) == NULL)
			tracked = lappend(tracked, lfirst(cell));
	}
	capture_record_state(compiled->model, tracked);
}
