/*
 * hooks.c
 *	  Running the options pre_hook and post_hook.
 *
 * A pre_hook may load the sources, so it runs before the run looks at them, and so in every run.
 * Only one with min_rows has to wait for the plan.
 *
 * Before a run writes anything, it records in the catalog that its post_hook is pending.  The hook
 * and the removal of that record commit together, so no failure or crash loses it or has it run
 * twice.
 */
#include "postgres.h"

#include "access/xact.h"
#include "tcop/tcopprot.h"
#include "tcop/utility.h"
#include "utils/lsyscache.h"

#include "analyze/query.h"
#include "catalog/options/hooks.h"
#include "catalog/options/options.h"
#include "run/hooks.h"
#include "run/result.h"
#include "run/step.h"

typedef struct HookErrorContext
{
	const Model *model;
	const char *option;
	const char *sql;
} HookErrorContext;

typedef struct HookRunContext
{
	const RunState *run;
	const char *option;
	int64 from_rows; /* the hooks whose min_rows is from this to the next */
	int64 rows;
} HookRunContext;

static void
hook_error_callback(void *arg)
{
	const HookErrorContext *place = arg;
	int position = geterrposition();

	if (position > 0)
	{
		errposition(0);
		internalerrposition(position);
		internalerrquery(place->sql);
	}
	errcontext("%s of model \"%s\"", place->option, place->model->name);
}

static void
check_statement(const char *option, Node *statement)
{
	const char *tag = GetCommandTagName(CreateCommandTag(statement));

	if (IsA(statement, IndexStmt) && ((IndexStmt *) statement)->concurrent)
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("a %s cannot create an index concurrently", option),
						errhint("The option indexes declares the model's own.")));
	if (IsA(statement, TransactionStmt) ||
		(IsA(statement, VacuumStmt) && ((VacuumStmt *) statement)->is_vacuumcmd))
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED), errmsg("a %s cannot be %s", option, tag),
				 errdetail("A hook runs inside a transaction of the run.")));
	if (IsA(statement, CopyStmt) && ((CopyStmt *) statement)->filename == NULL)
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("a %s cannot copy to or from the client", option)));
}

/* Names are looked up only when it runs, since one statement may make what the next one needs. */
static void
check_option(const Model *model, const char *option)
{
	HookErrorContext place = {model, option};
	ErrorContextCallback context = {error_context_stack, hook_error_callback, &place};
	const Node *last = NULL;
	ListCell *hook;
	ListCell *cell;

	error_context_stack = &context;
	foreach (hook, hooks_of(model, option))
	{
		place.sql = ((Hook *) lfirst(hook))->sql;
		foreach (cell, pg_parse_query(place.sql))
		{
			last = lfirst_node(RawStmt, cell)->stmt;
			check_statement(option, lfirst_node(RawStmt, cell)->stmt);
		}
	}
	error_context_stack = context.previous;
	if (last != NULL && IsA(last, VariableSetStmt))
		ereport(WARNING,
				(errmsg("the SET in the %s of model \"%s\" has no effect", option, model->name),
				 errdetail("It lasts only for the hook's later statements."),
				 errhint("The option settings applies to the whole run.")));
}

void
hooks_check(const Model *model)
{
	check_option(model, "pre_hook");
	check_option(model, "post_hook");
}

static void
run_sql(const RunState *run, const char *sql)
{
	TimeRange window = {run->spec->start.instant, run->spec->end.instant};
	ListCell *raw;
	ListCell *cell;

	foreach (raw, pg_parse_query(sql))
	{
		CommandCounterIncrement();
		foreach (cell, pg_analyze_and_rewrite_fixedparams(lfirst(raw), sql, NULL, 0, NULL))
		{
			const Query *query = statement_bind(lfirst(cell), &run->macro_values, window);

			if (query->commandType == CMD_UTILITY)
				sql_run_utility(query->utilityStmt, sql);
			else
				(void) sql_scan_tree(query, NULL, NULL, NULL);
		}
	}
	CommandCounterIncrement();
}

static void
attempt_option(void *arg)
{
	const HookRunContext *attempt = arg;
	SavedContext scope = scope_enter_settings();
	ListCell *cell;

	foreach (cell, hooks_of(attempt->run->model, attempt->option))
	{
		const Hook *hook = lfirst(cell);

		if (hook->min_rows >= attempt->from_rows && hook->min_rows <= attempt->rows)
			run_sql(attempt->run, hook->sql);
	}
	scope_leave(scope);
}

/* A run's result keeps no context, so the message has to name the hook. */
static void
run_or_report(const RunState *run, const char *option, int64 from_rows, int64 rows)
{
	const ErrorData *error =
		try_in_subxact(attempt_option, &(HookRunContext){run, option, from_rows, rows});

	if (error != NULL)
		ereport(
			ERROR,
			(errcode(error->sqlerrcode),
			 errmsg("the %s of model \"%s\" failed: %s", option, run->model->name, error->message),
			 error->detail != NULL ? errdetail_internal("%s", error->detail) : 0,
			 error->hint != NULL ? errhint("%s", error->hint)
								 : errhint("The next run of the model tries it again.")));
}

static bool
has_hook(const RunState *run, const char *option)
{
	return options_lookup(run->model, option) != NULL;
}

bool
hooks_are_due(const RunState *run)
{
	return !run->hooks_begun && (has_hook(run, "pre_hook") || has_hook(run, "post_hook"));
}

static void
mark_post_hook_pending(RunState *run, void *arg)
{
	if (has_hook(run, "post_hook"))
		hook_owe(run->model->model_id, run->counters->result.run_id);
}

void
hooks_run_pre(RunState *run, int64 estimated_rows)
{
	run_or_report(run, "pre_hook", run->pre_hooks_below, estimated_rows);
	run->pre_hooks_below = Max(run->pre_hooks_below, estimated_rows + 1);
	if (get_rel_name(run->model->relid) == NULL)
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_IN_USE),
				 errmsg("the pre_hook of model \"%s\" cannot drop the model", run->model->name),
				 errhint("To start from no rows, run it with full_refresh => true.")));
}

void
hooks_begin(RunState *run, int64 estimated_rows)
{
	hooks_run_pre(run, estimated_rows);
	mark_post_hook_pending(run, NULL);
	run->hooks_begun = true;
}

static void
run_without_min_rows(RunState *run, void *arg)
{
	hooks_run_pre(run, 0);
}

ErrorData *
hooks_before_plan(RunState *run)
{
	if (!has_hook(run, "pre_hook") || run->pre_hooks_below > 0 || run->model->strategy->keeps_rows)
		return NULL;
	return step_retry(run, run_without_min_rows, NULL, 0);
}

/* As incr.plan estimates them, but only as far as a min_rows needs it. */
static int64
estimate_rows(const RunState *run, const RunPlan *plan)
{
	const CompiledModel *compiled = NULL;
	double enough = 0;
	double rows = 0;
	ListCell *cell;

	foreach (cell, hooks_of(run->model, "pre_hook"))
		enough = Max(enough, (double) ((Hook *) lfirst(cell))->min_rows);
	for (const Unit *unit = plan->units; rows < enough && unit < plan->units + plan->count; unit++)
	{
		rows += (double) unit->keys;
		if (unit->kind != UNIT_BATCH && unit->kind != UNIT_WHOLE)
			continue;
		compiled = compiled != NULL ? compiled : model_compile(run->model, &run->macro_values);
		rows += (double) sql_tree_rows(compiled_restrict(compiled, plan_slice(compiled, unit)));
	}
	return (int64) Min(rows, 1e18);
}

/*
 * A unit that counts as no batch may still write: the undated rows, a stretch that expired, or one
 * in the future that loses its rows.
 */
static bool
has_work(const RunState *run, const RunPlan *plan)
{
	for (const Unit *unit = plan->units; unit < plan->units + plan->count; unit++)
	{
		if (unit->batches > 0 || unit->kind == UNIT_EXPIRED ||
			(unit->kind == UNIT_BATCH && unit->reason != REASON_RECENT) ||
			(unit->kind == UNIT_EMPTY &&
			 batch_state_row_count(run->model->version_id, unit->range) > 0))
			return true;
	}
	return false;
}

static void
begin_if_needed(RunState *run, void *plan)
{
	if (has_work(run, plan))
		hooks_begin(run, estimate_rows(run, plan));
}

ErrorData *
hooks_before_units(RunState *run, const RunPlan *plan)
{
	if (!hooks_are_due(run) || run->model->strategy->keeps_rows || plan->count == 0)
		return NULL;
	return step_retry(run, begin_if_needed, unconstify(RunPlan *, plan), 0);
}

static void
run_pending_post_hook(RunState *run, void *ran)
{
	RunResult result = result_read(run->counters);
	int64 earlier_rows;

	*(bool *) ran = hook_take_debt(run->model->model_id, result.run_id, &earlier_rows);
	if (*(bool *) ran)
		run_or_report(run, "post_hook", 0, earlier_rows + row_counts_total(result.rows));
}

void
hooks_finish_run(RunState *run)
{
	RunResult result = result_read(run->counters);
	bool wrote = row_counts_total(result.rows) > 0;
	bool got_through =
		wrote || run->counters->keys > 0 ||
		(run->model->strategy->planner != PLANNER_KEYS && result.batches > result.failed);
	bool worked = got_through || (result.sqlerrcode == 0 && run->summary != NULL);
	ErrorData *error = NULL;
	bool ran = false;

	if (!has_hook(run, "post_hook"))
		return;

	/* It had no units, as when it only altered the table. */
	if (worked && !run->hooks_begun)
		error = step_as_owner(run, mark_post_hook_pending, NULL);
	if (error == NULL && !run->counters->stopped && (result.sqlerrcode == 0 || got_through))
		error = step_retry(run, run_pending_post_hook, &ran, sizeof(ran));
	if (error != NULL)
		result_stop(run, error);
	else if (ran && !worked && !run->hooks_begun)
		run->summary = "ran the post_hook that an earlier run left undone";
}
