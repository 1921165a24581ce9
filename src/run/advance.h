/*
 * advance.h
 *	  The one unit of a history's run.  For this folder only.
 */
#ifndef INCR_ADVANCE_H
#define INCR_ADVANCE_H

#include "run/run.h"

typedef struct Advance
{
	RowCounts counts;
	bool idle;	   /* it found nothing to do */
	char *message; /* in the run's memory; or NULL */
} Advance;

/* Read the new rows, write them, and record that, in the caller's step. */
extern Advance advance_history(Run *run);

#endif
