/*
 * moved_keys.h
 *	  Keys that go from one slice to another.
 */
#ifndef INCR_WRITE_METHOD_MOVED_KEYS_H
#define INCR_WRITE_METHOD_MOVED_KEYS_H

#include "write/routine.h"

/*
 * Recompute and write the keys that a diff deletes, and those that it inserts though they are
 * stored elsewhere, in whichever slice they now belong.  Adds to counts.  Returns false if there
 * were none; otherwise the diff is out of date.
 */
extern bool moved_keys_settle(const CompiledModel *compiled, WriteContext *context,
							  const Diff *diff, RowCounts *counts);

/*
 * If the slice is some keys of batches, count what the diff will add to each batch.  Call it first.
 */
extern void moved_keys_count(const CompiledModel *compiled, WriteContext *context, Slice slice,
							 const Rows *rows, const Diff *diff);

#endif
