/*
 * partition.h
 *	  Keeping a model's table partitioned as its options say.
 */
#ifndef INCR_RELATION_PARTITION_PARTITION_H
#define INCR_RELATION_PARTITION_PARTITION_H

#include "utils/relcache.h"

#include "analyze/compile.h"

/* Whether the options ask for partitions.  Raises an error if they do not fit the query. */
extern bool partition_wanted(const CompiledModel *compiled);

/* The column of the result that such a table is partitioned by. */
extern AttrNumber partition_column(const CompiledModel *compiled);
extern char *
partition_clause(const CompiledModel *compiled); /* for CREATE TABLE; empty if none is wanted */

/* Whether a partitioned table's key and partitions are of the sort that the options ask for. */
extern bool partition_fits(const CompiledModel *compiled, Relation table);

/* Call before reading a slice's stored rows, where other workers may be writing other slices. */
extern void partition_take_turn(const CompiledModel *compiled, Slice slice);

/*
 * Make the partitions that these rows, which start with the query's columns, need.  Does nothing
 * if the table is not partitioned.
 */
extern void partition_provide_rows(const CompiledModel *compiled, const Rows *rows);

/* The same, but if all are new it may store the rows in them too.  Returns whether it did. */
extern bool partition_take_rows(const CompiledModel *compiled, const Rows *rows);

/* The times that no partition holds.  None, unless it is a microbatch model's partitioned table. */
extern RangeSet *partition_gaps(const CompiledModel *compiled);

/* The partition that holds just these times of a microbatch model; or InvalidOid. */
extern Oid partition_for_ranges(const CompiledModel *compiled, const RangeSet *ranges);

/* The bounds that a partition made for this point would have, were it the first. */
extern TimeRange partition_forecast(const CompiledModel *compiled, TimePoint point,
									int64 batch_rows);

#endif
