/*
 * pruning.h
 *	  How many partitions of a source a query scans, and why it is not fewer.
 */
#ifndef INCR_MONITOR_PRUNING_H
#define INCR_MONITOR_PRUNING_H

#include "nodes/parsenodes.h"

typedef struct Pruning
{
	Oid relid;
	int scanned;
	int partitions;
	char *obstacle; /* a condition on the partition key that cannot prune, as SQL; or NULL */
} Pruning;

/*
 * A Pruning for each partitioned table that a query reads.  The query is planned and started, but
 * not run, so what only a join or a subquery's result would prune counts as scanned.
 */
extern List *pruning_assess(const Query *query);

#endif
