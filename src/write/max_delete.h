/*
 * max_delete.h
 *	  The limit on the share of a table's rows that one run may remove.
 */
#ifndef INCR_WRITE_MAX_DELETE_H
#define INCR_WRITE_MAX_DELETE_H

#include "catalog/model.h"

typedef struct DeleteLimit
{
	int64 table_rows; /* before the run; 0 if the limit does not apply */
	int64 removed;	  /* by this run so far, less what it added */
} DeleteLimit;

/* Whether so many more rows may go; and the same, raising an error if not. */
extern bool max_delete_allows(const Model *model, DeleteLimit limit, int64 more);
extern void max_delete_check(const Model *model, DeleteLimit limit, int64 more);

/* Whether the run was called with max_delete => 1.  The option of that name does not count. */
extern bool max_delete_is_lifted(const Model *model);

#endif
