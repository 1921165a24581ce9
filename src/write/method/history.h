/*
 * history.h
 *	  What the write routines of histories share.
 */
#ifndef INCR_WRITE_METHOD_HISTORY_H
#define INCR_WRITE_METHOD_HISTORY_H

#include "analyze/history/compile.h"
#include "catalog/run_log.h"
#include "util/sort.h"
#include "write/routine.h"

/* The write callback of each history's routine: drop duplicates, test, and call write_latest. */
extern RowCounts history_write(const CompiledModel *compiled, WriteContext *context);

/* A merge that updates some columns of a row, if it differs in the checked ones. */
extern RowCounts merge_columns(const CompiledModel *compiled, WriteContext context,
							   const List *updated, const List *checked);

/* The rows that delete_when holds for, or the others. */
extern Rows *merge_split(const CompiledModel *compiled, const Rows *rows, bool tombstones);

/* The condition that a snapshot's stored row t is open, if only as the record of a deletion. */
extern char *snapshot_is_open(const CompiledModel *compiled);

/*
 * The winning row of each key; NULL if the rows will do as they are.  Raises an error if the order
 * does not settle some key.
 */
extern Rows *history_dedup(const CompiledModel *compiled, const Rows *rows);

/* Raise that error, for a key as keys_show gives it. */
extern void history_refuse_duplicate(const CompiledModel *compiled, const char *key);

/* Writes what it wants of one diff, and says what that was. */
typedef RowCounts (*DiffWriter)(const CompiledModel *compiled, const Diff *diff);

/*
 * Compare rows with the stored rows that have the same values in some columns, in sets that one
 * query can take, and give each diff to the writer.  With no columns, all stored rows are compared.
 */
extern RowCounts history_write_in_sets(const CompiledModel *compiled, const Rows *rows,
									   const List *columns, DiffWriter writer);

/* The stored rows that meet a condition, if given, and whose columns are one of a sorter's keys. */
extern Rows *history_stored_rows(const CompiledModel *compiled, const List *columns, Sorter *keys,
								 const char *condition);

extern RowCounts history_insert(const CompiledModel *compiled, const Rows *rows);

#endif
