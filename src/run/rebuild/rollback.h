/*
 * rollback.h
 *	  What becomes of the versions of a model that are not live.  Callers hold the run lock.
 */
#ifndef INCR_RUN_REBUILD_ROLLBACK_H
#define INCR_RUN_REBUILD_ROLLBACK_H

#include "analyze/query.h"
#include "catalog/model.h"

/* Whether a half-built next version fits the definition that it has been given. */
extern bool old_versions_still_wanted(const Model *next, const MacroValues *macro_values);

extern void old_versions_drop(const Model *version); /* which may be NULL */
extern void old_versions_drop_all(int32 model_id);

/* Drop the retired versions, and the previous one if keep_previous has run out.  For a step. */
extern void old_versions_retire(const Model *live);

/* This takes the run lock itself. */
extern void old_versions_roll_back(const Model *model, bool discard_rows);

#endif
