/*
 * arguments.h
 *	  Reading the arguments of SQL-callable functions.
 */
#ifndef INCR_API_ARGUMENTS_H
#define INCR_API_ARGUMENTS_H

#include "fmgr.h"

#include "run/request.h"

/* These give NULL, or false, for an SQL NULL. */
extern char *argument_text(FunctionCallInfo fcinfo, int n); /* of any type; times in ISO form */
extern JsonbValue *argument_json(FunctionCallInfo fcinfo,
								 int n); /* that as a string, or an array */
extern Jsonb *argument_object(FunctionCallInfo fcinfo, int n, const char *what);
extern bool argument_flag(FunctionCallInfo fcinfo, int n);

extern char *argument_required(FunctionCallInfo fcinfo, int n, const char *what);
extern Model *argument_model(FunctionCallInfo fcinfo, int n);

/* Arguments n and n + 1, as the request's range. */
extern void argument_range(FunctionCallInfo fcinfo, int n, RunRequest *request);

/* Whether on_error, which may be NULL, asks for failures as results. */
extern bool argument_returns_errors(const char *on_error);

extern int argument_threads(FunctionCallInfo fcinfo, int n);

/* The four arguments from n on: threads, vars, as_of and on_error. */
extern void argument_run_options(FunctionCallInfo fcinfo, int n, RunRequest *request);

/* The arguments of run_model, which plan shares. */
extern RunRequest *argument_run_request(FunctionCallInfo fcinfo);

/* The caller's search path, with "$user" spelled out and without the temporary schema. */
extern char *argument_search_path(void);

/* The order in which the caller reads the fields of a date, as a value of DateStyle. */
#define DATES_DAY_FIRST "ISO, DMY"
extern char *argument_date_style(void);

#endif
