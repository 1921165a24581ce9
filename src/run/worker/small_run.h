/*
 * small_run.h
 *	  Doing a small run in the caller's session.  For this folder only.
 */
#ifndef INCR_RUN_WORKER_SMALL_RUN_H
#define INCR_RUN_WORKER_SMALL_RUN_H

#include "run/model_queue.h"

/* For a statement that stands alone.  If it returns false, it has changed nothing. */
extern bool shortcut_work(Agenda *agenda, const Request *request);

/* These end a shortcut that turns out not to be one, and do nothing in any other run. */
extern void shortcut_check_sources(const Run *run, const Recipe *recipe, const Tracking *tracking);
extern void shortcut_check_change(const Run *run, const Change *change);
extern void shortcut_check_plan(const Run *run, const RunPlan *plan);

/* For a step whose lock must end with it. */
extern void shortcut_give_up(const Run *run);

#endif
