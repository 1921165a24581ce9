/*
 * expr.h
 *	  What lineage needs to know of an expression.
 */
#ifndef INCR_LINEAGE_NODES_EXPR_H
#define INCR_LINEAGE_NODES_EXPR_H

#include "nodes/parsenodes.h"

/* The function behind a call or an operator, and its arguments; otherwise InvalidOid. */
extern Oid expr_called_function(const Expr *expr, List **arguments);

/* Without the outer casts that keep a value: relabelling, domains, COLLATE, wider integers. */
extern Expr *expr_strip(const Expr *expr);

extern Oid expr_base_type(const Expr *expr);

/* Whether it is small, and its value depends only on user columns of one row of each relation. */
extern bool expr_is_traceable(const Expr *expr);

/* Whether it may be computed for rows that the query would have left out first. */
extern bool expr_cannot_fail(const Expr *expr);

/* Whether values of its type and collation that are equal are also indistinguishable. */
extern bool expr_equal_means_same(const Expr *expr);

/* False unless it folds to a constant that is not NULL. */
extern bool expr_read_constant(const Expr *expr, Datum *value);

/* Whether it is a built-in min or max whose result is, exactly, one of the values. */
extern bool expr_is_extreme(const Aggref *call);

/* The rest take traceable expressions. */
extern List *expr_columns(const Expr *expr); /* its Vars, of any level */
extern bool expr_has_columns(const Expr *expr);
extern Bitmapset *expr_relations(const Expr *expr); /* of this level; member 0 for any outer one */
extern bool expr_is_within(const Expr *expr, const Bitmapset *relations); /* and has a column */

extern CoalesceExpr *expr_find_coalesce(const Expr *expr); /* the outermost in it, or NULL */

/* Whether it is NULL when all columns of these relations are. */
extern bool expr_goes_null(const Expr *expr, const Bitmapset *relations);

/* A copy with each Var of this level replaced by the expression at its attribute number. */
extern Expr *expr_substitute(const Expr *expr, const List *columns);

/* A copy with each part that equals one expression replaced by another. */
extern Expr *expr_replace(const Expr *expr, const Expr *from, const Expr *to);

/* The same with each virtual generated column of an entry replaced by its expression. */
extern Expr *expr_on_stored_columns(const Expr *expr, const RangeTblEntry *rte, Index index);

/* A copy whose Vars are of range table entry 1. */
extern Expr *expr_on_first_entry(const Expr *expr);

/* A copy for use so many query levels further in, or out if negative. */
extern Expr *expr_shift(const Expr *expr, int levels);

#endif
