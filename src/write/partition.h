/*
 * partition.h
 *	  The partitions of a microbatch model's table.
 */
#ifndef INCR_PARTITION_H
#define INCR_PARTITION_H

#include "utils/relcache.h"

#include "analyze/recipe.h"

/* Whether the options ask for a table that is partitioned by event time. */
extern bool partition_wanted(const Recipe *recipe);

/* The column of the result that such a table is partitioned by. */
extern AttrNumber partition_column(const Recipe *recipe);
extern char *partition_clause(const Recipe *recipe); /* for CREATE TABLE; empty if none is wanted */

/* Whether a partitioned table's key and partitions are of the sort that the options ask for. */
extern bool partition_fits(const Recipe *recipe, Relation table);

/* The times that no partition holds.  None, if the table is not partitioned by time. */
extern RangeSet *partition_gaps(const Recipe *recipe);

/*
 * Make the partitions that these batches lack.  If that is one for all of them, and rows is given,
 * it may be filled with those before it is attached; the result says whether it was.
 */
extern bool partition_provide(const Recipe *recipe, const RangeSet *batches, const Rows *rows);

/*
 * Make the partitions that these rows, which start with the query's columns, need.  Does nothing
 * if the table is not partitioned.
 */
extern void partition_provide_rows(const Recipe *recipe, const Rows *rows);

/* The bounds that a partition made for this point would have, were it the first. */
extern TimeRange partition_forecast(const Recipe *recipe, TimePoint point, int64 batch_rows);

/* A point as an SQL constant of the event time's type. */
extern char *partition_literal(const Recipe *recipe, TimePoint point);

#endif
