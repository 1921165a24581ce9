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
#include "write/method/replace.h"

typedef struct StagedRows
{
	const CompiledModel *compiled;
	const char *table;
	const char *rows; /* an item for FROM: the table, or those of its rows that are to be written */
	int64 count;	  /* of the table's rows */
} StagedRows;

/* stage.c */

extern StagedRows *staged_rows_create(const CompiledModel *compiled, const Query *rows);
extern void staged_rows_drop(StagedRows *stage);

/* Replace the rows by all that the model's query has for their keys. */
extern void staged_rows_widen_to_keys(StagedRows *stage);

/* The rows with the least and the greatest sound watermark, and all with an unsound one. */
extern Rows *staged_rows_extremes(const StagedRows *stage);

/* Keep the winning row of each key, or raise an error if a key has several and no winner. */
extern void staged_rows_dedup(StagedRows *stage);

/* The condition that s and t have the same key. */
extern char *staged_rows_same_key(const StagedRows *stage);

/* Run a statement on Citus tables, and return the number of its rows. */
extern int64 staged_rows_run(const char *sql);

/* stage_write.c */

/*
 * Make a slice of a mirror's table, which has no keys, equal its query, or else empty.  Sets count
 * to the number of rows that it then has.
 */
extern RowCounts staged_rows_write_slice(const CompiledModel *compiled, Slice slice, bool is_empty,
										 RemovalLimit limit, int64 *count);

/* As merge_write and history_replace.  Each drops the stage. */
extern RowCounts staged_rows_merge(StagedRows *stage, bool keeps_rows);
extern RowCounts staged_rows_replace(StagedRows *stage);

#endif
