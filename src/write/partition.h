/*
 * partition.h
 *	  The partitions of a microbatch model's table.
 */
#ifndef INCR_PARTITION_H
#define INCR_PARTITION_H

#include "analyze/recipe.h"

/* Whether the options ask for a table that is partitioned by event time. */
extern bool partition_wanted(const Recipe *recipe);

/* The times that no partition holds.  None, if the table is not partitioned by time. */
extern RangeSet *partition_gaps(const Recipe *recipe);

/*
 * Make the partitions that these batches lack.  If that is one for all of them, and rows is given,
 * it may be filled with those before it is attached; the result says whether it was.
 */
extern bool partition_provide(const Recipe *recipe, const RangeSet *batches, const Rows *rows);

/* The bounds that a partition made for this point would have, were it the first. */
extern TimeRange partition_forecast(const Recipe *recipe, TimePoint point, int64 batch_rows);

/* A point as an SQL constant of the event time's type. */
extern char *partition_literal(const Recipe *recipe, TimePoint point);

#endif
