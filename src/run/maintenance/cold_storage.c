/*
 * cold_storage.c
 *	  The steps of a run that cold storage adds.
 *
 * Each partition is acted on in a step of its own, so that its lock is soon given up.  What cannot
 * be done now is left for the next run, and fails none.
 */
#include "postgres.h"

#include "catalog/options/options.h"
#include "catalog/state/cold.h"
#include "catalog/state/freshness.h"
#include "plan/cold_storage.h"
#include "plan/purged_batches.h"
#include "relation/partition/archive.h"
#include "run/maintenance/cold_storage.h"
#include "run/result.h"
#include "run/step.h"
#include "run/worker/small_run.h"
#include "util/json.h"
#include "util/scope.h"
#include "write/cold_rows.h"

typedef struct CopyColdRowsContext
{
	const Model *from;
	List *entries;
	const BatchState *entry;
	RowCounts counts;
} CopyColdRowsContext;

/* A copy of a list of flat structs, which outlasts the step. */
static List *
keep_list(const RunState *run, const List *items, Size size)
{
	MemoryContext context = MemoryContextSwitchTo(run->context);
	List *kept = NIL;
	const ListCell *cell;

	foreach (cell, items)
		kept = lappend(kept, memcpy(palloc(size), lfirst(cell), size));
	MemoryContextSwitchTo(context);
	return kept;
}

static void
add_to_summary(RunState *run, const char *phrase)
{
	run->summary = run->summary != NULL ? psprintf("%s; %s", run->summary, phrase) : phrase;
}

static void
close_batches(RunState *run, void *due)
{
	const CompiledModel *compiled = model_compile(run->model, &run->macro_values);

	/* While a changed definition is half built, the live version is not refreshed. */
	if (model_by_id(run->model->model_id, VERSION_NEXT) != NULL)
		return;
	cold_storage_end_run(compiled, run->spec, run->spec->catches_up && run->deferred == 0);
	*(List **) due =
		keep_list(run, archive_list_due(compiled, cold_storage_edge(compiled, run->spec)),
				  sizeof(PartitionInfo));
}

static void
archive(RunState *run, void *part)
{
	small_run_give_up(run);
	archive_partition(run->model, part);
}

static void
warn_of_failure(const RunState *run, const ErrorData *error)
{
	ereport(WARNING, (errcode(error->sqlerrcode),
					  errmsg("could not apply cold_storage to model \"%s\"", run->model->name),
					  errdetail("%s", failure_text(error)), errhint("The next run tries again.")));
}

static void
archive_all(RunState *run, const List *due)
{
	int done = 0;
	bool warned = false;
	const ListCell *cell;

	foreach (cell, due)
	{
		const ErrorData *error = step_as_owner(run, archive, lfirst(cell));

		if (error == NULL)
			done++;
		else if (error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE)
			break;
		else if (!warned)
		{
			warn_of_failure(run, error);
			warned = true;
		}
	}
	if (done > 0)
		add_to_summary(run, psprintf("%s %d cold %s", archive_participle(run->model), done,
									 done == 1 ? "partition" : "partitions"));
	if (done < list_length(due))
		add_to_summary(run,
					   psprintf("%d cold %s yet to be %s", list_length(due) - done,
								list_length(due) - done == 1 ? "partition is" : "partitions are",
								archive_participle(run->model)));
}

void
cold_storage_step_run(RunState *run)
{
	List *due = NIL;
	const ErrorData *error;

	if (run->cold_changes > 0)
		add_to_summary(
			run, psprintf("left " INT64_FORMAT " cold %s", run->cold_changes,
						  run->cold_changes == 1 ? "batch as it was" : "batches as they were"));
	if (run->model->options.cold_storage == NULL || run->counters->stopped)
		return;
	error = step_as_owner(run, close_batches, &due);
	if (error != NULL)
		warn_of_failure(run, error);
	else
		archive_all(run, due);
}

/* A backfill that rebuilds the model has no plan of its own: what it reopens is not copied. */
static void
reopen(RunState *run, void *arg)
{
	const CompiledModel *compiled = model_compile(run->model, &run->macro_values);
	const ColdReopening *reopening = cold_storage_find_reopening(compiled, run->spec);

	if (reopening != NULL)
		cold_storage_store_reopening(compiled, run->spec, reopening);
}

static void
list_cold_batches(RunState *run, void *arg)
{
	CopyColdRowsContext *copy = arg;

	copy->entries =
		keep_list(run, cold_rows_list(copy->from, model_compile(run->model, &run->macro_values)),
				  sizeof(BatchState));
}

static void
copy_cold_batch(RunState *run, void *arg)
{
	CopyColdRowsContext *copy = arg;

	copy->counts = cold_rows_copy_to_version(
		copy->from, model_compile(run->model, &run->macro_values), *copy->entry);
}

bool
cold_storage_step_fill_version(RunState *run, Model *next)
{
	Model *live = run->model;
	CopyColdRowsContext copy = {live};
	ErrorData *error;

	if (next->strategy->planner != PLANNER_BATCHES)
		return true;
	error = run->spec->recomputes_range ? step_as_owner(run, reopen, NULL) : NULL;
	run->model = next;
	if (error == NULL)
		error = step_as_owner(run, list_cold_batches, &copy);
	for (int i = 0; error == NULL && i < list_length(copy.entries); i++)
	{
		copy.entry = list_nth(copy.entries, i);
		error = step_as_owner(run, copy_cold_batch, &copy);
		if (error == NULL)
			result_add(run, 0, 0, copy.counts);
	}
	run->model = live;
	if (error != NULL)
		result_stop(run, error);
	return error == NULL;
}

static void
copy_cold_age(Model *model, const Model *live)
{
	JsonMember option = {"cold_storage", json_get(live->options.cold_storage, "after")};

	model_set_config(model, options_normalize(model->config, list_make1(&option)));
}

/*
 * Close the batches that are due: those that were so at the last run, which may not have had the
 * option, and of the others those whose sources are purged.
 */
static void
close_due_batches(void *arg)
{
	const Model *live = arg;
	BuiltDefinition *built = built_definition_read(live);
	const CompiledModel *compiled;
	MacroValues macro_values = {.run_started_at = GetCurrentTimestamp()};
	RangeSet *due;
	SavedContext scope;

	if (built == NULL || built->model.strategy->planner != PLANNER_BATCHES)
		return;
	copy_cold_age(&built->model, live);
	macro_values.vars = built->model.options.vars;
	scope = model_enter(&built->model);
	compiled = model_compile(&built->model, &macro_values);
	cold_storage_begin_run(compiled,
						   &(RunSpec){.as_of.instant = Max(freshness_read(live).refreshed_at, 0)});
	due = rangeset_of((TimeRange){
		AXIS_START,
		cold_storage_edge(compiled, &(RunSpec){.as_of.instant = macro_values.run_started_at})});
	rangeset_remove_all(due, compiled->cold);
	cold_add(live->version_id, COLD_CLOSED, purge_find(compiled, due));
	scope_leave(scope);
}

/* A backfill may have added rows to a batch that is cold in both versions. */
static void
reopen_smaller_batches(const Model *live, const CompiledModel *compiled)
{
	const Model *previous = compiled->model;
	const RangeSet *cold = cold_read(live->version_id, COLD_CLOSED);
	RangeSet *smaller = rangeset_create();
	ListCell *cell;

	foreach (cell, batch_state_lines(live->version_id))
	{
		const BatchStateLine *line = lfirst(cell);

		if (line->row_count > 0 && rangeset_contains(cold, line->range.start) &&
			line->row_count > batch_state_row_count(previous->version_id, line->range))
			rangeset_add(smaller, line->range);
	}
	cold_remove(previous->version_id, COLD_CLOSED, smaller);
	rangeset_remove_all(compiled->cold, smaller);
}

void
cold_storage_step_fill_previous(const Model *live, Model *previous)
{
	const CompiledModel *compiled;
	SavedContext scope;
	ListCell *cell;

	if (live->options.cold_storage != NULL)
	{
		/* A query that no longer works must not stand in the way back. */
		(void) try_in_subxact(close_due_batches, unconstify(Model *, live));

		/* Without the option, the next purge of a source would remove rows. */
		if (previous->strategy->planner == PLANNER_BATCHES &&
			previous->options.cold_storage == NULL && previous->options.expires_after.text == NULL)
			copy_cold_age(previous, live);
	}

	/* What a backfill left undone is as cold as it was. */
	cold_add(live->version_id, COLD_CLOSED, cold_read(live->version_id, COLD_REOPENED));
	cold_remove(live->version_id, COLD_REOPENED, rangeset_of(RANGE_ALL));
	if (cold_read(live->version_id, COLD_CLOSED)->count == 0)
		return;

	scope = model_enter(previous);
	compiled = model_compile(previous, NULL);
	if (cold_storage_has_same_batches(built_definition_read(live), compiled))
	{
		reopen_smaller_batches(live, compiled);
		foreach (cell, cold_rows_list(live, compiled))
			(void) cold_rows_copy_to_version(live, compiled, *(BatchState *) lfirst(cell));
	}
	else if (cold_row_count(live->version_id, cold_read(live->version_id, COLD_CLOSED)) > 0)
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("cannot roll back model \"%s\", because it would lose its cold rows",
						live->name),
				 errdetail("The previous version does not have the same batches."),
				 errhint("If the sources still have all rows, remove cold_storage and backfill "
						 "from '-infinity' first.")));
	scope_leave(scope);
}
