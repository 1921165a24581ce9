/*
 * partition_swap.h
 *	  Putting a table that was built apart in the place of a partition.
 *
 * A swap is only an optimization.  Where it is refused, the caller writes the diff.
 */
#ifndef INCR_WRITE_PARTITION_SWAP_H
#define INCR_WRITE_PARTITION_SWAP_H

#include "analyze/compile.h"
#include "catalog/run_log.h"

typedef struct PartitionSwap
{
	Oid old;
	Oid new;
} PartitionSwap;

/* Whether it is cheaper than making these changes to a partition that is left with so many rows. */
extern bool partition_swap_pays(RowCounts changes, int64 rows);

/* Build the new table, with all that the partition is to hold.  False if there can be no swap. */
extern bool partition_swap_prepare(const CompiledModel *compiled, PartitionSwap *swap,
								   const Rows *rows);

/*
 * Exchange a list of prepared PartitionSwaps, all or none.  If it does, readers wait until the
 * transaction ends, so that should come soon.  If not, each must be discarded.
 */
extern bool partition_swap_exchange(const CompiledModel *compiled, const List *swaps);
extern void partition_swap_discard(const PartitionSwap *swap);

#endif
