/*
 * pushdown.h
 *	  Which rows of each source can reach a slice of the result.  For lineage/ and analyze/ only.
 *
 * Tracing goes from the output down to the tables, and carries restrictions.  A restriction says
 * that a row matters to the slice only if an expression of it lies in some set.  A filter may drop
 * the other rows.  That can give wrong rows further up, but those fail a restriction too, and in
 * the end the filter on the output.
 *
 * The set is a column of the slice, or of a semi-join: the values that another reference, already
 * bounded, has in its rows that matter.  So semi-joins form no cycle, which makes it sound to
 * follow them in the present data, however many sources changed.  Of the references with a change
 * that matters to a slice, the first has only unchanged rows between it and that slice.  The
 * references of a group lookup count as earlier than those they bound, though they read the same
 * tables.
 *
 * ../README.md gives each rule, and says how to add one.
 */
#ifndef INCR_LINEAGE_PUSHDOWN_PUSHDOWN_H
#define INCR_LINEAGE_PUSHDOWN_PUSHDOWN_H

#include "lineage/nodes/quals.h"
#include "lineage/restrict.h"

typedef struct Lineage Lineage;
typedef struct QueryLevel QueryLevel;
typedef struct BaseRelRef BaseRelRef;

/* Where values come from: expressions of one row of a reference. */
typedef struct Origin
{
	BaseRelRef *reference;
	List *exprs;
} Origin;

typedef struct SemiJoinPath
{
	List *origins; /* of Origin; a value comes from any one of them */
	List *types;   /* for each column, the type as which the join compares it */
	int cost;	   /* how many relations are read to get from here to the slices */
	bool has_null; /* the origins answer for NULL too, and it matches NULL */
} SemiJoinPath;

/* Flags for how a range has grown on its way from the slice. A lower value is better. */
#define WIDENED_BAND 1
#define WIDENED_NO_START 2
#define WIDENED_NO_END 4
#define WIDENED_OPEN (WIDENED_NO_START | WIDENED_NO_END)

/* "A row matters only if expr is in this column of the set." Never changed once it is in a list. */
typedef struct Restriction
{
	Expr *expr;				/* after level_resolve and expr_strip */
	SemiJoinPath *semijoin; /* the set; NULL for the slice itself */
	int column;				/* of that set, from 0 */
	ValueComparison how;
	bool accepts_null; /* a row may matter though the expression is NULL */
	bool is_time;	   /* then the slice has the result of the steps, not the value itself */
	List *steps;	   /* of TimeStep, from the expression's time to the slice's */
	int widened;	   /* WIDENED_ flags */
	bool declared;	   /* by filter_sources, not proved */
	bool fenced;	   /* it came through a query that the planner cannot push a join into */
} Restriction;

/* A condition "a = b" by a btree operator, seen from one side.  Each is listed from both. */
typedef struct Equality
{
	Expr *from;
	Expr *to;
	Oid from_type;
	Oid to_type;
	Oid opno;
	Oid collation;
} Equality;

/* One column of GROUP BY, DISTINCT, PARTITION BY or a set operation. */
typedef struct GroupKey
{
	Expr *expr;
	Oid equality;
	Index label; /* its sort/group reference */
} GroupKey;

/* One place where a relation is read.  Its restrictions are about its own columns. */
struct BaseRelRef
{
	QueryLevel *level;
	Index index;
	RangeTblEntry *rte;
	int number;		   /* the same in each tracing of a tree */
	Node **place;	   /* in the join tree */
	List *direct;	   /* restrictions to the slice */
	List *by_slice;	   /* one of those for each column of the slice, or NIL */
	List *by_semijoin; /* restrictions to one semi-join, if by_slice is NIL or widened */
	Bitmapset *read;   /* see Source; set by used_columns_find */
};

/* One Query in the tree. */
struct QueryLevel
{
	Lineage *lineage;
	QueryLevel *parent;
	Query *query;
	List *children;
	List *outputs;				/* resolved, once asked for */
	QueryLevel **subqueries;	/* by range table index, once traced */
	BaseRelRef **references;	/* likewise */
	const char *stop_reason;	/* why restrictions did not get here, as a phrase; or NULL */
	bool lost_restrictions;		/* some restrictions on its output could not be pushed in */
	bool correlated;			/* an outer row's values reach its tables */
	bool per_row;				/* it is run for each such row, not made a join */
	bool behind_barrier;		/* it lies behind a security barrier */
	bool in_policy;				/* it belongs to a row policy, so nothing is traced */
	bool in_group_lookup;		/* it is, or lies within, a group lookup */
	Restriction *within_margin; /* the range before a frame widened it, unresolved; or NULL */
	Bitmapset *used;			/* its output columns that matter; set by used_columns_find */
};

struct Lineage
{
	Query *tree; /* a copy, with WITH queries inlined */
	QueryLevel *top;
	List *outputs;			/* the slice's columns, as Vars of the tree's output */
	const TimeColumn *time; /* NULL for keys */
	List *references;		/* to stored relations */
	List *stops;			/* BaseRelRef to other entries, at which restrictions ended */
	List *margins;			/* each QueryLevel that has within_margin */
	bool full_search;		/* use group lookups, and semi-joins on functions that are not strict */
	int group_lookup_count;
	bool has_conditions; /* the query leaves some rows of its sources out */
	bool may_fail;		 /* computing the slice's columns may raise an error */
	bool narrowed_join;	 /* some outer join counts as an inner one for this slice */
};

/* pushdown.c. nullable lists the columns of the slice, from 0, in which it may have NULL. */
extern Lineage *lineage_of_time(const Query *tree, const TimeColumn *time, bool nullable);
extern Lineage *lineage_of_keys(const Query *tree, const List *columns, const Bitmapset *nullable);
extern Lineage *lineage_trace(const Query *tree, const List *columns, const Bitmapset *nullable,
							  const TimeColumn *time, bool full_search);
extern void pushdown_entry(QueryLevel *level, Node **place, const List *restrictions);
extern void pushdown_condition(QueryLevel *level, Node *condition, const List *restrictions);

/* level.c.  A query is joined if it is in FROM, or is an EXISTS that the rows must meet. */
extern QueryLevel *level_create(Lineage *lineage, QueryLevel *parent, Query *query, bool is_joined);
extern QueryLevel *level_create_group_lookup(const QueryLevel *level);
extern Bitmapset *
level_nullable_entries(const QueryLevel *level); /* those that an outer join may lack */
extern QueryLevel *level_ancestor(QueryLevel *level, Index levels_up);
extern QueryLevel *level_child(const QueryLevel *level,
							   const Node *query); /* NULL if not yet traced */
extern List *level_outputs(QueryLevel *level);	   /* resolved */
extern List *level_operand_columns(const QueryLevel *level, const SetOperationStmt *operation,
								   const Node *operand);

/* A copy in which the columns of joins and of grouping are replaced by what they stand for. */
extern Expr *level_resolve(QueryLevel *level, const Expr *expr);

/* base_rel.c */
extern BaseRelRef *base_rel_create(QueryLevel *level, Node **place, const List *restrictions);
extern Restriction *base_rel_declared_restriction(const QueryLevel *level,
												  Index index); /* or NULL */
extern bool base_rel_has_declared(const QueryLevel *level, const Bitmapset *relations);
extern bool base_rel_is_bounded(const BaseRelRef *reference);
extern List *base_rel_bounds(const BaseRelRef *reference); /* lists, of which each bounds it */
extern List *base_rel_bounding_exprs(const BaseRelRef *reference); /* of all those lists */
extern bool base_rel_is_widened(const BaseRelRef *reference);
extern SemiJoinPath *base_rel_semijoin(const BaseRelRef *reference);
extern Query *base_rel_select(const BaseRelRef *reference, const List *exprs);

/* join.c. Returns the restrictions that hold, or are NULL, in the joined rows that matter. */
extern List *join_trace(QueryLevel *level, Node **place, Node *condition, const List *restrictions);

extern List *join_equalities(QueryLevel *level); /* of all its joins, outer ones too */
extern Bitmapset *join_relations(const Node *tree);

/* restriction.c */
extern Restriction *restriction_about(const Restriction *restriction,
									  const Expr *expr); /* a copy */

/* For a time that two chains of steps from the restricted one enclose. NULL if both are open. */
extern Restriction *restriction_in_band(const Restriction *restriction, const Expr *expr,
										List *earliest, List *latest);

/* For a CASE, COALESCE, GREATEST or LEAST of times: restrictions of which one holds; or NIL. */
extern List *restriction_branches(const Restriction *restriction, const Bitmapset *nullable);
extern List *restriction_add(List *restrictions, Restriction *restriction);
extern List *restrictions_exprs(const List *restrictions);
extern List *restrictions_within(const List *restrictions, const Bitmapset *relations);
extern List *restrictions_outside(const List *restrictions, const Bitmapset *relations);
extern List *restrictions_substitute(const List *restrictions, const List *columns);
extern List *restrictions_or_null(const List *restrictions);
extern List *restrictions_fenced(const List *restrictions);
extern List *restrictions_close(const List *restrictions, const List *equalities);
extern List *restrictions_carry_forward(List *restrictions, const Expr *expr);
extern bool restriction_compares_like(const Restriction *restriction, Oid opno, Oid collation);
extern List *equalities_of(QueryLevel *level, Node *condition);

/* grouping.c. Each takes restrictions on the output, and gives those that hold for the input. */
extern List *grouping_pass_select(QueryLevel *level, const List *restrictions);
extern List *grouping_pass_group_by(QueryLevel *level, List *restrictions);
extern List *grouping_pass_set_operation(QueryLevel *level, const SetOperationStmt *operation,
										 const List *restrictions);

/* window_frame.c */
extern List *window_frame_pass(QueryLevel *level, const WindowClause *window,
							   const List *restrictions, const char **stop_reason);

/* range_join.c */
extern List *inequalities_of(QueryLevel *level, Node *condition);
extern List *inequalities_of_series(QueryLevel *level, Index index); /* NIL for any other entry */
extern List *range_join_restrictions(const List *restrictions, const List *inequalities);

/* group_lookup.c. Each gives restrictions to a semi-join, or NIL. */
extern List *group_lookup_partitions(QueryLevel *level, const List *restrictions,
									 const List *group_keys, const char **stop_reason);
extern List *group_lookup_extremes(QueryLevel *level, const List *output_restrictions,
								   const List *group_keys);
extern List *group_lookup_choices(QueryLevel *level, const List *restrictions);

/* index_quals.c. Gives lists of restrictions. A row that matters meets one of each list. */
extern List *implied_filters(const BaseRelRef *reference);

/* semijoin.c */
extern SemiJoinPath *semijoin_to_group_lookups(const List *group_lookups,
											   const Expr *expr);	  /* or NULL */
extern List *origins_of_output(QueryLevel *level, const Var *output); /* NIL if unknown */
extern List *origins_of_expr(QueryLevel *level, const Expr *expr); /* the same, if it is resolved */
extern List *semijoin_restrictions(QueryLevel *level, const List *equalities,
								   const Bitmapset *relations);
extern List *origin_exprs(const Origin *origin, const List *restrictions); /* one for each */

/* The two sides of one column of a semi-join, compared as the join compares them. */
extern Expr *semijoin_compare(const Restriction *restriction, Expr *own, Expr *origin,
							  bool origin_first);

/*
 * Conditions for "exprs match a row of the subqueries".  If they do, exactly one condition holds.
 * One side has the restricted expressions, and the other an origin's.
 */
extern List *semijoin_match_conditions(const List *restrictions, const List *exprs,
									   const List *subqueries, bool exprs_are_origin);

/* inline_cte.c */
extern void inline_with_queries(Query *tree);

/* used_columns.c */
extern void used_columns_find(Lineage *lineage);
extern Query *used_columns_prune(const Query *tree); /* a copy to inspect, not to run */

#endif
