/*
 * analyze_cluster.c
 *	  Analyzing and clustering what a run has changed much of.
 *
 * The server's statistics counters, before and after the run, show how much was written to each
 * partition, by any worker.  Smaller changes are left to autovacuum, which adds them up.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "pgstat.h"
#include "utils/lsyscache.h"

#include "relation/config/cluster.h"
#include "relation/statistics.h"
#include "run/maintenance/analyze_cluster.h"
#include "run/result.h"
#include "run/step.h"
#include "run/worker/small_run.h"
#include "util/scope.h"

/* A large change is of at least so many rows, and of such a share of those that were there. */
#define LARGE_ROWS 1000
#define ANALYZE_SHARE 0.1
#define CLUSTER_SHARE 0.2

#define LOCK_TIMEOUT "1ms"

/* A table that holds rows: the model's own, or a partition. */
typedef struct LeafActivity
{
	Oid relid; /* first, since they are sorted by it */
	int64 writes;
	double rows;
	bool is_new_partition;
	bool reordered;
} LeafActivity;

struct TableActivity
{
	Oid relid;
	bool partitioned;
	double rows; /* of all leaves, as far as can be told */
	int count;
	LeafActivity leaves[FLEXIBLE_ARRAY_MEMBER];
};

typedef struct ChangesContext
{
	TableActivity
		*changes; /* with the writes of this run, and the rows from before them; or NULL */
	bool parent_is_due;
} ChangesContext;

static bool
is_large(double change, double rows, double share)
{
	return change >= LARGE_ROWS && change >= share * rows;
}

static TableActivity *
read_activity(const RunState *run)
{
	Oid table = run->model->relid;
	bool partitioned = get_rel_relkind(table) == RELKIND_PARTITIONED_TABLE;
	List *relids = partitioned ? find_inheritance_children(table, NoLock) : list_make1_oid(table);
	TableActivity *activity = MemoryContextAllocZero(
		run->context, offsetof(TableActivity, leaves) + list_length(relids) * sizeof(LeafActivity));
	ListCell *cell;

	activity->relid = table;
	activity->partitioned = partitioned;
	list_sort(relids, list_oid_cmp);
	pgstat_clear_snapshot();
	foreach (cell, relids)
	{
		Oid relid = lfirst_oid(cell);
		RowCounters statistics = statistics_counters(relid);
		LeafActivity leaf = {relid, statistics.written, statistics_rows(relid)};

		if (!run->mode->commits)
			leaf.writes += statistics_unreported(relid);
		activity->rows += Max(leaf.rows, (double) statistics.live);
		activity->leaves[activity->count++] = leaf;
	}
	pgstat_clear_snapshot();
	return activity;
}

void
analyze_cluster_begin(RunState *run)
{
	if (run->activity == NULL && run->model->version_state == VERSION_LIVE)
		run->activity = read_activity(run);
}

static void
subtract_earlier(LeafActivity *leaf, const RunState *run)
{
	const LeafActivity *before = bsearch(&leaf->relid, run->activity->leaves, run->activity->count,
										 sizeof(LeafActivity), oid_cmp);

	if (before != NULL)
	{
		leaf->writes -= before->writes;
		leaf->rows = before->rows;
	}
	else if (leaf->relid != run->model->relid)
	{
		/* It was analyzed with the rows that it was made with. */
		leaf->writes -= (int64) leaf->rows;
		leaf->is_new_partition = true;
	}
}

static bool
wrote_much(RunState *run)
{
	return row_counts_total(result_read(run->counters).rows) >= LARGE_ROWS ||
		   run->model->relid != run->activity->relid;
}

/*
 * Autovacuum never analyzes a partitioned table.  So that small runs add up there too, its size is
 * checked whenever it has gained or lost a partition.
 */
static void
find_changes(RunState *run, void *arg)
{
	ChangesContext *state = arg;
	Oid table = run->model->relid;
	double known_rows = statistics_rows(table);
	double written = (double) row_counts_total(result_read(run->counters).rows);
	TableActivity *changes;

	if (!wrote_much(run) &&
		list_length(find_inheritance_children(table, NoLock)) == run->activity->count)
		return;
	state->changes = changes = read_activity(run);
	for (int i = 0; i < changes->count; i++)
		subtract_earlier(&changes->leaves[i], run);
	state->parent_is_due =
		changes->partitioned &&
		is_large(Max(written, fabs(changes->rows - known_rows)), known_rows, ANALYZE_SHARE);
}

static void
analyze_leaf(RunState *run, void *arg)
{
	const LeafActivity *leaf = arg;

	scope_set("lock_timeout", LOCK_TIMEOUT);
	if (leaf->is_new_partition)
		statistics_gather_cheaply(leaf->relid, leaf->rows + (double) leaf->writes);
	else
		statistics_gather(leaf->relid);
}

static void
cluster_leaf(RunState *run, void *arg)
{
	LeafActivity *leaf = arg;

	/* Inline, readers would wait until the caller's transaction ends. */
	if (!scope_commits_soon() || !cluster_is_due(run->model, leaf->relid))
		return;
	small_run_give_up(run);
	cluster_rewrite(run->model, leaf->relid);
	leaf->reordered = true;
}

static void
analyze_parent(RunState *run, void *activity)
{
	scope_set("lock_timeout", LOCK_TIMEOUT);
	statistics_gather_cheaply(run->model->relid, ((TableActivity *) activity)->rows);
}

static bool
try_step(RunState *run, StepFunction function, void *arg)
{
	const ErrorData *error = step_as_owner(run, function, arg);

	if (error != NULL && error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE)
		ereport(WARNING, (errcode(error->sqlerrcode),
						  errmsg("could not analyze or cluster model \"%s\"", run->model->name),
						  errdetail("%s", failure_text(error))));
	return error == NULL;
}

static void
maintain_leaf(RunState *run, LeafActivity *leaf)
{
	if (!is_large((double) leaf->writes, leaf->rows, ANALYZE_SHARE) ||
		!try_step(run, analyze_leaf, leaf))
		return;
	if (run->model->options.cluster_by != NIL &&
		is_large((double) leaf->writes, leaf->rows, CLUSTER_SHARE) &&
		try_step(run, cluster_leaf, leaf) && leaf->reordered)
		(void) try_step(run, analyze_leaf, leaf);
}

void
analyze_cluster_run(RunState *run)
{
	ChangesContext state = {0};

	if (run->activity == NULL || run->counters->stopped ||
		!(wrote_much(run) || run->activity->partitioned))
		return;
	if (run->mode->commits)
		pgstat_report_stat(true);
	if (!try_step(run, find_changes, &state) || state.changes == NULL)
		return;
	for (int i = 0; i < state.changes->count; i++)
		maintain_leaf(run, &state.changes->leaves[i]);
	if (state.parent_is_due)
		(void) try_step(run, analyze_parent, state.changes);
}
