/*
 * unit_workers.c
 *	  Running the units of a plan in a pool of workers.  A job is some consecutive units.
 *
 * The worker that made the plan leads the pool.  It holds the model's run lock for all of them.
 */
#include "postgres.h"

#include "run/result.h"
#include "run/step.h"
#include "run/unit/shared_scan.h"
#include "run/unit/unit.h"
#include "run/worker/pool.h"
#include "run/worker/unit_workers.h"

typedef struct UnitWorkersShared
{
	RunCounters counters;
	int32 version_id;
	bool all_or_nothing; /* as in the leader's RunState */
	bool scan_once;
	Unit units[FLEXIBLE_ARRAY_MEMBER];
} UnitWorkersShared;

typedef struct UnitsJob
{
	int first;
	int count;
} UnitsJob;

typedef struct UnitPoolState
{
	const RunState *run;
	int next; /* unit to hand out */
	int count;
	int units_per_job;
} UnitPoolState;

typedef struct UnitWorkerState
{
	RunState run; /* has no model if that was dropped */
	RunMode mode;
	UnitWorkersShared *shared;
	MemoryContext context;
} UnitWorkerState;

extern PGDLLEXPORT void incr_units_job(PoolWorker *worker, const void *arg);

static void
do_units(RunState *run, const Unit *units, int count, bool scan_once)
{
	if (scan_once)
		shared_scan_run_units(run, units, count);
	else
	{
		for (int i = 0; i < count; i++)
			unit_run(run, &units[i], NULL, NULL);
	}
}

static void
join_run(void *arg)
{
	UnitWorkerState *state = arg;
	MemoryContext context = MemoryContextSwitchTo(state->context);
	Model *model = model_load_version_for_run(state->shared->version_id);

	if (model != NULL)
	{
		run_begin(&state->run, &state->mode, model, &state->shared->counters);
		state->run.all_or_nothing = state->shared->all_or_nothing;
	}
	MemoryContextSwitchTo(context);
}

void
incr_units_job(PoolWorker *worker, const void *arg)
{
	const UnitsJob *job = arg;
	UnitWorkersShared *shared = worker->shared;
	UnitWorkerState *state = worker->state;

	if (state == NULL)
	{
		worker->state = state = palloc(sizeof(UnitWorkerState));
		*state = (UnitWorkerState){
			.mode = {worker->request, true}, .shared = shared, .context = CurrentMemoryContext};
		step_require(&state->mode, join_run, state);
	}
	if (state->run.model != NULL)
		do_units(&state->run, &shared->units[job->first], job->count, shared->scan_once);
}

static bool
has_units(WorkerPool *pool)
{
	const UnitPoolState *state = pool->arg;

	return state->next < state->count && !((UnitWorkersShared *) pool->shared)->counters.stopped;
}

static void
start_units(WorkerPool *pool, int worker, void *job)
{
	UnitPoolState *state = pool->arg;
	int count = Min(state->units_per_job, state->count - state->next);

	*(UnitsJob *) job = (UnitsJob){state->next, count};
	state->next += count;
}

static void
report_units(WorkerPool *pool)
{
	RunState run = *((UnitPoolState *) pool->arg)->run;

	run.counters = &((UnitWorkersShared *) pool->shared)->counters;
	progress_update(&run);
}

static bool
run_in_pool(RunState *run, const RunPlan *plan, int workers)
{
	Size size = offsetof(UnitWorkersShared, units) + plan->count * sizeof(Unit);
	UnitWorkersShared *shared = palloc(size);
	UnitPoolState state = {run, 0, plan->count,
						   plan->scan_once ? (plan->count + workers - 1) / workers : 1};
	bool had_workers;

	shared->counters = *run->counters;
	shared->version_id = run->model->version_id;
	shared->all_or_nothing = run->all_or_nothing;
	shared->scan_once = plan->scan_once;
	memcpy(shared->units, plan->units, plan->count * sizeof(Unit));
	had_workers = pool_run(&(WorkerPool){.function = "incr_units_job",
										 .request = run->mode->request,
										 .size = workers,
										 .subject = psprintf("model \"%s\" runs", run->model->name),
										 .is_nested = true,
										 .job_size = sizeof(UnitsJob),
										 .shared = shared,
										 .shared_size = size,
										 .has_job = has_units,
										 .start_job = start_units,
										 .report_progress = report_units,
										 .arg = &state});
	*run->counters = shared->counters;
	pfree(shared);
	return had_workers;
}

void
unit_workers_run_plan(RunState *run, const RunPlan *plan)
{
	int threads = run->mode->request->threads;
	int workers = 0;

	for (int i = 0; i < plan->count && workers < threads; i++)
		workers += plan->units[i].kind != UNIT_EMPTY && plan->units[i].batches > 0;
	if (workers > 1 && !run->mode->commits)
		ereport(NOTICE, (errmsg("model \"%s\" runs with no workers, though %d were asked for",
								run->model->name, threads),
						 errdetail("The run is inside your transaction.")));
	if (workers <= 1 || !run->mode->commits || !run_in_pool(run, plan, workers))
		do_units(run, plan->units, plan->count, plan->scan_once);
}
