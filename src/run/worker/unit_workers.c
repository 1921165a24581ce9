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
typedef struct Board
{
	Tally tally;
	int32 model_id;
	bool all_or_nothing; /* as in the leader's Run */
	bool scan_once;
	int share; /* how many units to take at a time */
	int count;
	Unit units[FLEXIBLE_ARRAY_MEMBER];
} Board;

typedef struct Team
{
	Run *run;
	int size;
} Team;

typedef struct Joining
{
	Run run;
	Host host;
	Board *board;
	MemoryContext context;
} Joining;

extern PGDLLEXPORT void incr_team_member(void *shared);

static Size
board_size(int count)
{
	return MAXALIGN(offsetof(Board, units) + count * sizeof(Unit));
}

static void
do_units(Run *run, const Unit *units, int count, bool scan_once)
{
	if (scan_once)
		spool_run_units(run, units, count);
	else
	{
		for (int i = 0; i < count; i++)
			unit_run(run, &units[i], NULL, NULL);
	}
}

/* False if there was none left. */
static bool
do_next_share(Run *run, Board *board)
{
	int first;

	SpinLockAcquire(&board->tally.mutex);
	first = board->tally.stopped ? board->count : board->tally.next_unit;
	board->tally.next_unit = Min(first + board->share, board->count);
	SpinLockRelease(&board->tally.mutex);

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
		run_begin(&joining->run, &joining->host, model, &joining->board->tally);
		joining->run.all_or_nothing = joining->board->all_or_nothing;
	}
	MemoryContextSwitchTo(context);
}

void
incr_team_member(void *shared)
{
	Board *board = shared;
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
lead(Crew *crew, void *arg)
{
	const Team *team = arg;
	Run *run = team->run;
	Tally *own = run->tally;
	Board *board = crew_shared(crew);
	int size = 0;

	while (size < team->size && crew_hire(crew))
		size++;
	if (size < team->size)
		ereport(NOTICE, (errmsg("model \"%s\" runs with %d of the %d workers asked for",
								run->model->name, Max(size, 1), team->size),
						 errdetail("No more background worker slots are free."),
						 errhint("The server's max_worker_processes sets their number.")));

	run->tally = &board->tally;
	while (size == 0 && do_next_share(run, board))
		continue;
	while (crew_poll(crew, POLL_MS))
		progress_update(run);
	*own = board->tally;
	run->tally = own;
}

void
team_run_plan(Run *run, const RunPlan *plan)
{
	const Request *request = run->host->request;
	Team team = {run, 0};
	Crew *crew;
	Board *board;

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

	crew = crew_create("incr_team_member", MyDatabaseId,
					   board_size(plan->count) + request_size(request));
	board = crew_shared(crew);
	board->tally = *run->tally;
	board->tally.next_unit = 0;
	board->model_id = run->model->id;
	board->all_or_nothing = run->all_or_nothing;
	board->scan_once = plan->scan_once;
	board->share = plan->scan_once ? (plan->count + team.size - 1) / team.size : 1;
	board->count = plan->count;
	memcpy(board->units, plan->units, plan->count * sizeof(Unit));
	request_store(request, (char *) board + board_size(plan->count));
	crew_supervise(crew, lead, &team);
}
