/*
 * rebuild.h
 *	  Building a model's next version beside the live one, and switching to it.
 */
#ifndef INCR_RUN_REBUILD_REBUILD_H
#define INCR_RUN_REBUILD_REBUILD_H

#include "run/run.h"

/* A method below METHOD_RECREATE only resumes a rebuild.  A failure goes to the run's result. */
extern void rebuild_run(RunState *run, ChangeMethod method);

#endif
