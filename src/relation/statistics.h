/*
 * statistics.h
 *	  What the server has counted of a table's rows, and analyzing it.
 */
#ifndef INCR_RELATION_STATISTICS_H
#define INCR_RELATION_STATISTICS_H

typedef struct RowCounters
{
	int64 written; /* ever inserted, updated or deleted */
	int64 live;
} RowCounters;

/* As processes have reported them, and the rows that this one has written and yet to report. */
extern RowCounters statistics_counters(Oid relid);
extern int64 statistics_unreported(Oid relid);

/* As the planner knows it; 0 if it does not. */
extern double statistics_rows(Oid relid);

/* Whether the rows were found to lie in the order of a column. */
extern bool statistics_show_order(Oid relid, AttrNumber column);

/*
 * Analyze one table, unless another process is at it; of a partitioned one, not its partitions. The
 * second form reads about one in 200 of so many rows, where that is fewer.
 */
extern void statistics_gather(Oid relid);
extern void statistics_gather_cheaply(Oid relid, double rows);

#endif
