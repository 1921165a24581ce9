/*
 * diff_hash.h
 *	  Finding rows by a hash, among rows that fit in memory.
 */
#ifndef INCR_WRITE_DIFF_HASH_H
#define INCR_WRITE_DIFF_HASH_H

#include "util/sql.h"

typedef struct DiffHash DiffHash;

typedef uint64 (*RowHash)(TupleTableSlot *row, void *arg);
typedef bool (*RowMatch)(TupleTableSlot *a, TupleTableSlot *b, void *arg);

/* NULL if the rows are on disk.  They must stay as they are while it is used. */
extern DiffHash *diff_hash_create(const Rows *rows, RowHash hash, RowMatch match, void *arg);

/* Remove one row that matches; false if there is none left. */
extern bool diff_hash_remove(DiffHash *table, TupleTableSlot *row);

/* Call back with the rows that are left, in their order, and free it. */
extern void diff_hash_finish(DiffHash *table, RowCallback callback, void *arg);

#endif
