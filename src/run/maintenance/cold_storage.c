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
#include "run/worker/small_run.h"
#include "util/failure.h"
#include "util/json.h"
#include "write/cold_rows.h"

typedef struct Handover
{
	const Model *from;
	List *entries;
	const LedgerEntry *entry;
	RowCounts counts;
} Handover;

/* A copy of a list of flat structs, which outlasts the step. */
static List *
keep_list(const Run *run, const List *items, Size size)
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
add_to_summary(Run *run, const char *phrase)
{
	run->summary = run->summary != NULL ? psprintf("%s; %s", run->summary, phrase) : phrase;
}

static void
close_batches(Run *run, void *due)
{
	const Recipe *recipe = recipe_make(run->model, &run->bindings);

	/* While a changed definition is half built, the live version is not refreshed. */
	if (model_by_identity(run->model->identity, STANDING_NEXT) != NULL)
		return;
	cooling_end_run(recipe, &run->goal, run->goal.command == COMMAND_RUN && run->deferred == 0);
	*(List **) due =
		keep_list(run, archive_list_due(recipe, cooling_edge(recipe, &run->goal)), sizeof(Part));
}

static void
archive(Run *run, void *part)
{
	shortcut_give_up(run);
	archive_partition(run->model, part);
}

static void
warn_of_failure(const Run *run, const ErrorData *error)
{
	ereport(WARNING, (errcode(error->sqlerrcode),
					  errmsg("could not apply cold_storage to model \"%s\"", run->model->name),
					  errdetail("%s", failure_text(error)), errhint("The next run tries again.")));
}

static void
archive_all(Run *run, const List *due)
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
retention_run(Run *run)
{
	List *due = NIL;
	const ErrorData *error;

	if (run->cold_changes > 0)
		add_to_summary(
			run, psprintf("left " INT64_FORMAT " cold %s", run->cold_changes,
						  run->cold_changes == 1 ? "batch as it was" : "batches as they were"));
	if (option_value(run->model, "cold_storage") == NULL || run->tally->stopped)
		return;
	error = step_as_owner(run, close_batches, &due);
	if (error != NULL)
		warn_of_failure(run, error);
	else
		archive_all(run, due);
}

/* A backfill that rebuilds the model has no plan of its own: what it reopens is not handed over. */
static void
reopen(Run *run, void *arg)
{
	cooling_before_plan(recipe_make(run->model, &run->bindings), &run->goal, false);
}

static void
list_heirlooms(Run *run, void *arg)
{
	Handover *handover = arg;

	handover->entries =
		keep_list(run, heirloom_list(handover->from, recipe_make(run->model, &run->bindings)),
				  sizeof(LedgerEntry));
}

static void
hand_over(Run *run, void *arg)
{
	Handover *handover = arg;

	handover->counts = heirloom_hand_over(handover->from, recipe_make(run->model, &run->bindings),
										  *handover->entry);
}

bool
retention_fill_version(Run *run, Model *next)
{
	Model *live = run->model;
	Handover handover = {live};
	ErrorData *error;

	if (next->strategy != STRATEGY_MICROBATCH)
		return true;
	error = run->goal.command == COMMAND_BACKFILL ? step_as_owner(run, reopen, NULL) : NULL;
	run->model = next;
	if (error == NULL)
		error = step_as_owner(run, list_heirlooms, &handover);
	for (int i = 0; error == NULL && i < list_length(handover.entries); i++)
	{
		handover.entry = list_nth(handover.entries, i);
		error = step_as_owner(run, hand_over, &handover);
		if (error == NULL)
			tally_add(run, 0, 0, handover.counts);
	}
	run->model = live;
	if (error != NULL)
		tally_stop(run, error);
	return error == NULL;
}

static void
freeze_as(Model *model, const Model *live)
{
	JsonMember option = {"cold_storage", json_get(option_value(live, "cold_storage"), "after")};

	model->config = options_normalize(model->config, list_make1(&option));
}

/*
 * Close the batches that are due: those that were so at the last run, which may not have had the
 * option, and of the others those whose sources are purged.
 */
static void
close_due_batches(void *arg)
{
	const Model *live = arg;
	Build *built = build_read(live);
	const Recipe *recipe;
	Bindings bindings = {.run_started_at = GetCurrentTimestamp()};
	RangeSet *due;
	Scope scope;

	if (built == NULL || built->model.strategy != STRATEGY_MICROBATCH)
		return;
	freeze_as(&built->model, live);
	bindings.vars = option_object(&built->model, "vars");
	scope = model_enter(&built->model);
	recipe = recipe_make(&built->model, &bindings);
	cooling_begin_run(recipe, &(Goal){.as_of.instant = Max(freshness_read(live).refreshed_at, 0)});
	due = rangeset_of((TimeRange){
		AXIS_START, cooling_edge(recipe, &(Goal){.as_of.instant = bindings.run_started_at})});
	rangeset_remove_all(due, recipe->cold);
	cold_add(live->id, COLD_CLOSED, purge_find(recipe, due));
	scope_leave(scope);
}

/* A backfill may have added rows to a batch that is cold in both versions. */
static void
reopen_smaller_batches(const Model *live, const Recipe *heir)
{
	const Model *previous = heir->model;
	const RangeSet *cold = cold_read(live->id, COLD_CLOSED);
	RangeSet *smaller = rangeset_create();
	ListCell *cell;

	foreach (cell, ledger_lines(live->id))
	{
		const LedgerLine *line = lfirst(cell);

		if (line->row_count > 0 && rangeset_contains(cold, line->range.start) &&
			line->row_count > ledger_row_count(previous->id, line->range))
			rangeset_add(smaller, line->range);
	}
	cold_remove(previous->id, COLD_CLOSED, smaller);
	rangeset_remove_all(heir->cold, smaller);
}

void
retention_fill_previous(const Model *live, Model *previous)
{
	const Recipe *heir;
	Scope scope;
	ListCell *cell;

	if (option_value(live, "cold_storage") != NULL)
	{
		/* A query that no longer works must not stand in the way back. */
		(void) scope_attempt(close_due_batches, unconstify(Model *, live));

		/* Without the option, the next purge of a source would remove rows. */
		if (previous->strategy == STRATEGY_MICROBATCH &&
			option_value(previous, "cold_storage") == NULL &&
			option_value(previous, "expires_after") == NULL)
			freeze_as(previous, live);
	}

	/* What a backfill left undone is as cold as it was. */
	cold_add(live->id, COLD_CLOSED, cold_read(live->id, COLD_REOPENED));
	cold_remove(live->id, COLD_REOPENED, rangeset_of(RANGE_ALL));
	if (cold_read(live->id, COLD_CLOSED)->count == 0)
		return;

	scope = model_enter(previous);
	heir = recipe_make(previous, NULL);
	if (cooling_has_same_batches(build_read(live), heir))
	{
		reopen_smaller_batches(live, heir);
		foreach (cell, heirloom_list(live, heir))
			(void) heirloom_hand_over(live, heir, *(LedgerEntry *) lfirst(cell));
	}
	else if (cold_row_count(live->id, cold_read(live->id, COLD_CLOSED)) > 0)
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("cannot roll back model \"%s\", because it would lose its cold rows",
						live->name),
				 errdetail("The previous version does not have the same batches."),
				 errhint("If the sources still have all rows, remove cold_storage and backfill "
						 "from '-infinity' first.")));
	scope_leave(scope);
}
