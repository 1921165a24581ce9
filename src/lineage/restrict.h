/*
 * restrict.h
 *	  Restricting a query to a slice of its result.
 *
 * Each function takes an analyzed and rewritten query, and returns a new tree with the query's own
 * columns, whose output is filtered exactly and whose sources are filtered wherever lineage proves
 * that to be safe.
 */
#ifndef INCR_LINEAGE_RESTRICT_H
#define INCR_LINEAGE_RESTRICT_H

#include "nodes/parsenodes.h"

#include "slice/range.h"
#include "util/sql.h"

/* An item of filter_sources: a batch needs only this source's rows from before to after it. */
typedef struct DeclaredSourceFilter
{
	Oid relid; /* a table or a view */
	AttrNumber column;
	Interval before;
	Interval after;
} DeclaredSourceFilter;

/* The output column that time slices are cut on. */
typedef struct TimeColumn
{
	AttrNumber column;
	List *source_filters; /* of DeclaredSourceFilter */
} TimeColumn;

/* The rows whose time is in the set.  Past a few dozen ranges the filter gets slow. */
extern Query *restrict_to_ranges(const Query *tree, const TimeColumn *time, const RangeSet *ranges);

/* The same for a column of an integer type.  DT_NOBEGIN and DT_NOEND stand for no bound. */
extern Query *restrict_to_numbers(const Query *tree, AttrNumber column, const RangeSet *ranges,
								  bool with_null);

/*
 * The rows whose columns (a list of attribute numbers) equal one of the keys; NULL matches NULL.
 * The keys are distinct, have the columns' types, and are few enough to become constants.
 */
extern Query *restrict_to_keys(const Query *tree, const List *columns, const Rows *keys);

/*
 * A query that finds which times in the set have rows, without computing the other output columns
 * unless it must.  It has one column, of the time column's type.
 *
 * If exact, it has one row for each row of the result in the set, undated ones too.  Otherwise it
 * reads only the source columns that the time comes from, where it can.  It then has the time of
 * each dated row of the result in the set, and may have other times, also outside the set.
 */
extern Query *restrict_select_times(const Query *tree, const TimeColumn *time,
									const RangeSet *ranges, bool exact);

/* How well a narrow range can be read; the worst over the sources that the time comes from. */
typedef enum TimeAccess
{
	TIME_ACCESS_WHOLE,	/* some source is scanned whole, whatever the range */
	TIME_ACCESS_PRUNED, /* partitions are pruned, or the source is foreign */
	TIME_ACCESS_INDEXED,
} TimeAccess;

extern TimeAccess restrict_time_access(const Query *tree, const TimeColumn *time);

#endif
