/*
 * replace.h
 *	  Making a slice of a mirror's table equal its rows.
 */
#ifndef INCR_WRITE_METHOD_REPLACE_H
#define INCR_WRITE_METHOD_REPLACE_H

#include "analyze/compile.h"
#include "catalog/run_log.h"

/* What max_delete allows. */
typedef struct RemovalLimit
{
	int64 table_rows; /* before the run; 0 if the limit does not apply */
	int64 removed;	  /* by this run so far, less what it added */
} RemovalLimit;

extern bool replace_may_remove(const Model *model, RemovalLimit limit, int64 more);
extern void replace_check_removal(const Model *model, RemovalLimit limit, int64 more);

/* Whether the run was called with max_delete => 1.  The option does not say as much. */
extern bool replace_may_remove_all(const Model *model);

/* If the rows turn out to be out of date, they are replaced by those that were written. */
extern RowCounts replace_write(const CompiledModel *compiled, Slice slice, const Rows *rows,
							   RemovalLimit limit);

#endif
