/*
 * pushdown.h
 *	  Which rows of each source can reach a slice of the result.  Private to this folder.
 *
 * Tracing goes from the output down, and carries facts.  A fact says that a row matters to the
 * slice only if an expression of it lies in some set.  Rows that do not matter may be dropped, and
 * wrong rows may come of that, but they fail a fact too, and in the end the output filter.
 *
 * The set is a column of the slice, or of a look-up: the values that another reference, already
 * bounded, has in its rows that matter.  Look-ups thus form no cycle, and that makes it sound to
 * follow them in the data as it is now, however many sources changed: of the references with a
 * change that matters to a slice, the first has only unchanged rows between it and that slice.
 *
 * A scout's references come before those that look them up, though they read the same tables.
 *
 * docs/lineage.md gives each rule.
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
	List *origins; /* a value comes from any one of them */
	List *types;   /* for each column, the type as which the join compares it */
	int cost;	   /* how many relations are read to get from here to the slices */
	bool has_null; /* the origins answer for NULL too, and it matches NULL */
} SemiJoinPath;

/* How a range has grown on its way from the slice: a set of these.  Less is better. */
#define SLACK_BAND 1
#define SLACK_NO_START 2
#define SLACK_NO_END 4
#define SLACK_OPEN (SLACK_NO_START | SLACK_NO_END)

/* Never changed once it is in a list. */
typedef struct Restriction
{
	Expr *expr;			  /* resolved and stripped */
	SemiJoinPath *lookup; /* or NULL for the slice itself */
	int column;			  /* of either, from 0 */
	Comparison how;
	bool accepts_null; /* a row may matter though the expression is NULL */
	bool is_time;	   /* then the slice has the result of the steps, not the value itself */
	List *steps;
	int slack;
	bool vouched;
	bool fenced; /* it came through a step that the planner does not take a join through */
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

/* Rows are in one class if they agree on each of a list of these. */
typedef struct Classifier
{
	Expr *expr;
	Oid equality;
	Index label; /* its sort/group reference */
} Classifier;

/* One place where a relation is read.  Its facts are about its own columns. */
struct BaseRelRef
{
	QueryLevel *level;
	Index index;
	RangeTblEntry *rte;
	int number;		 /* the same in each tracing of a tree */
	Node **place;	 /* in the join tree */
	List *direct;	 /* facts about the slice */
	List *anchor;	 /* one of those for each column of the slice, or NIL */
	List *looked_up; /* failing that or if it has slack, facts about one look-up; or NIL */
	Bitmapset *read; /* see Source; set by usage_find */
};

/* One Query in the tree. */
struct QueryLevel
{
	Lineage *lineage;
	QueryLevel *parent;
	Query *query;
	List *children;
	List *outputs;			 /* resolved, once asked for */
	QueryLevel **subqueries; /* by range table index, once traced */
	BaseRelRef **references; /* likewise */
	const char *obstacle;	 /* why facts did not get here, as a phrase; or NULL */
	bool lost_restrictions;	 /* some about its output could not be carried in */
	bool correlated;		 /* an outer row's values reach its tables */
	bool per_row;			 /* it is run for each such row, not made a join */
	bool guarded;			 /* it lies behind a security barrier */
	bool sealed;			 /* it belongs to a row policy, so nothing is traced */
	bool scouting;			 /* it is, or lies within, a scout */
	Restriction
		*within_margin; /* what held before a window's frame widened it, unresolved; or NULL */
	Bitmapset *used;	/* its output columns that matter; set by usage_find */
};

struct Lineage
{
	Query *tree; /* a copy, with WITH queries inlined */
	QueryLevel *top;
	List *outputs;			/* the slice's columns, as Vars of the tree's output */
	const TimeColumn *time; /* NULL for keys */
	List *references;		/* to stored relations */
	List *stops;			/* References to other entries, at which facts ended */
	List *margins;			/* the Levels that have a margin */
	bool goes_far;			/* it sends scouts, and looks up by functions that are not strict */
	int scout_count;
	bool has_conditions; /* the query leaves some rows of its sources out */
	bool may_fail;		 /* computing the slice's columns may raise an error */
	bool narrowed_join;	 /* some outer join counts as an inner one for this slice */
};

/* trace.c.  nullable lists the columns of the slice, from 0, in which it may have NULL. */
extern Lineage *lineage_of_time(const Query *tree, const TimeColumn *time, bool nullable);
extern Lineage *lineage_of_keys(const Query *tree, const List *columns, const Bitmapset *nullable);
extern Lineage *lineage_of_near_keys(const Query *tree, const List *columns,
									 const Bitmapset *nullable);
extern void pushdown_entry(QueryLevel *level, Node **place, const List *restrictions);
extern void pushdown_sublinks(QueryLevel *level, Node *node, const List *restrictions);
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

/* reference.c */
extern BaseRelRef *base_rel_create(QueryLevel *level, Node **place, const List *restrictions);
extern Restriction *base_rel_vouched_fact(const QueryLevel *level, Index index); /* or NULL */
extern bool base_rel_has_vouched(const QueryLevel *level, const Bitmapset *relations);
extern bool base_rel_is_bounded(const BaseRelRef *reference);
extern List *base_rel_facts(const BaseRelRef *reference);  /* those that bound it, or NIL */
extern List *base_rel_bounds(const BaseRelRef *reference); /* lists of facts; each bounds it */
extern List *base_rel_bounding_exprs(const BaseRelRef *reference); /* of all those facts */
extern bool base_rel_has_slack(const BaseRelRef *reference);
extern SemiJoinPath *base_rel_lookup(const BaseRelRef *reference);
extern Query *base_rel_select(const BaseRelRef *reference, const List *exprs);

/* join.c.  Returns the facts that hold, or are NULL, in the joined rows that matter. */
extern List *join_trace(QueryLevel *level, Node **place, Node *condition, const List *restrictions);

extern List *join_equalities(QueryLevel *level); /* of all its joins, outer ones too */
extern Bitmapset *join_relations(const Node *tree);

/* fact.c */
extern Restriction *restriction_about(const Restriction *restriction,
									  const Expr *expr); /* a copy */

/* For a time between what two chains of steps make of the fact's.  NULL if that says nothing. */
extern Restriction *restriction_in_band(const Restriction *restriction, const Expr *expr,
										List *earliest, List *latest);

/* For a CASE, COALESCE, GREATEST or LEAST of times, facts of which at least one holds; or NIL. */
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

/* barrier.c.  Each takes facts about the output, and gives those that hold for the input. */
extern List *grouping_step_pass_select(QueryLevel *level, const List *restrictions);
extern List *grouping_step_pass_grouping(QueryLevel *level, List *restrictions);
extern List *grouping_step_pass_set_operation(QueryLevel *level, const SetOperationStmt *operation,
											  const List *restrictions);

/* frame.c */
extern List *frame_pass(QueryLevel *level, const WindowClause *window, const List *restrictions,
						const char **obstacle);

/* band.c */
extern List *inequalities_of(QueryLevel *level, Node *condition);
extern List *inequalities_of_series(QueryLevel *level, Index index); /* NIL for any other entry */
extern List *range_join_facts(const List *restrictions, const List *inequalities);

/* scout.c.  Each gives facts about a look-up, or NIL. */
extern List *group_lookup_classes(QueryLevel *level, const List *restrictions,
								  const List *classifiers, const char **obstacle);
extern List *group_lookup_extremes(QueryLevel *level, const List *output_restrictions,
								   const List *classifiers);
extern List *group_lookup_choices(QueryLevel *level, const List *restrictions);

/* implied.c.  Gives lists of facts.  In a row that matters, at least one of each list holds. */
extern List *implied_filters(const BaseRelRef *reference);

/* origin.c */
extern SemiJoinPath *origin_scouted(const List *scouts, const Expr *expr); /* or NULL */
extern List *origins_of_output(QueryLevel *level, const Var *output);	   /* NIL if unknown */
extern List *origins_of_expr(QueryLevel *level, const Expr *expr); /* the same, if it is resolved */
extern List *origin_lookup_facts(QueryLevel *level, const List *equalities,
								 const Bitmapset *relations);
extern List *origin_exprs(const Origin *origin, const List *restrictions); /* one for each fact */

/* The two sides of one column of a look-up, compared as the join compares them. */
extern Expr *origin_compare(const Restriction *restriction, Expr *own, Expr *origin,
							bool origin_first);

/*
 * Conditions, no two of which hold together, of which one does if the expressions match a row of
 * the subqueries.  One side has the facts' expressions, and the other an origin's.
 */
extern List *origin_joins(const List *restrictions, const List *exprs, const List *subqueries,
						  bool exprs_are_origin);

/* inline.c */
extern void inline_with_queries(Query *tree);

/* usage.c */
extern void usage_find(Lineage *lineage);
extern Query *usage_prune(const Query *tree); /* a copy to inspect, not to run */

#endif
