/*
 * index_quals.h
 *	  Which filters are worth putting on a reference, and what can serve them.
 */
#ifndef INCR_LINEAGE_PUSHDOWN_INDEX_QUALS_H
#define INCR_LINEAGE_PUSHDOWN_INDEX_QUALS_H

#include "lineage/pushdown/pushdown.h"

/* For a reference in its place in the tree, or alone in the query of a semi-join. */
extern List *index_quals_direct(const BaseRelRef *reference, bool alone); /* of Restriction */
extern bool index_quals_use_semijoin(const BaseRelRef *reference, bool alone);

/* Whether an index of the relation, or of each of its partitions, starts with the expression. */
extern bool index_quals_is_indexed(const BaseRelRef *reference, const Expr *expr);

extern TimeAccess index_quals_time_access(const BaseRelRef *reference);

#endif
