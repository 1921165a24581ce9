/*
 * indexes.h
 *	  Giving a model's table and its partitions the indexes that index_defs.c lists.
 */
#ifndef INCR_RELATION_CONFIG_INDEXES_H
#define INCR_RELATION_CONFIG_INDEXES_H

#include "relation/config/config_diff.h"

/* List what would give the table the indexes that are declared or needed, and no other of ours. */
extern void indexes_compare(ConfigDiff *diff);

extern List *indexes_list(Oid relid); /* the OIDs of all that a table has, ours or not */
extern Oid indexes_find(Oid relid, const char *tag); /* or InvalidOid */

/* Give a future partition the table's indexes and, if it has several batches, one on the time. */
extern void indexes_build_for_partition(const CompiledModel *compiled, Oid partition,
										bool several_batches);

#endif
