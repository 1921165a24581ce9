/*
 * drift.h
 *	  Which outputs of a query differ when the same rows are read again.  Private to this folder.
 */
#ifndef INCR_DRIFT_H
#define INCR_DRIFT_H

#include "nodes/parsenodes.h"

typedef struct Drift
{
	bool is_stamp;	  /* it says only when or by which run its row was read, as now() does */
	bool is_fleeting; /* the clock or chance has a part in it, as in now() - ts */
} Drift;

/* An array, with one for each output. */
extern Drift *drift_of_outputs(const Query *query);

#endif
