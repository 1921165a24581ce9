/*
 * run.h
 *	  One run of one model.  For this folder only.
 */
#ifndef INCR_RUN_RUN_H
#define INCR_RUN_RUN_H

#include "storage/spin.h"

#include "plan/plan.h"
#include "run/request.h"

/* How far the current model has come. */
typedef struct Progress
{
	slock_t mutex;
	NameData model;
	int64 done;
	int64 total;
	TimestampTz reported_at;
} Progress;

/* The process that runs the models of a request. */
typedef struct RunMode
{
	const RunRequest *request;
	bool commits; /* it is a worker; otherwise the run is inline */
	Progress *progress;
	bool is_small_run; /* inline, in place of a worker: any error undoes the whole run */
} RunMode;

/* What the workers of a run have in common. */
typedef struct RunCounters
{
	slock_t mutex;
	RunResult result;
	bool stopped;
	int64 table_rows; /* before the run, for max_delete */
	int64 keys;		  /* that were recomputed */
} RunCounters;

typedef struct PendingTestResults PendingTestResults;
typedef struct TableActivity TableActivity;

typedef struct RunState
{
	const RunMode *mode;
	Model *model;
	const RunSpec *spec;
	MacroValues macro_values;
	RunCounters *counters;
	MemoryContext context;	 /* lasts as long as the run */
	bool may_create_temp;	 /* it was not started from a security-restricted operation */
	bool all_or_nothing;	 /* a definition is being replaced, so no key goes through alone */
	int64 deferred;			 /* batches that max_batches has left */
	int64 cold_changes;		 /* as in a plan */
	TableActivity *activity; /* for ANALYZE: the table before the first write; or NULL */
	const char *summary;	 /* for the message of a run that succeeds */
	bool failure_probed;	 /* a failure has been checked for a cause that all units share */
	int failed_attempts;	 /* of sets of keys */
	PendingTestResults *test_results; /* of its data tests; or NULL */
	bool hooks_begun;
	int64 pre_hooks_below; /* those with a smaller min_rows have run */

	/* Only the process that holds the run lock has these. */
	int32 model_id;
	const char *skip_reason; /* or NULL */
	bool locked;
	bool has_work; /* false in a retry that finds no failure */
	Jsonb *vars;   /* for the log of runs */
	bool has_next; /* which other versions the model had when the run began */
	bool has_previous;
} RunState;

/* A result whose status is RUN_RUNNING says that there was nothing to retry. */
extern RunResult run_model(const RunMode *mode, int32 model_id, const char *skip_reason);

/* Fill in a RunState, which starts from zeroes.  Its memory is the current context. */
extern void run_begin(RunState *run, const RunMode *mode, Model *model, RunCounters *counters);

#endif
