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

typedef enum SchemeMethod
{
	SCHEME_TIME,
	SCHEME_NUMBER,
	SCHEME_LIST, /* a partition for each value; NULL is its only outlier */
} SchemeMethod;

typedef struct Scheme
{
	const Recipe *recipe;
	SchemeMethod method;
	AttrNumber column; /* of the query's result */
	Oid type;
	TimeRange axis;
	Calendar grid; /* of times */
	bool adapts;   /* the grid is chosen anew for each partition, by the number of its rows */
	int64 width;   /* of numbers */
	int64 origin;
} Scheme;

/* NULL if the options ask for no partitions.  Raises an error if they do not fit the query. */
extern Scheme *scheme_of(const Recipe *recipe);

/* Choose the grid, if it adapts, for a batch of so many rows in a table of so many partitions. */
extern void scheme_adapt(Scheme *scheme, int64 batch_rows, int partitions);

extern int64 scheme_point(const Scheme *scheme, Datum value, bool isnull);
extern int64 scheme_bound(const Scheme *scheme, Datum bound); /* a partition's, as a point */

/* The range of the partition that a point would get, if no neighbour were in the way. */
extern TimeRange scheme_range(const Scheme *scheme, int64 point);

/* Text that reads back as a value of the column, whatever the model's settings. */
extern char *scheme_value_text(const Scheme *scheme, Datum value);
extern char *scheme_point_text(const Scheme *scheme, int64 point);

extern char *scheme_column_name(const Scheme *scheme); /* quoted */

/* The constraint that keeps the default partition to outliers.  Its name depends on the axis. */
extern char *scheme_outlier_constraint(const Scheme *scheme);
extern char *scheme_outlier_condition(const Scheme *scheme);

#endif
