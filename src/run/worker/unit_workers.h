/*
 * unit_workers.h
 *	  Sharing the units of a plan among workers.
 */
#ifndef INCR_RUN_WORKER_UNIT_WORKERS_H
#define INCR_RUN_WORKER_UNIT_WORKERS_H

#include "run/run.h"

/* Do all units, with more workers if the request asks for them. */
extern void unit_workers_run_plan(RunState *run, const RunPlan *plan);

#endif
