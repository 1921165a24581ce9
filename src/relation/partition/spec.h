/*
 * spec.h
 *	  How a model's options divide the values of a column among partitions.
 *
 * Times and integers are points on an axis, which is cut into ranges.  NULL and the values off the
 * axis are "outliers".  They all map to the axis's end, and share the default partition.
 */
#ifndef INCR_RELATION_PARTITION_SPEC_H
#define INCR_RELATION_PARTITION_SPEC_H

#include "analyze/compile.h"

typedef enum PartitionMethod
{
	PARTITION_METHOD_TIME,
	PARTITION_METHOD_NUMBER,
	PARTITION_METHOD_LIST, /* a partition for each value; NULL is its only outlier */
} PartitionMethod;

typedef struct PartitioningSpec
{
	const CompiledModel *compiled;
	PartitionMethod method;
	AttrNumber column; /* of the query's result */
	Oid type;
	TimeRange axis;
	Calendar grid; /* of times */
	bool adapts;   /* the grid is chosen again for each partition, by the number of its rows */
	int64 width;   /* of numbers */
	int64 origin;
} PartitioningSpec;

/* NULL if the options ask for no partitions.  Raises an error if they do not fit the query. */
extern PartitioningSpec *partition_spec_of(const CompiledModel *compiled);

/* Choose the grid, if it adapts, for a batch of so many rows in a table of so many partitions. */
extern void partition_spec_adapt(PartitioningSpec *spec, int64 batch_rows, int partitions);

extern int64 partition_spec_point(const PartitioningSpec *spec, Datum value, bool isnull);
extern int64 partition_spec_bound(const PartitioningSpec *spec,
								  Datum bound); /* a partition's, as a point */

/* The range of the partition that a point would get, if no neighbour were in the way. */
extern TimeRange partition_spec_range(const PartitioningSpec *spec, int64 point);

/* Text that reads back as a value of the column, whatever the model's settings. */
extern char *partition_spec_value_text(const PartitioningSpec *spec, Datum value);
extern char *partition_spec_point_text(const PartitioningSpec *spec, int64 point);

extern char *partition_spec_column_name(const PartitioningSpec *spec); /* quoted */

/* The constraint that keeps the default partition to outliers.  Its name depends on the axis. */
extern char *partition_spec_outlier_constraint(const PartitioningSpec *spec);
extern char *partition_spec_outlier_condition(const PartitioningSpec *spec);

#endif
