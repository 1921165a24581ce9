/*
 * cold_rows.h
 *	  Reading a model's cold rows, and handing them to another of its versions.
 */
#ifndef INCR_WRITE_COLD_ROWS_H
#define INCR_WRITE_COLD_ROWS_H

#include "analyze/compile.h"
#include "catalog/run_log.h"
#include "catalog/state/batch_state.h"

/* Call back with the stored rows of the cold times, which start with the query's columns. */
extern void cold_rows_scan(const CompiledModel *compiled, RowCallback callback, void *arg);

/*
 * The BatchStates that are cold in from and not in to, a version with the same calendar.
 * Raises an error if a stored value would not survive the column types of to.
 */
extern List *cold_rows_list(const Model *from, const CompiledModel *to);

/* Copy the rows of one of those, in place of what to has, and record them as cold there too. */
extern RowCounts cold_rows_copy_to_version(const Model *from, const CompiledModel *to,
										   BatchState entry);

#endif
