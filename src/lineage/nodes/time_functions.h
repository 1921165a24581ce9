/*
 * time_functions.h
 *	  Reading the server's time functions as chains of steps.
 */
#ifndef INCR_LINEAGE_NODES_TIME_FUNCTIONS_H
#define INCR_LINEAGE_NODES_TIME_FUNCTIONS_H

#include "lineage/nodes/time_ranges.h"
#include "lineage/restrict.h"

/* If this is a known function of one time, that argument and the steps from it; else NULL. */
extern Expr *timefunc_peel(const Expr *expr, List **steps);

/* The steps from a time to one of another type that compares equal to it. */
extern List *timefunc_equal_steps(Oid from, Oid to);

/* The steps that add an offset, times the sign, to a time of a type; NIL if a part is negative. */
extern List *timefunc_offset_steps(const Interval *offset, int sign, Oid type);

/* "later - earlier", and the microseconds with which it is compared. */
typedef struct Difference
{
	Expr *later;
	Expr *earlier;
	int64 amount;
} Difference;

/* False unless the one is a difference of two times, and the other a constant. */
extern bool timefunc_read_difference(const Expr *expr, const Expr *constant,
									 Difference *difference);

/*
 * For filter_sources: the steps from a source row's time to those of the output rows that need it.
 */
extern List *timefunc_declared_steps(const DeclaredSourceFilter *source, Oid from, Oid to);

#endif
