/*
 * model_job.h
 *	  One model's part in a request.  For this folder only.
 */
#ifndef INCR_RUN_MODEL_JOB_H
#define INCR_RUN_MODEL_JOB_H

#include "run/run.h"

#define SKIP_REASON_SIZE 192

/* The instants that a cascading backfill has recomputed. */
typedef struct CascadeRange
{
	TimestampTz start;
	TimestampTz end;
} CascadeRange;

#define CASCADE_NONE ((CascadeRange){DT_NOEND, DT_NOBEGIN})

/* Flat, so that it can be handed to a worker. */
typedef struct ModelJob
{
	int32 model_id;
	Oid owner;
	NameData name;
	bool for_owner; /* the caller has the owner's rights */
	bool is_history;
	NameData group; /* empty if it has none */
	int threads;
	bool full_refresh;
	bool in_sandbox;
	bool gated;			  /* by ready_when */
	bool cascades;		  /* it is part of a cascading backfill ... */
	bool downstream;	  /* ... and not the model that was named */
	CascadeRange cascade; /* what its parents recomputed */
	char skip_reason[SKIP_REASON_SIZE];
} ModelJob;

typedef struct ModelJobResult
{
	RunResult run;
	bool blocks; /* what lies below it is to be skipped */
	CascadeRange cascade;
} ModelJobResult;

/* The request as it applies to the job's model. */
extern RunRequest model_job_request(const ModelJob *job, const RunRequest *request);

extern ModelJobResult model_job_run(const ModelJob *job, const RunMode *mode);

#endif
