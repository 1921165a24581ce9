/*
 * quals.h
 *	  Conditions that pick times or keys.
 */
#ifndef INCR_LINEAGE_NODES_QUALS_H
#define INCR_LINEAGE_NODES_QUALS_H

#include "lineage/nodes/time_ranges.h"
#include "util/sql.h"

/* How values are compared: by the operators of a btree family that take this type. */
typedef struct ValueComparison
{
	Oid family;
	Oid type;
	Oid collation;
} ValueComparison;

/* One column of a set of keys. */
typedef struct KeyColumn
{
	Oid type;
	Datum *values;
	bool *nulls;
	bool has_null;
} KeyColumn;

typedef struct KeySet
{
	int count;
	int width;
	KeyColumn *columns;
} KeySet;

extern KeySet *keyset_read(const Rows *rows);

extern bool key_is_integer(Oid type);

/* Change an integer's width; false if it does not fit.  Other types are left as they are. */
extern bool key_convert(Datum *value, Oid from, Oid to);

/* The default for an expression's type.  Raises an error if it has none. */
extern ValueComparison comparison_for(const Expr *expr);

extern Expr *filter_compare(Expr *left, ValueComparison how, int strategy, Expr *right,
							Oid right_type);
extern Expr *filter_null_test(Expr *expr, NullTestType test);
extern Expr *filter_any_of(List *conditions);
extern Expr *filter_choose(Expr *condition, Expr *then, Expr *otherwise); /* a CASE */

/* These are exact, and an index or a partition key on the expression can serve them. */
extern Expr *filter_ranges(Expr *expr, ValueComparison how,
						   Span span); /* of a time or an integer */
extern Expr *filter_key_column(Expr *expr, ValueComparison how, const KeySet *keys, int position,
							   bool with_null);

/* Whole keys, exactly, in time that does not grow with their number faster than its logarithm. */
extern Expr *filter_keys(List *exprs, const KeySet *keys);

/* The same condition, which the planner takes to pass nearly all rows. */
extern Expr *filter_unestimated(Expr *condition);

#endif
