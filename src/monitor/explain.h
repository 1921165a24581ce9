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

#endif
