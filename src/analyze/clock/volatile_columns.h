/*
 * volatile_columns.h
 *	  Which outputs of a query differ when the same rows are read again.  Private to this folder.
 */
#ifndef INCR_ANALYZE_CLOCK_VOLATILE_COLUMNS_H
#define INCR_ANALYZE_CLOCK_VOLATILE_COLUMNS_H

#include "nodes/parsenodes.h"

typedef struct ColumnVolatility
{
	bool is_audit;	  /* it says only when or by which run its row was read, like now() */
	bool may_be_null; /* such a column is NULL where an outer join has no match */
	bool is_volatile; /* the clock or chance has a part in it, as in now() - ts */
	bool is_copy;	  /* it is a column that is read, as it is */
	List *inputs;	  /* the columns that it is made from, times aside; compared by address */
} ColumnVolatility;

/* An array, with one for each output. */
extern ColumnVolatility *volatility_of_outputs(const Query *query);

/* Whether an output is made from values that no other output shows. */
extern bool volatility_hides_values(const ColumnVolatility *volatilities, int count, int index);

#endif
