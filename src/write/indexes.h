/*
 * indexes.h
 *	  The indexes of a model's table.
 */
#ifndef INCR_INDEXES_H
#define INCR_INDEXES_H

#include "analyze/recipe.h"

/* Raise an error if a declared index is malformed, or does not fit the query's columns. */
extern void indexes_check(const Recipe *recipe);

/*
 * Make the table have the indexes that are declared or needed, and no other of ours.  Returns
 * whether that changed any.  If postponed is given, a unique one that the stored rows violate sets
 * it, and is left out: the run may be about to mend those rows.
 */
extern bool indexes_sync(const Recipe *recipe, bool *postponed);

/* Give a future partition the table's indexes and, if it has several batches, one on the time. */
extern void indexes_build_for_partition(const Recipe *recipe, Oid partition, bool several_batches);

#endif
