/*
 * graft.h
 *	  Statements around a tree, so that its rows need not all be fetched.
 */
#ifndef INCR_LINEAGE_NODES_GRAFT_H
#define INCR_LINEAGE_NODES_GRAFT_H

#include "nodes/parsenodes.h"

extern Query *tree_insert(const char *table, const Query *rows);

/* At most one row whose column an outer join or a grouping set left NULL; NULL if there is none. */
extern Query *tree_find_null(const Query *rows, AttrNumber column);

/* Of a query of one column of times: the least and the greatest of each "hour" or "minute". */
extern Query *tree_thin_times(const Query *times, const char *unit);

/* Of the same, the least that meets a condition on c1. */
extern Query *tree_least_time(const Query *times, const char *condition);

#endif
