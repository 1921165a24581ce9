/*
 * aggregation.h
 *	  Where a query makes one row of several, and of how many.
 */
#ifndef INCR_ANALYZE_HISTORY_AGGREGATION_H
#define INCR_ANALYZE_HISTORY_AGGREGATION_H

#include "nodes/parsenodes.h"

/* Whether a row of the result may change, and not only go, when other source rows are deleted. */
extern bool grouping_combines_rows(const Query *tree);

/* Whether it groups rows, and an outer join may keep a row of the result when those have gone. */
extern bool grouping_is_outer_joined(const Query *tree);

/*
 * Queries on the grouping steps that can run by themselves.  The last column of their rows is a
 * bigint, whose sum falls when a step takes in fewer rows.
 */
extern List *grouping_input_counts(const Query *tree);

#endif
