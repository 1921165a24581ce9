/*
 * function_body.h
 *	  What the text of a function in SQL or PL/pgSQL names.  Private to this folder.
 */
#ifndef INCR_ANALYZE_FUNCTION_BODY_H
#define INCR_ANALYZE_FUNCTION_BODY_H

#include "access/htup.h"
#include "nodes/pg_list.h"

/* A name that may be that of a function which the body calls. */
typedef struct BodyCall
{
	char *schema; /* or NULL */
	char *name;
	int argument_count; /* -1 for the form "row.name" */
} BodyCall;

typedef struct FunctionBody
{
	char *relation;	  /* the first that it reads, or NULL */
	bool is_dynamic;  /* it runs SQL that it has as a string */
	bool reads_clock; /* by a literal such as 'today'::date */
	List *calls;	  /* BodyCall */
	List *operators;  /* these are lists of String, without repeats */
	List *words;
	List *settings; /* given to current_setting, unless NULLIF then takes an empty value for none */
} FunctionBody;

/* NULL if the text cannot be cut into tokens. */
extern FunctionBody *function_body_scan(const char *text);

/* The OIDs of the users' operators that it may mean: on the path, or in a schema that it names. */
extern List *function_body_operators(const FunctionBody *body, const List *path);

/* The OIDs of the caller's schemas, and of those in the SET search_path of a pg_proc row. */
extern List *function_body_path(HeapTuple function, const List *callers_path);

#endif
