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
	bool is_shortcut; /* inline, in place of a worker: any error undoes the whole run */
} RunMode;

/* What the workers of a run have in common. */
typedef struct RunCounters
{
	slock_t mutex;
	RunResult result;
	bool stopped;
	int next_unit;
	int64 table_rows;
	int64 keys;
} RunCounters;

typedef struct PendingTestResults PendingTestResults;
typedef struct Census Census;

typedef struct RunState
{
	const RunMode *host;
	Model *model;
	RunSpec spec;
	MacroValues macro_values;
	RunCounters *counters;
	MemoryContext context; /* lasts as long as the run */
	bool may_create_temp;  /* it was not started from a security-restricted operation */
	bool all_or_nothing;   /* a definition is being replaced, so no key goes through alone */
	int64 deferred;		   /* batches that max_batches has left */
	int64 cold_changes;	   /* as in a plan */
	Census *census;		   /* upkeep.c: the table before the first write; or NULL */
	const char *summary;   /* for the message of a run that succeeds */
	bool failure_probed;
	int failed_attempts;
	PendingTestResults *verdicts; /* of its data tests; or NULL */
	bool hooks_begun;
	int64 pre_hooks_below; /* those with a smaller min_rows have run */
} RunState;

typedef enum Stage
{
	STAGE_RELATION,
	STAGE_SURROUNDINGS,
	STAGE_PLAN,
	STAGE_DONE,
} Stage;

/* Bringing one version up to date.  Start from zeroes. */
typedef struct VersionRun
{
	bool is_fresh; /* this run made the version, so a full refresh is no reason for another */
	Stage stage;
	bool has_postponed;
	ChangeMethod method;
	RunPlan *plan; /* NULL if it failed, or if the remedy needs another version */
} VersionRun;

/* pass.c, rebuild.c.  Failures go to the tally.  A lesser remedy only resumes a rebuild. */
extern void version_run(RunState *run, VersionRun *pass);
extern void rebuild_run(RunState *run, ChangeMethod method);

/* run.c */
extern RunResult run_model(const RunMode *host, int32 identity, const char *skip_reason);
extern void run_begin(RunState *run, const RunMode *host, Model *model, RunCounters *counters);

/*
 * step.c.  A step is a transaction in a worker, and a subtransaction inline.  Its memory is freed
 * when it ends.  These return its error, or NULL; a cancel is not caught.
 */
typedef void (*StepFunction)(RunState *run, void *arg);

extern ErrorData *step_attempt(const RunMode *host, void (*function)(void *arg), void *arg);
extern void step_require(const RunMode *host, void (*function)(void *arg), void *arg);
extern ErrorData *step_as_owner(RunState *run, StepFunction function, void *arg);
extern void step_hold_version(const Model *model); /* raises an error if it has been dropped */

/*
 * persist.c.  step_as_owner, tried a few times if it meets a deadlock or a lock timeout.  Before
 * each new try, *run and *arg are put back as they were; what else the function changes must bear a
 * repeat.
 */
extern ErrorData *step_retry(RunState *run, StepFunction function, void *arg, Size arg_size);

/* tally.c */
extern RunResult result_read(RunCounters *counters);
extern void result_add(RunState *run, int64 batches, int64 keys, RowCounts rows);
extern void result_fail(RunState *run, const char *what, const ErrorData *error, int64 failed);
extern void result_stop(RunState *run, const ErrorData *error);
extern void progress_update(const RunState *run);
extern void progress_report(Progress *progress, bool is_inline); /* at most every few seconds */

/* account.c: the reasons and costs in the log.  result_compute is compiled_compute, noting times.
 */
extern void result_step(RunState *run, ResourceUsage usage, bool failed);
extern void result_reason(RunState *run, const char *reason);
extern void result_plan(RunState *run, const RunPlan *plan);
extern Rows *result_compute(const CompiledModel *compiled, Slice slice);
extern BatchState result_batch(const CompiledModel *compiled, const Unit *unit, RowCounts counts,
							   BatchState entry);

/* team.c: do all units, with more workers if asked. */
extern void unit_workers_run_plan(RunState *run, const RunPlan *plan);

/* spool.c: do consecutive units, computing their batches with one query. */
extern void shared_scan_run_units(RunState *run, const Unit *units, int count);

/* unit.c.  fetch, if given, supplies the rows of a batch; or NULL, to have them computed. */
typedef Rows *(*RowSupplier)(const Unit *unit, void *arg);

extern void unit_run(RunState *run, const Unit *unit, RowSupplier fetch, void *arg);
extern bool unit_failure_stops_run(RunState *run, const ErrorData *error);
extern void unit_log(RunState *run, int64 batches, RowCounts rows);
extern void unit_record(const RunState *run, const CompiledModel *compiled, BatchState entry);

/* Write one of the slices of a step, and add to the counts of those before it. */
extern void unit_write_part(RunState *run, const CompiledModel *compiled, Slice slice,
							const Rows *rows, RowCounts *counts);

/* mend.c: do the batches that need only some keys.  Returns the rest of the plan. */
extern RunPlan *mend_batches(RunState *run, const RunPlan *plan);

/* isolate.c: do what can be done of a set of keys, or of a whole keyed model, that failed. */
extern void bisect_keys(RunState *run, const Unit *unit, const ErrorData *error);
extern bool bisect_whole(RunState *run);

#endif
