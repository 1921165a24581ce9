/*
 * hooks.h
 *	  Running the options pre_hook and post_hook.  For this folder only.
 */
#ifndef INCR_RUN_HOOKS_H
#define INCR_RUN_HOOKS_H

#include "run/run.h"

/* Raise an error if a hook is malformed, or could never run. */
extern void hooks_check(const Model *model);

/* Whether the run has yet to call hooks_begin before it writes. */
extern bool hooks_are_due(const RunState *run);

/* In a step: run each pre_hook whose min_rows is met, unless it has run. */
extern void hooks_run_pre(RunState *run, int64 estimated_rows);

/* In a step, once it is sure that the run is no noop: the same, and make the post_hook pending. */
extern void hooks_begin(RunState *run, int64 estimated_rows);

/* Outside a step: those two for a mirror; and the post_hook, if it is pending. */
extern ErrorData *hooks_before_plan(RunState *run);
extern ErrorData *hooks_before_units(RunState *run, const RunPlan *plan);
extern void hooks_finish_run(RunState *run);

#endif
