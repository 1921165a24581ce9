/*
 * routing.h
 *	  The partitions that a model's table has, and those that some rows call for.
 */
#ifndef INCR_RELATION_PARTITION_ROUTING_H
#define INCR_RELATION_PARTITION_ROUTING_H

#include "fmgr.h"
#include "utils/relcache.h"

#include "relation/partition/spec.h"

/* Each partition that a transaction makes takes several of the server's locks until it ends. */
#define MAX_NEW_PARTITIONS 1000
#define MAX_PARTITIONS 10000

typedef struct PartitionInfo
{
	Oid relid; /* InvalidOid until it is made */
	bool for_outliers;
	TimeRange range; /* of times or numbers */
	Datum value;	 /* of a list */
	int64 rows;		 /* how many of the rows that were placed fall in it */
	int position;	 /* private */
} PartitionInfo;

typedef struct PartitionMap
{
	const PartitioningSpec *spec;
	List *parts; /* in order, without the outliers' */
	PartitionInfo outliers;
	int existing;
	int missing;

	/* Private. */
	FmgrInfo compare;
	Oid collation;
	PartitionInfo *latest;
	MemoryContext context;
} PartitionMap;

/* Whether a partitioned table has the spec's key. */
extern bool partition_map_key_fits(const PartitioningSpec *spec, Relation table);

extern PartitionMap *partition_map_read(const PartitioningSpec *spec,
										Oid relid); /* an error unless the key fits */

/* Whether each existing partition is one that the spec would make. */
extern bool partition_map_fits(const PartitionMap *map);

/*
 * The partitions that rows fall in, in order, with those that are missing planned.  Raises an error
 * past the limits.  Call it once for a map.
 */
extern List *partition_map_place(PartitionMap *map, const Rows *rows);

/* Call back with each of some partitions and its rows, in their order.  Other rows are left out. */
typedef void (*PartCallback)(PartitionInfo *part, const Rows *rows, void *arg);

extern void partition_map_route(PartitionMap *map, const List *parts, const Rows *rows,
								PartCallback callback, void *arg);

#endif
