/*
 * explain.h
 *	  How each source of a model is tracked and read.
 */
#ifndef INCR_EXPLAIN_H
#define INCR_EXPLAIN_H

#include "analyze/recipe.h"

typedef struct SourceReport
{
	Oid relid; /* InvalidOid for what the query depends on besides tables */
	const char *tracking;
	const char *filter;
	int partitions_scanned; /* for the latest batch */
	int partitions;
	const char *advice;
} SourceReport;

extern List *explain_sources(const Recipe *recipe);

#endif
