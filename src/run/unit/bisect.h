/*
 * bisect.h
 *	  Finding the keys whose computation fails, so that the others go through.
 */
#ifndef INCR_RUN_UNIT_BISECT_H
#define INCR_RUN_UNIT_BISECT_H

#include "run/run.h"

/* After a set of keys has failed. */
extern void bisect_keys(RunState *run, const Unit *unit, const ErrorData *error);

/* After a whole keyed model has failed.  False if its keys cannot be tried apart. */
extern bool bisect_whole(RunState *run);

#endif
