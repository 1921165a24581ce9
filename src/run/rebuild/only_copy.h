/*
 * only_copy.h
 *	  Finding stored rows that no run could compute again.
 */
#ifndef INCR_RUN_REBUILD_ONLY_COPY_H
#define INCR_RUN_REBUILD_ONLY_COPY_H

#include "catalog/model.h"

/* Whether a version has rows, and keeps them when its sources do not: as a history, or as cold. */
extern bool only_copy_is_possible(const Model *version);

/*
 * The number of rows of a history's version that neither another version holds, nor its query
 * gives.  It is 0 for a mirror.
 */
extern int64 only_copy_count(const Model *version, const Model *other);

#endif
