/*
 * plan_scans.h
 *	  Which tables and partitions an executor's plan scans.
 */
#ifndef INCR_INSTRUMENT_PLAN_SCANS_H
#define INCR_INSTRUMENT_PLAN_SCANS_H

#include "executor/execdesc.h"

typedef struct TableScan
{
	const PlanState *node;
	Oid relid;		   /* InvalidOid for a join that a foreign server does */
	Oid root;		   /* the table that the query names: that one, or one that it is a part of */
	bool is_partition; /* of the root */
} TableScan;

/* These take a query that the executor has started, and so has pruned as far as it can by then. */
extern List *plan_scans_list(const QueryDesc *query);			   /* of TableScan */
extern List *plan_scans_partitioned_roots(const QueryDesc *query); /* OIDs, scanned or not */

/* The partitions that hold rows, at any depth, of a table that the caller has locked. */
extern int plan_scans_count_partitions(Oid root);

#endif
