/*
 * cold_rows.h
 *	  Reading a model's cold rows, and handing them to another of its versions.
 */
#ifndef INCR_WRITE_COLD_ROWS_H
#define INCR_WRITE_COLD_ROWS_H

#include "analyze/compile.h"
#include "catalog/run_log.h"
#include "catalog/state/batch_state.h"

/* A copy to which the cold rows are like any other, for reading them. */
extern CompiledModel *cold_rows_restore(const CompiledModel *compiled);

/* Call back with the stored rows of the cold times, which start with the query's columns. */
extern void cold_rows_scan(const CompiledModel *compiled, RowCallback callback, void *arg);

/*
 * The LedgerEntries that are cold in one version and not in the heir, which has the same calendar.
 * Raises an error if a stored value would not survive the heir's column types.
 */
extern List *cold_rows_list(const Model *from, const CompiledModel *heir);

/* Give the heir the rows of one of them, in place of its own, and close it there too. */
extern RowCounts cold_rows_copy_to_version(const Model *from, const CompiledModel *heir,
										   BatchState entry);

#endif
