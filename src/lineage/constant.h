/*
 * constant.h
 *	  Grouping by a time that has one value in the slice.  Private to this folder.
 */
#ifndef INCR_LINEAGE_CONSTANT_H
#define INCR_LINEAGE_CONSTANT_H

#include "nodes/parsenodes.h"

#include "slice/range.h"

/*
 * If a query groups by date_trunc of a column, and only one value of that lies in the range,
 * confine the query to that group and put the value in the function's place.
 */
extern void constant_group_time(Query *query, AttrNumber column, TimeRange range);

#endif
