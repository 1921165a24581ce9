/*
 * join_clause.h
 *	  SQL that pairs a history's new rows, s, with its stored rows, t.
 */
#ifndef INCR_WRITE_METHOD_JOIN_CLAUSE_H
#define INCR_WRITE_METHOD_JOIN_CLAUSE_H

#include "analyze/history/compile.h"

/*
 * NULL matches NULL, but an index or a hash join takes only plain equality.  So rows are matched in
 * groups, one for each set of the key's columns that are NULL.
 */
typedef struct KeyGroup
{
	char *filter; /* on the new rows, with bare column names */
	char *join;
} KeyGroup;

/* The groups that occur in rows, which have the key's columns under their names. */
extern List *join_clause_groups(const CompiledModel *compiled, const Rows *rows);

/* The condition that t's key is not in rows, which the statement reads as incr_rows. */
extern char *join_clause_is_absent(const CompiledModel *compiled, const Rows *rows);

/* "alias.a, alias.b"; with NIL, all of the query's columns. */
extern char *join_clause_columns(const CompiledModel *compiled, const char *alias,
								 const List *columns);

/* That a column of times lies in a range, which has at least one bound. */
extern char *join_clause_within(const char *column, Oid type, TimeRange range);
extern TimePoint join_clause_clock(const CompiledModel *compiled,
								   Oid type); /* now, as a time of that type */

/* That a column of times, with an alias, is more than a day ahead of the clock. */
extern char *join_clause_is_far_in_future(const CompiledModel *compiled, const char *alias,
										  AttrNumber column);

/* Two expressions of a type, compared by one of its operators. */
extern char *join_clause_operands(const char *left, Oid operator_id, const char *right, Oid type);

extern char *join_clause_equality(const CompiledModel *compiled, AttrNumber column);

/*
 * That s and t differ in some columns, as the diff would find.  Of by_presence, only NULL counts.
 */
extern char *join_clause_values_differ(const CompiledModel *compiled, const List *columns,
									   const Bitmapset *by_presence);
extern char *join_clause_differs(const CompiledModel *compiled,
								 const List *columns); /* with the history's own */

/* That s does not lose to t by the history's order. */
extern char *join_clause_is_not_older(const CompiledModel *compiled);

#endif
