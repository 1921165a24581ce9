/*
 * stale.c
 *	  Whether a run of a model would have work to do.
 *
 * The checks go from cheap to costly.  The last ones are those of the run itself: comparing
 * the definition with what is built, and finding the rows that the clock has passed.
 */
#include "postgres.h"

#include "access/xact.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"

#include "capture/source_status.h"
#include "catalog/state/change_log.h"
#include "catalog/state/pending_work.h"
#include "plan/clock.h"
#include "plan/stale.h"
#include "util/scope.h"

/* The least that is not "for ever". */
#define NO_WAIT "1ms"

typedef struct StaleCheckContext
{
	const Model *model;
	const char *reason;
} StaleCheckContext;

static const char *
check_pending_work(const Model *model)
{
	PendingWork work = pending_work_read(model);

	if (work.redefined)
		return "its definition changed";
	if (work.rebuilding)
		return "a rebuild is not finished";
	if (work.skipped)
		return work.skip_message != NULL
				   ? psprintf("the last run was skipped: %s", work.skip_message)
				   : "the last run was skipped";
	if (work.invalidated)
		return "it was invalidated";
	if (work.held != NULL)
		return work.held;
	if (work.keys > 0)
		return psprintf("keys wait to be recomputed: " INT64_FORMAT, work.keys);
	if (work.batches > 0 && model->strategy->planner == PLANNER_BATCHES)
		return psprintf("batches wait to be recomputed: " INT64_FORMAT, work.batches);
	if (work.batches > 0)
		return "it waits to be recomputed";
	return work.incomplete ? "no run has yet done all that is due" : NULL;
}

static void
read_source_status(void *arg)
{
	StaleCheckContext *context = arg;

	context->reason = source_status_check(context->model);
}

/* A run or DDL that commits meanwhile may make the check fail, which must not fail the caller. */
static const char *
check_source_state(const Model *model)
{
	StaleCheckContext context = {model, NULL};
	ErrorData *error = try_in_subxact(read_source_status, &context);

	if (error == NULL)
		return context.reason;
	return error->sqlerrcode == ERRCODE_T_R_SERIALIZATION_FAILURE
			   ? NULL
			   : psprintf("its sources could not be checked: %s", error->message);
}

/* Other vars, given to the last run alone, are no reason to run it again. */
static void
compare_with_built(void *arg)
{
	StaleCheckContext *context = arg;
	const Model *model = model_load_version_for_run(context->model->version_id);
	MacroValues macro_values = {.run_started_at = GetCurrentTransactionStartTimestamp()};
	const BuiltDefinition *built = model != NULL ? built_definition_read(model) : NULL;
	const DefinitionDiff *diff;

	if (built == NULL)
		return;
	(void) model_enter(model);
	scope_set("lock_timeout", NO_WAIT);
	scope_set("client_min_messages", "error");
	LockRelationOid(model->relid, AccessShareLock);
	macro_values.vars = model->options.vars;
	macro_values.is_incremental = model->options.incremental_query != NULL;

	diff = definition_diff(built, model_compile(model, &macro_values));
	if (diff->aspects & ~ASPECT_VARS)
		context->reason = compare_summary(diff->differences, diff->aspects & ~ASPECT_VARS);
	else if (diff->aspects == 0)
		context->reason = clock_why_stale(diff->compiled);
}

/* The error is not shown, since it may quote a value that only the owner may see. */
static const char *
check_query(const Model *model)
{
	StaleCheckContext context = {model, NULL};
	ErrorData *error = dry_run_in_subxact(compare_with_built, &context);

	if (error == NULL)
		return context.reason;

	/* A rebuild may have switched to another version meanwhile. */
	return failure_is_contention(error) || get_rel_name(model->relid) == NULL
			   ? NULL
			   : "its query no longer works";
}

bool
model_is_stale(const Model *model, Staleness *staleness)
{
	*staleness = (Staleness){check_pending_work(model), false};
	if (staleness->reason == NULL)
		*staleness = (Staleness){check_source_state(model), true};
	if (staleness->reason == NULL && change_log_has_records(model->version_id))
		*staleness = (Staleness){"rows of its sources changed", false};
	if (staleness->reason == NULL)
		*staleness = (Staleness){check_query(model), true};
	return staleness->reason != NULL;
}
