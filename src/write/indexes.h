/*
 * indexes.h
 *	  The indexes of a model's table.
 */
#ifndef INCR_INDEXES_H
#define INCR_INDEXES_H

#include "write/comparison.h"

/* Raise an error if a declared index is malformed, or does not fit the query's columns. */
extern void indexes_check(const Recipe *recipe);

/* List what would give the table the indexes that are declared or needed, and no other of ours. */
extern void indexes_compare(Comparison *comparison);

extern bool indexes_own(Oid index);
extern Oid indexes_find(Oid relid, const char *tag);	/* or InvalidOid */
extern char *indexes_cluster_tag(const Recipe *recipe); /* NULL without cluster_by */

/* Give a future partition the table's indexes and, if it has several batches, one on the time. */
extern void indexes_build_for_partition(const Recipe *recipe, Oid partition, bool several_batches);

#endif
