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
extern List *match_groups(const Recipe *recipe, const Rows *rows);

/* The condition that t's key is not in rows, which the statement reads as incr_rows. */
extern char *match_is_absent(const Recipe *recipe, const Rows *rows);

/* "alias.a, alias.b"; with NIL, all of the query's columns. */
extern char *match_columns(const Recipe *recipe, const char *alias, const List *columns);

/* That a column of times lies in a range, which has at least one bound. */
extern char *match_within(const char *column, Oid type, TimeRange range);
extern TimePoint match_clock(const Recipe *recipe, Oid type); /* now, as a time of that type */

/* That a column of times, with an alias, is more than a day ahead of the clock. */
extern char *match_is_far_in_future(const Recipe *recipe, const char *alias, AttrNumber column);

/* Two expressions of a type, compared by one of its operators. */
extern char *match_operands(const char *left, Oid operator_id, const char *right, Oid type);

extern char *match_equality(const Recipe *recipe, AttrNumber column);

/* That s and t differ in some columns, as the diff would find.  Of by_presence, only NULL counts.
 */
extern char *match_values_differ(const Recipe *recipe, const List *columns,
								 const Bitmapset *by_presence);
extern char *match_differs(const Recipe *recipe, const List *columns); /* with the history's own */

/* That s does not lose to t by the history's order. */
extern char *match_is_not_older(const Recipe *recipe);

#endif
