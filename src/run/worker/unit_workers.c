/*
 * unit_workers.c
 *	  Sharing the units of a plan among workers.
 *
 * The worker that planned holds the model's run lock for all, and the others end before it does. It
 * takes no unit while it has any: it alone reads their messages, so it must never wait for a lock
 * that one of them holds.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "run/run.h"
#include "util/bgworker.h"

#define POLL_MS 500

/* Followed by the request. */
typedef struct UnitWorkersShared
{
	RunCounters counters;
	int32 model_id;
	bool all_or_nothing; /* as in the leader's Run */
	bool scan_once;
	int share; /* how many units to take at a time */
	int count;
	Unit units[FLEXIBLE_ARRAY_MEMBER];
} UnitWorkersShared;

typedef struct Team
{
	RunState *run;
	int size;
} Team;

typedef struct Joining
{
	RunState run;
	RunMode host;
	UnitWorkersShared *board;
	MemoryContext context;
} Joining;

extern PGDLLEXPORT void incr_team_member(void *shared);

static Size
board_size(int count)
{
	return MAXALIGN(offsetof(UnitWorkersShared, units) + count * sizeof(Unit));
}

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

/* False if there was none left. */
static bool
do_next_share(RunState *run, UnitWorkersShared *board)
{
	int first;

	SpinLockAcquire(&board->counters.mutex);
	first = board->counters.stopped ? board->count : board->counters.next_unit;
	board->counters.next_unit = Min(first + board->share, board->count);
	SpinLockRelease(&board->counters.mutex);

	if (first == board->count)
		return false;
	do_units(run, &board->units[first], Min(board->share, board->count - first), board->scan_once);
	return true;
}

static void
join(void *arg)
{
	Joining *joining = arg;
	MemoryContext context = MemoryContextSwitchTo(joining->context);
	Model *model = model_by_id(joining->board->model_id);

	if (model != NULL)
	{
		(void) change_keep_layout(model);
		run_begin(&joining->run, &joining->host, model, &joining->board->counters);
		joining->run.all_or_nothing = joining->board->all_or_nothing;
	}
	MemoryContextSwitchTo(context);
}

void
incr_team_member(void *shared)
{
	UnitWorkersShared *board = shared;
	Joining joining = {
		.host = {request_load((char *) board + board_size(board->count)), true, NULL},
		.board = board,
		.context = CurrentMemoryContext,
	};

	step_require(&joining.host, join, &joining);
	while (joining.run.model != NULL && do_next_share(&joining.run, board))
		continue;
}

static void
lead(WorkerGroup *group, void *arg)
{
	const Team *team = arg;
	RunState *run = team->run;
	RunCounters *own = run->counters;
	UnitWorkersShared *board = worker_group_shared(group);
	int size = 0;

	while (size < team->size && worker_group_launch(group))
		size++;
	if (size < team->size)
		ereport(NOTICE, (errmsg("model \"%s\" runs with %d of the %d workers asked for",
								run->model->name, Max(size, 1), team->size),
						 errdetail("No more background worker slots are free."),
						 errhint("The server's max_worker_processes sets their number.")));

	run->counters = &board->counters;
	while (size == 0 && do_next_share(run, board))
		continue;
	while (worker_group_poll(group, POLL_MS))
		progress_update(run);
	*own = board->counters;
	run->counters = own;
}

void
unit_workers_run_plan(RunState *run, const RunPlan *plan)
{
	const RunRequest *request = run->host->request;
	Team team = {run, 0};
	WorkerGroup *group;
	UnitWorkersShared *board;

	for (int i = 0; i < plan->count && team.size < request->threads; i++)
		team.size += plan->units[i].kind != UNIT_EMPTY && plan->units[i].batches > 0;
	if (team.size > 1 && !run->host->commits)
		ereport(NOTICE, (errmsg("model \"%s\" runs with no workers, though %d were asked for",
								run->model->name, request->threads),
						 errdetail("The run is inside your transaction.")));
	if (team.size <= 1 || !run->host->commits)
	{
		do_units(run, plan->units, plan->count, plan->scan_once);
		return;
	}

	group = worker_group_create("incr_team_member", MyDatabaseId,
								board_size(plan->count) + request_size(request));
	board = worker_group_shared(group);
	board->counters = *run->counters;
	board->counters.next_unit = 0;
	board->model_id = run->model->id;
	board->all_or_nothing = run->all_or_nothing;
	board->scan_once = plan->scan_once;
	board->share = plan->scan_once ? (plan->count + team.size - 1) / team.size : 1;
	board->count = plan->count;
	memcpy(board->units, plan->units, plan->count * sizeof(Unit));
	request_store(request, (char *) board + board_size(plan->count));
	worker_group_supervise(group, lead, &team);
}
