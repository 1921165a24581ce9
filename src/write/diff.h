/*
 * diff.h
 *	  Comparing the rows of a slice with those that are stored.
 */
#ifndef INCR_WRITE_DIFF_H
#define INCR_WRITE_DIFF_H

#include "analyze/compile.h"
#include "catalog/run_log.h"
#include "util/image.h"

typedef enum DiffMode
{
	DIFF_EXACT,	   /* by image; a duplicate key is an error */
	DIFF_TOLERANT, /* floats need only be close, and a duplicate key is one more row */
} DiffMode;

/* All rows start with the query's columns; updates and deletes are laid out as stored rows. */
typedef struct Diff
{
	const Rows *inserts; /* in the order of the key, if there is one */
	Rows *updates;		 /* the new values, and where the old row is */
	Rows *deletes;

	/* Of a microbatch model: the batches that gain rows, and those that lose some. */
	RangeSet *arriving;
	RangeSet *leaving;

	Rows *own_inserts; /* private */
} Diff;

/* Which values count as equal.  A snapshot records no version for other trailing zeros. */
extern ImageRule diff_image_rule(const CompiledModel *compiled);

/* rows must outlive the result.  diff_slice compares as the model itself does. */
extern Diff *diff_slice(const CompiledModel *compiled, Slice slice, const Rows *rows,
						DiffMode mode);
extern Diff *diff_slice_by(const CompiledModel *compiled, CompareSpec spec, Slice slice,
						   const Rows *rows, DiffMode mode);
extern Diff *diff_rows(const CompiledModel *compiled, CompareSpec spec, const Rows *stored,
					   const Rows *rows);
extern RowCounts diff_counts(const Diff *diff);
extern void diff_free(Diff *diff);

#endif
