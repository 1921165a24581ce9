/*
 * usage.h
 *	  What some work cost, and which times it came across.
 */
#ifndef INCR_CATALOG_USAGE_H
#define INCR_CATALOG_USAGE_H

#include "datatype/timestamp.h"

/* Start from zeroes.  Flat, so that it can live in shared memory. */
typedef struct ResourceUsage
{
	int64 rows_read; /* from the sources */
	int64 buffers_hit;
	int64 buffers_read;
	int64 wal_bytes;

	/* Of the partitioned sources.  In a sum, those of the part that scanned the most. */
	int32 partitions_scanned;
	int32 partitions;

	bool has_times;
	TimestampTz min_event_time;
	TimestampTz max_event_time;

	/* The end of the earliest batch in which a change of the sources added or changed rows. */
	bool has_late_batch;
	TimestampTz late_batch;

	/* How far below a history's mark a row arrived, at most; for times, in seconds. */
	bool has_late_by;
	double late_by;
} ResourceUsage;

extern void resource_usage_add(ResourceUsage *sum, const ResourceUsage *more);

/* For this folder: set the columns that runs and batches have in common, from rows_read on. */
#define USAGE_COLUMNS 8

struct CatalogScan;
extern void resource_usage_store(const ResourceUsage *usage, struct CatalogScan *cursor, int first);

#endif
