/*
 * citus.h
 *	  The rows of a unit of a distributed model, which stay on the data nodes.
 *
 * They are computed once, into a table whose shards lie with the model's.  It lasts only for the
 * unit's transaction.  In SQL, a staged row is s and a stored row is t.
 */
#ifndef INCR_WRITE_METHOD_CITUS_H
#define INCR_WRITE_METHOD_CITUS_H

#include "analyze/compile.h"

typedef struct StagedRows
{
	const CompiledModel *compiled;
	const char *table;
	const char *rows; /* an item for FROM: the table, or those of its rows that are to be written */
	int64 count;	  /* of the table's rows */
	const Bitmapset *ignored; /* the columns that a diff does not compare */
} StagedRows;

extern StagedRows *staged_rows_create(const CompiledModel *compiled, const Query *rows);

/* Replace the rows by all that the model's query has for their keys. */
extern void staged_rows_widen_to_keys(StagedRows *stage);

/* The rows with the least and the greatest sound watermark, and all with an unsound one. */
extern Rows *staged_rows_extremes(const StagedRows *stage);

#endif
