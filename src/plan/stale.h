/*
 * stale.h
 *	  Whether a run of a model would have work to do.
 */
#ifndef INCR_PLAN_STALE_H
#define INCR_PLAN_STALE_H

#include "catalog/model.h"

typedef struct Staleness
{
	const char *reason; /* the first that was found, as a phrase */
	bool names_sources; /* so it is only for those who may read the model */
} Staleness;

/*
 * Of a live version, for any role; the models above it do not count.  It writes nothing, keeps no
 * lock, and passes over a check that would have to wait for one.
 */
extern bool model_is_stale(const Model *model, Staleness *staleness);

#endif
