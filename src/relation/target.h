/*
 * target.h
 *	  Reading and writing a model's own table.
 */
#ifndef INCR_RELATION_TARGET_H
#define INCR_RELATION_TARGET_H

#include "analyze/compile.h"
#include "catalog/run_log.h"

/* After the query's columns, a stored row has these.  n is the number of the query's columns. */
#define STORED_RELATION(n) ((n) + 1)
#define STORED_TID(n) ((n) + 2)

/*
 * The query for the stored rows of a slice; NULL if no partition has its ranges.  Raises an error
 * unless the table has the query's columns, with their types.
 */
extern Query *target_restrict(const CompiledModel *compiled, Slice slice);
extern int64 target_count(const CompiledModel *compiled, Slice slice);

extern int64 target_count_all(const Model *model);
extern bool target_is_empty(const Model *model);

/* Run SQL on the table, past its guard and its row policies. */
extern SqlResult *target_run(const CompiledModel *compiled, const char *sql, const SqlArg *args,
							 const NamedRows *tables);

/* Raise an error unless a statement changed all the rows that it was given. */
extern void target_check_count(const CompiledModel *compiled, int64 changed, int64 wanted);

/* These take SQL that may read the table likewise, and rows, if given, as incr_rows. */
extern Query *target_analyze(const char *sql, const Rows *rows);
extern Rows *target_collect(const char *sql, const Rows *rows);
extern RowCounts target_merge(const CompiledModel *compiled, const char *sql, const Rows *rows);

extern void target_insert(const CompiledModel *compiled, Oid relid, const Rows *rows);

/* Raise an error unless rows start with the same column types as the query. */
extern void target_check_types(const CompiledModel *compiled, TupleDesc desc);

/* "c1, c2, ...", each with a prefix: names by position, which no user's name can collide with. */
extern char *target_positions(const char *prefix, int count);

#endif
