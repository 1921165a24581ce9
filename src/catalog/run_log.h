/*
 * run_log.h
 *	  The log of runs.
 */
#ifndef INCR_CATALOG_RUN_LOG_H
#define INCR_CATALOG_RUN_LOG_H

#include "datatype/timestamp.h"
#include "utils/jsonb.h"
#include "utils/timestamp.h"

/* What some work cost.  It starts as zeroes.  Flat, so that it can live in shared memory. */
typedef struct ResourceUsage
{
	int64 rows_read; /* from the sources */
	int64 buffers_hit;
	int64 buffers_read;
	int64 wal_bytes;

	/* Of the partitioned sources.  In a sum, those of the part that scanned the most. */
	int32 partitions_scanned;
	int32 partitions;

	bool has_times;
	TimestampTz min_event_time;
	TimestampTz max_event_time;

	/* The end of the earliest batch in which a change of the sources added or changed rows. */
	bool has_late_batch;
	TimestampTz late_batch;

	/* How far below the high-water mark a row arrived, at most; for times, in seconds. */
	bool has_late_by;
	double late_by;
} ResourceUsage;

extern void resource_usage_add(ResourceUsage *sum, const ResourceUsage *more);

/* For this folder: set the columns that runs and batches have in common, from rows_read on. */
#define USAGE_COLUMNS 8

struct CatalogScan;
extern void resource_usage_store(const ResourceUsage *usage, struct CatalogScan *scan, int first);

#define RESULT_REASON_SIZE 512
#define RESULT_MESSAGE_SIZE 2048
#define RESULT_HINT_SIZE 512

typedef enum RunStatus
{
	RUN_RUNNING,
	RUN_SUCCESS,
	RUN_NOOP,
	RUN_PARTIAL,
	RUN_ERROR,
	RUN_SKIPPED,
} RunStatus;

typedef struct RowCounts
{
	int64 inserted;
	int64 updated;
	int64 deleted;
} RowCounts;

/* What one run did to one model.  Flat, so that it can live in shared memory. */
typedef struct RunResult
{
	int32 model_id;
	int64 run_id; /* 0 if it is not in the log */
	RunStatus status;
	bool complete; /* it tried every unit that was stale */
	int64 planned;
	int64 batches; /* failed ones too */
	int64 failed;
	RowCounts rows;
	ResourceUsage usage;
	int64 duration;	   /* microseconds */
	int sqlerrcode;	   /* of the first failure */
	int headline_size; /* if that was of the run as a whole: where its detail starts, after ": " */
	char reason[RESULT_REASON_SIZE]; /* why it had work to do */
	char message[RESULT_MESSAGE_SIZE];
	char hint[RESULT_HINT_SIZE];
} RunResult;

extern const char *run_status_name(RunStatus status);
extern void row_counts_add(RowCounts *sum, RowCounts more);
extern int64 row_counts_total(RowCounts counts);

/* Log a run as running, and return its id. */
extern int64 run_log_open(int32 model_id, const char *command, const char *called_by,
						  TimestampTz as_of, Jsonb *vars);

/* With a status other than RUN_RUNNING this ends the run, and listeners are told at the commit. */
extern void run_log_update(const RunResult *result);

/*
 * After a run, remove the model's test results and some of its runs, if they are older than
 * incr.history_retention or did nothing, but none that is still needed.  The caller holds the
 * model's run lock.
 */
extern void run_log_prune(int32 model_id, int64 own_run);

/* Whether a run's process died before it logged the end, whatever the caller's snapshot shows. */
extern bool run_log_was_interrupted(int64 run_id);

/* Mark runs that never ended as failed.  The caller holds the model's run lock. */
extern void run_log_close_interrupted(int32 model_id);

/* Whether the model's last run was skipped, or stopped by a failure before it had tried all. */
extern bool run_log_was_cut_short(int32 model_id);
extern Jsonb *run_log_last_vars(int32 model_id); /* NULL if that run was given none */

/* Whether its last run went well, and the last that had work, among recent ones, was this quick. */
extern bool run_log_was_quick(int32 model_id, int milliseconds);

#endif
