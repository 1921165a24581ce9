/*
 * option_sql.h
 *	  Options whose values are pieces of SQL about the columns of a model.
 */
#ifndef INCR_ANALYZE_OPTION_SQL_H
#define INCR_ANALYZE_OPTION_SQL_H

#include "access/tupdesc.h"

/* What dbt calls the stored row and the new one. */
#define STORED_ALIAS "dbt_internal_dest"
#define NEW_ALIAS "dbt_internal_source"

/* The rows that a condition may speak of.  A bare column is the stored row's, if that is one. */
typedef enum ClauseScope
{
	ABOUT_NEW_ROW,
	ABOUT_STORED_ROW,
	ABOUT_BOTH_ROWS,
} ClauseScope;

/* These raise an error unless the text is just such a piece, and return it fit to stand in SQL. */
extern char *option_sql_condition(const char *option, const char *text, TupleDesc columns,
								  ClauseScope scope);
extern char *option_sql_ordering(const char *option, const char *text, TupleDesc columns);

/* Whether what one of those returned calls incr.var or the like. */
extern bool option_sql_calls_macro(const char *piece);

#endif
