/*
 * explain.h
 *	  How each source of a model is tracked and read.
 */
#ifndef INCR_MONITOR_EXPLAIN_H
#define INCR_MONITOR_EXPLAIN_H

#include "nodes/parsenodes.h"

#include "analyze/compile.h"

typedef struct SourceReport
{
	Oid relid; /* InvalidOid for what the query depends on besides tables */
	const char *tracking;
	const char *filter;
	int partitions_scanned; /* for the latest batch */
	int partitions;
	const char *advice;
} SourceReport;

extern List *explain_sources(const CompiledModel *compiled);

typedef struct Pruning
{
	Oid relid;
	int scanned;
	int partitions;
	char *bad_condition; /* a condition on the partition key that cannot prune, as SQL; or NULL */
} Pruning;

/*
 * A Pruning for each partitioned table that a query reads.  The query is planned and started, but
 * not run, so what only a join or a subquery's result would prune counts as scanned.
 */
extern List *pruning_assess(const Query *query);

#endif
