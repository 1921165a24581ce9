/*
 * index_quals.h
 *	  Which filters are worth putting on a reference, and what can serve them.  Private to this
 *	  folder.
 */
#ifndef INCR_LINEAGE_PUSHDOWN_INDEX_QUALS_H
#define INCR_LINEAGE_PUSHDOWN_INDEX_QUALS_H

#include "lineage/pushdown/pushdown.h"

/* For a reference in its place in the tree, or alone in the query of a look-up. */
extern List *access_direct_filters(const BaseRelRef *reference, bool alone); /* of Fact */
extern bool access_filters_by_lookup(const BaseRelRef *reference, bool alone);

/* Whether an index of the relation, or of each of its partitions, starts with the expression. */
extern bool access_is_indexed(const BaseRelRef *reference, const Expr *expr);

/* What the relation is first partitioned by, unless that is by hash; or NULL. */
extern Expr *access_partition_key(const BaseRelRef *reference);

extern TimeAccess access_by_time(const BaseRelRef *reference);

#endif
