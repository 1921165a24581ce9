/*
 * matview.h
 *	  Refreshing a model that is a materialized view.
 */
#ifndef INCR_WRITE_METHOD_MATVIEW_H
#define INCR_WRITE_METHOD_MATVIEW_H

#include "catalog/model.h"
#include "catalog/run_log.h"

/*
 * Returns the number of its rows.  Doing it CONCURRENTLY needs a temporary table, which
 * may_create_temp allows: the run itself was not started from a security-restricted operation.
 */
extern int64 refresh_materialized_view(const Model *model, bool may_create_temp, RowCounts *counts);

#endif
