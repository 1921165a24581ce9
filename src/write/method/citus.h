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

typedef struct Staging
{
	const Recipe *recipe;
	const char *table;
	const char *rows; /* an item for FROM: the table, or those of its rows that are to be written */
	int64 count;	  /* of the table's rows */
} Staging;

/* stage.c */

extern Staging *stage_create(const Recipe *recipe, const Query *rows);
extern void stage_drop(Staging *stage);

/* Replace the rows by all that the model's query has for their keys. */
extern void stage_widen_to_keys(Staging *stage);

/* The rows with the least and the greatest sound watermark, and all with an unsound one. */
extern Rows *stage_extremes(const Staging *stage);

/* Keep the winning row of each key, or raise an error if a key has several and no winner. */
extern void stage_dedup(Staging *stage);

/* The condition that s and t have the same key. */
extern char *stage_same_key(const Staging *stage);

/* Run a statement on Citus tables, and return the number of its rows. */
extern int64 stage_run(const char *sql);

/* stage_write.c */

/*
 * Make a slice of a mirror's table, which has no keys, equal its query, or else empty.  Sets count
 * to the number of rows that it then has.
 */
extern RowCounts stage_write_slice(const Recipe *recipe, Slice slice, bool is_empty,
								   RemovalLimit limit, int64 *count);

/* As merge_write and accumulate_replace.  Each drops the stage. */
extern RowCounts stage_merge(Staging *stage, bool keeps_rows);
extern RowCounts stage_replace(Staging *stage);

#endif
