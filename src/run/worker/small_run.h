/*
 * small_run.h
 *	  Doing a small run in the caller's session.  For this folder only.
 */
#ifndef INCR_RUN_WORKER_SMALL_RUN_H
#define INCR_RUN_WORKER_SMALL_RUN_H

#include "run/model_queue.h"

/* For a statement that stands alone.  If it returns false, it has changed nothing. */
extern bool small_run_work(ModelQueue *queue, const RunRequest *request);

/* These end a small run that turns out to be larger, and do nothing in any other run. */
extern void small_run_check_sources(const RunState *run, const CompiledModel *compiled,
									const Tracking *tracking);
extern void small_run_check_change(const RunState *run, const DefinitionChange *change);
extern void small_run_check_plan(const RunState *run, const RunPlan *plan);

/* The same, before work that is never small: it reads a whole source, or takes a strong lock. */
extern void small_run_give_up(const RunState *run);

#endif
