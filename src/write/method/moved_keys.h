/*
 * moved_keys.h
 *	  Keys that go from one slice to another.
 */
#ifndef INCR_WRITE_METHOD_MOVED_KEYS_H
#define INCR_WRITE_METHOD_MOVED_KEYS_H

#include "write/diff.h"

/*
 * Recompute and write the keys that a diff deletes, and those that it inserts though they are
 * stored elsewhere, in whichever slice they now belong.  Adds to counts.  Returns false if there
 * were none; otherwise the diff is out of date.
 */
extern bool moved_keys_settle(const CompiledModel *compiled, const Diff *diff, RowCounts *counts);

/* Call before the diff is applied.  It does nothing unless the slice has keys of batches. */
extern void recount_batches(const CompiledModel *compiled, Slice slice, const Rows *rows,
							const Diff *diff);

#endif
