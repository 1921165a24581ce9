/*
 * usage.c
 *	  What some work cost, and which times it came across.
 */
#include "postgres.h"

#include "catalog/scan.h"
#include "catalog/usage.h"

void
resource_usage_add(ResourceUsage *sum, const ResourceUsage *more)
{
	sum->rows_read += more->rows_read;
	sum->buffers_hit += more->buffers_hit;
	sum->buffers_read += more->buffers_read;
	sum->wal_bytes += more->wal_bytes;
	if (more->partitions_scanned > sum->partitions_scanned || sum->partitions == 0)
	{
		sum->partitions_scanned = more->partitions_scanned;
		sum->partitions = more->partitions;
	}

	if (more->has_times && (!sum->has_times || more->min_event_time < sum->min_event_time))
		sum->min_event_time = more->min_event_time;
	if (more->has_times && (!sum->has_times || more->max_event_time > sum->max_event_time))
		sum->max_event_time = more->max_event_time;
	sum->has_times |= more->has_times;

	if (more->has_late_batch && (!sum->has_late_batch || more->late_batch < sum->late_batch))
		sum->late_batch = more->late_batch;
	sum->has_late_batch |= more->has_late_batch;
	sum->late_by = Max(sum->late_by, more->late_by);
	sum->has_late_by |= more->has_late_by;
}

void
resource_usage_store(const ResourceUsage *usage, CatalogScan *cursor, int first)
{
	catalog_scan_set(cursor, first++, ARG_BIGINT(usage->rows_read));
	catalog_scan_set_if(cursor, first++, ARG_TIME(usage->min_event_time), usage->has_times);
	catalog_scan_set_if(cursor, first++, ARG_TIME(usage->max_event_time), usage->has_times);
	catalog_scan_set(cursor, first++, ARG_BIGINT(usage->buffers_hit));
	catalog_scan_set(cursor, first++, ARG_BIGINT(usage->buffers_read));
	catalog_scan_set(cursor, first++, ARG_BIGINT(usage->wal_bytes));
	catalog_scan_set_if(cursor, first++, ARG_INT(usage->partitions_scanned), usage->partitions > 0);
	catalog_scan_set_if(cursor, first, ARG_INT(usage->partitions), usage->partitions > 0);
}
