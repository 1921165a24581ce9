/*
 * batch_rows.h
 *	  The ledger's entries of batches that are written in part.
 */
#ifndef INCR_BATCH_ROWS_H
#define INCR_BATCH_ROWS_H

#include "nodes/pg_list.h"

#include "catalog/ledger.h"

typedef struct BatchRows
{
	TimeRange batch;
	int64 rows;
} BatchRows;

/*
 * A list of BatchRows, in order: the dated batches within a set that hold rows, and were right and
 * of the present definition before the changes that are being claimed.
 */
extern List *batch_rows_built(int32 model_id, const RangeSet *ranges);

/* Rows came into a batch, or left it, without all of it being counted. */
extern void batch_rows_add(int32 model_id, const Calendar *calendar, BatchRows change);

/* Record that changed batches are right again.  They keep their counts. */
extern void batch_rows_mended(int32 model_id, const LedgerEntry *entry);

#endif
