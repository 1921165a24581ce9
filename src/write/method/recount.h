/*
 * recount.h
 *	  Keeping the ledger's count of each batch true when only some keys are written.
 */
#ifndef INCR_WRITE_METHOD_RECOUNT_H
#define INCR_WRITE_METHOD_RECOUNT_H

#include "write/diff.h"

/* Call before the diff is applied.  It does nothing unless the slice has keys of batches. */
extern void recount_batches(const CompiledModel *compiled, Slice slice, const Rows *rows,
							const Diff *diff);

#endif
