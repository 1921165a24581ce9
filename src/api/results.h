/*
 * results.h
 *	  Shaping the results of SQL-callable functions.
 */
#ifndef INCR_API_RESULTS_H
#define INCR_API_RESULTS_H

#include "fmgr.h"

#include "catalog/model.h"
#include "commands/define.h"
#include "util/sql.h"

#define ARG_NULL ((SqlArg){UNKNOWNOID, 0, true})

/* A set-returning function calls results_begin, then results_add with SQL_ARGS for each row. */
extern void results_begin(FunctionCallInfo fcinfo);
extern void results_add(FunctionCallInfo fcinfo, const SqlArg *columns);

/* For a function that returns one row. */
extern Datum results_row(FunctionCallInfo fcinfo, const SqlArg *columns);

/* A relation's name as the views show it: qualified unless it is on the caller's search path. */
extern char *results_name(Oid relid);

extern const char *results_outcome(Outcome outcome);

#endif
