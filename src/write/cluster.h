/*
 * cluster.h
 *	  Marking the index of cluster_by as the one that CLUSTER uses.
 */
#ifndef INCR_CLUSTER_H
#define INCR_CLUSTER_H

#include "write/comparison.h"

extern void cluster_compare(Comparison *comparison);

/* The index of the table whose copy a new partition is to mark; or InvalidOid. */
extern Oid cluster_index_for_partition(const Recipe *recipe);

#endif
