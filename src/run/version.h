/*
 * version.h
 *	  Bringing one version of a model up to date.
 */
#ifndef INCR_RUN_VERSION_H
#define INCR_RUN_VERSION_H

#include "run/run.h"

typedef enum VersionStage
{
	STAGE_RELATION,
	STAGE_CONFIGURATION,
	STAGE_PLAN,
	STAGE_DONE,
} VersionStage;

/* A run has one of these for each time that it plans.  Start from zeroes. */
typedef struct VersionRun
{
	bool is_fresh; /* this run made the version, so a full refresh is no reason for another */
	VersionStage stage;
	bool has_postponed; /* some of the configuration waits until the rows are written */
	ChangeMethod method;
	RunPlan *plan; /* NULL if it failed, or if the change needs another version */
} VersionRun;

/* A failure goes to the run's result. */
extern void version_run(RunState *run, VersionRun *version);

#endif
