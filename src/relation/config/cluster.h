/*
 * cluster.h
 *	  Keeping rows in the order of cluster_by.
 */
#ifndef INCR_RELATION_CONFIG_CLUSTER_H
#define INCR_RELATION_CONFIG_CLUSTER_H

#include "relation/config/config_diff.h"

extern void cluster_compare(ConfigDiff *diff);

/* The index of the table whose copy a new partition is to mark; or InvalidOid. */
extern Oid cluster_index_for_partition(const CompiledModel *compiled);

/* Rows to be inserted, in that order; without the option, the same rows. */
extern const Rows *cluster_sort(const CompiledModel *compiled, const Rows *rows);
extern void cluster_free_sorted(const Rows *sorted, const Rows *rows);

/* Whether a table or partition has a marked index, and statistics that do not show it in order. */
extern bool cluster_is_due(const Model *model, Oid relid);

/* Raises lock_not_available rather than be in anyone's way. */
extern void cluster_rewrite(const Model *model, Oid relid);

#endif
