/*
 * query_tree.h
 *	  Walking and building Query trees.
 */
#ifndef INCR_LINEAGE_NODES_QUERY_TREE_H
#define INCR_LINEAGE_NODES_QUERY_TREE_H

#include "nodes/parsenodes.h"

/* Sees every expression, Query and range table entry, at any depth.  True stops the walk. */
typedef bool (*TreeVisitor)(Node *node, void *arg);

extern bool tree_visit(const void *tree, TreeVisitor visitor, void *arg);

extern bool tree_is_current_user(const Node *node);
extern List *tree_aggregate_parts(Oid function); /* the functions of a user's aggregate, or NIL */
extern List *tree_outputs(const Query *query);	 /* its target entries that are not junk */

/* Each makes a SELECT with no columns yet, from one entry, whose index is 1. */
extern Query *tree_select_from(RangeTblEntry *rte);
extern Query *tree_select_from_query(Query *subquery);
extern Query *tree_select_from_relation(const Query *holder, Index index); /* with its policies */

/* Add a subquery to the FROM list.  Returns its index. */
extern Index tree_add_subquery(Query *query, Query *subquery);

extern void tree_add_output(Query *query, Expr *expr, const char *name);
extern void tree_add_condition(Query *query, Expr *condition);
extern Query *tree_select_all(Query *subquery); /* SELECT * FROM (subquery) */
extern Query *tree_union_all(List *queries);	/* of the same column types */

/* Whether the query reads no whole row or system column of a relation, nor a sample of it. */
extern bool tree_can_split_relation(const Query *holder, Index index);

/* Replace a relation by the UNION ALL of its rows that meet each of some conditions on entry 1. */
extern void tree_split_relation(Query *holder, Index index, const List *conditions);

/* Whether the planner can merge a subquery with the query around it. */
extern bool tree_is_plain(const Query *query);

/* Keep the planner from merging a subquery with the query around it, as OFFSET 0 does. */
extern void tree_fence(Query *query);
extern bool tree_has_limit(const Query *query); /* one that may drop rows */

extern Query *tree_insert(const char *table, const Query *rows);

/* At most one row whose column an outer join or a grouping set left NULL; NULL if there is none. */
extern Query *tree_find_null(const Query *rows, AttrNumber column);

/* Of a query of one column of times: the least and the greatest of each "hour" or "minute". */
extern Query *tree_thin_times(const Query *times, const char *unit);

/* Of the same, the least that meets a condition on c1. */
extern Query *tree_least_time(const Query *times, const char *condition);

#endif
