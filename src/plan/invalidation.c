/*
 * invalidation.c
 *	  What has made a mirror stale since its last run.
 *
 * invalidation_find lists the causes: the definition, the table itself, settings, calls of
 * incr.invalidate, the sources and the clock.  plan/stale.c checks the same, without mapping them.
 */
#include "postgres.h"

#include "utils/guc.h"

#include "capture/catalog_digest.h"
#include "capture/text_search.h"
#include "capture/write_guard.h"
#include "catalog/state/batch_state.h"
#include "catalog/state/source_state.h"
#include "plan/clock.h"
#include "plan/invalidation.h"
#include "relation/relation.h"
#include "slice/keys.h"
#include "util/scope.h"

typedef struct MapContext
{
	const CompiledModel *compiled;
	const SourceChanges *changes;
	Invalidation *found;
	RangeSet *batches; /* where times are added */
} MapContext;

static void
add_range(TimeRange range, void *arg)
{
	const MapContext *context = arg;
	RangeSet *changed = context->batches;

	if (range.start >= range.end ||
		(range.end - range.start == 1 && rangeset_contains(changed, range.start)))
		return;
	rangeset_add(changed, calendar_widen(context->compiled->calendar, range));
}

static void
map_changes(void *arg)
{
	MapContext *context = arg;
	const SourceChanges *changes = context->changes;

	context->batches = context->found->changed;
	if (changes->details != NULL)
		source_touched_times(changes->source, changes->details, add_range, arg);

	context->batches = context->found->changed_whole;
	if (changes->records != NULL && context->found->keys != NULL)
		source_touched_keys(changes->source, changes->records, keys_add, context->found->keys);
	else if (changes->records != NULL)
		source_touched_times(changes->source, changes->records, add_range, arg);

	for (int i = 0; changes->ranges != NULL && i < changes->ranges->count; i++)
		source_touched_by_range(changes->source, changes->ranges->ranges[i], add_range, arg);
}

/* Why the changes make everything stale; or NULL, with what they do make stale added. */
static char *
add_changes(const CompiledModel *compiled, const SourceChanges *changes, Invalidation *found)
{
	const Source *source = changes->source;
	MapContext context = {compiled, changes, found};
	const char *name;
	ErrorData *error;

	if (changes->everything != NULL)
		return changes->everything;
	name = sql_relation_name(source->relid);
	if (compiled->calendar == NULL && (found->keys == NULL || changes->ranges != NULL))
		return psprintf("%s changed", name);
	if (source->captured == NIL)
		return psprintf("%s changed, which touches %s", name, source->route);

	/* A look-up may meet a row on which the user's expressions fail. */
	error = try_in_subxact(map_changes, &context);
	if (error != NULL && ERRCODE_TO_CATEGORY(error->sqlerrcode) == ERRCODE_INSUFFICIENT_RESOURCES)
		ReThrowError(error);
	return error ? psprintf("%s changed, and following that failed: %s", name, error->message)
				 : NULL;
}

/* Why the stored rows cannot be built on, whatever the sources did; or NULL. */
static char *
check_stored_rows(const CompiledModel *compiled, const DefinitionChange *change,
				  Invalidation *found)
{
	const Model *model = compiled->model;
	char *tampered = NULL;

	if (model->strategy->guarded && change->method < METHOD_RECREATE)
		tampered = write_guard_check(model);
	found->guard_failed = tampered != NULL;
	if (model->strategy->relkind == RELKIND_MATVIEW && model_relation_is_blank(model))
		tampered = "it is not populated";
	return change->method >= METHOD_RECOMPUTE ? change_summary(change) : tampered;
}

/* What changed since the last run in a source that has become untracked may be of any age. */
static char *
check_lost_sources(const Model *model, const Tracking *tracking)
{
	const ListCell *cell;

	foreach (cell, tracking->untracked)
	{
		const Source *source = ((UntrackedInput *) lfirst(cell))->source;

		if (source != NULL && capture_was_tracked(model, source))
			return psprintf("%s can no longer be tracked", sql_relation_name(source->relid));
	}
	return NULL;
}

/* The server's own stable functions read these, and a model has them from its owner. */
static uint64
digest_settings(void)
{
	static const char *const settings[] = {"default_text_search_config", "lc_monetary",
										   "lc_numeric", "lc_time", "timezone_abbreviations"};
	uint64 digest = text_search_digest();

	for (size_t i = 0; i < lengthof(settings); i++)
		digest = digest_text(digest, GetConfigOption(settings[i], false, false));
	return digest;
}

static char *
check_settings(const Model *model, Invalidation *found)
{
	List *stored = source_state_list(model->version_id, SOURCE_STATE_SETTINGS, InvalidOid);
	uint64 digest = digest_settings();

	if (stored != NIL && ((SourceState *) linitial(stored))->digest == digest)
		return NULL;
	found->new_settings = palloc(sizeof(SourceState));
	*found->new_settings = (SourceState){.kind = SOURCE_STATE_SETTINGS,
										 .digest = digest,
										 .claimed = true,
										 .bounds = {DT_NOBEGIN, DT_NOEND}};
	return stored != NIL ? "its owner has other settings for text search, locale or time" : NULL;
}

static RangeSet *
widen_to_batches(const CompiledModel *compiled, const RangeSet *given)
{
	RangeSet *widened = rangeset_create();

	for (int i = 0; i < given->count; i++)
		rangeset_add(widened, compiled->calendar != NULL
								  ? calendar_widen(compiled->calendar, given->ranges[i])
								  : RANGE_ALL);
	return widened;
}

Invalidation *
invalidation_find(const CompiledModel *compiled, const Tracking *tracking, bool reads_sources)
{
	const Model *model = compiled->model;
	Invalidation *found = palloc0(sizeof(Invalidation));
	List *changed;
	ListCell *cell;

	found->changed = rangeset_create();
	found->changed_whole = rangeset_create();
	found->invalidated = rangeset_create();
	if (compiled->slice != NIL)
		found->keys = keys_create_sorter(keys_describe(compiled->query->columns, compiled->slice));
	found->everything = check_stored_rows(compiled, tracking->change, found);

	/* Even a retry computes at the present time, so it cannot leave the clock for later. */
	changed = clock_find_changes(compiled, tracking, &found->clock_moved);
	if (reads_sources)
	{
		char *settings = model->strategy->stored && tracking->untracked == NIL
							 ? check_settings(model, found)
							 : NULL;

		if (found->everything == NULL)
			found->everything = settings;
		if (found->everything == NULL)
			found->everything = check_lost_sources(model, tracking);
		found->invalidated =
			widen_to_batches(compiled, batch_state_read_invalidations(model->version_id));
		found->captured = capture_find(model, tracking->tracked, tracking_grain(compiled));
		changed = list_concat_copy(found->captured->sources, changed);
	}
	foreach (cell, changed)
	{
		SourceChanges *changes = lfirst(cell);

		if (found->everything == NULL)
			found->everything = add_changes(compiled, changes, found);
		if (changes->records != NULL)
			rows_free(changes->records);
		if (changes->details != NULL)
			found->detailed = lappend(found->detailed, changes);
	}
	rangeset_add_all(found->changed, found->changed_whole);
	return found;
}

void
invalidation_free(Invalidation *found)
{
	ListCell *cell;

	if (found->keys != NULL)
		sorter_free(found->keys);
	foreach (cell, found->detailed)
		rows_free(((SourceChanges *) lfirst(cell))->details);
}

RangeSet *
invalidation_consume(const CompiledModel *compiled, const Tracking *tracking,
					 const Invalidation *found)
{
	const Model *model = compiled->model;

	if (found->guard_failed)
		write_guard_repair(model);
	if (found->clock_moved)
		clock_store_reading(model, tracking);
	if (found->new_settings != NULL)
	{
		source_state_remove_all(
			source_state_list(model->version_id, SOURCE_STATE_SETTINGS, InvalidOid));
		source_state_add(model->version_id, found->new_settings);
	}
	if (found->captured == NULL)
		return rangeset_create();
	capture_consume(model, found->captured);
	return widen_to_batches(compiled, batch_state_take_invalidations(model->version_id));
}
