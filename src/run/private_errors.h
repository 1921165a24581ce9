/*
 * private_errors.h
 *	  Keeping what a model's code reports from a caller who may run the model, but does not own it.
 *
 * The code reads with the owner's rights, and its errors and notices may quote what it read.
 */
#ifndef INCR_RUN_PRIVATE_ERRORS_H
#define INCR_RUN_PRIVATE_ERRORS_H

#include "fmgr.h"

#include "catalog/model.h"
#include "catalog/run_log.h"

/*
 * Call a function.  Unless that is for the owner, the client gets none of its notices, and only the
 * SQLSTATE of an error that was raised under another role.
 */
extern void private_errors_call(bool for_owner, const char *model, void (*function)(void *arg),
								void *arg);

/* The same for the body of an SQL-callable function about a model. */
extern Datum private_errors_call_sql(const Model *model, PGFunction body, FunctionCallInfo fcinfo);

/* Take the text of its errors out of a result, which has been logged. */
extern void private_errors_hide_errors(RunResult *result, const char *model);

#endif
