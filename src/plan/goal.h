/*
 * goal.h
 *	  What one run of one model is asked to achieve.
 */
#ifndef INCR_GOAL_H
#define INCR_GOAL_H

#include "analyze/query.h"
#include "slice/moment.h"

typedef enum Command
{
	COMMAND_RUN,
	COMMAND_BACKFILL, /* also run_model with a range */
	COMMAND_RETRY,
} Command;

typedef struct Goal
{
	Command command;
	bool full_refresh;
	Moment as_of;
	Moment start; /* of a backfill; infinite where it is open */
	Moment end;
} Goal;

#endif
