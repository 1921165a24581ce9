/*
 * apply.h
 *	  Writing a diff to a model's table.
 */
#ifndef INCR_WRITE_APPLY_H
#define INCR_WRITE_APPLY_H

#include "write/diff.h"

extern RowCounts apply_diff(const CompiledModel *compiled, const Diff *diff);

/* The same for the diff of a slice and its rows, which may be swapped in if it is a partition. */
extern RowCounts apply_slice(const CompiledModel *compiled, Slice slice, const Rows *rows,
							 const Diff *diff);

/*
 * Delete those of a diff's stored rows that meet a predicate, if given.  Returns how many.  Raises
 * an error if one of the rows has changed since the diff.
 */
extern int64 apply_deletes(const CompiledModel *compiled, const Rows *rows, const char *predicate);

#endif
