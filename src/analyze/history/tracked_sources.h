/*
 * tracked_sources.h
 *	  What a history tracks in its sources.
 */
#ifndef INCR_ANALYZE_HISTORY_TRACKED_SOURCES_H
#define INCR_ANALYZE_HISTORY_TRACKED_SOURCES_H

#include "analyze/history/compile.h"

/* Columns are attribute numbers of the query's result. */
struct HistorySources
{
	/* The query without a filter of the user's for new rows; NULL if it has no such form. */
	const CompiledModel *unfiltered;

	List *sources; /* of that query */
	List *columns; /* those that a change record leads to; NIL if it leads to none */

	/*
	 * The columns that name a group, and the sources as traced for them; NIL without groups.  With
	 * sources and no columns, all rows are one group, as those of a running total are.
	 */
	List *group_columns;
	List *group_sources;

	bool has_joins;	   /* some source is only joined */
	bool keeps_purged; /* its strategy replaces rows, and must not do so with what a purge left */
	bool follows_updates; /* it is an append with no key, and must know an updated row again */
};

/* Worked out once for a compiled model. */
extern const HistorySources *history_sources(const CompiledModel *compiled);

/* Why changes of a source are not followed, or why the query gives rows with no change; or NULL. */
extern char *tracked_why_ignored(const CompiledModel *compiled, const Source *source);
extern char *tracked_why_untracked(const CompiledModel *compiled);

/* The columns that may change though the row that has the watermark does not. */
extern Bitmapset *tracked_joined_columns(const CompiledModel *compiled);

/* group_inputs.c */

/* Gives the group's columns, those that tell one row of a source from another, and then others. */
typedef struct GroupInput
{
	Query *query;
	int identity_count;
	bool has_key; /* the identity is a primary key, and not the whole row */

} GroupInput;

extern bool sources_are_aggregated(const List *sources);

/* Whether a row of the result may be an aggregate of any rows of a source that drives it. */
extern bool sources_are_aggregated_whole(const Query *tree, const List *sources);

/* GroupInputs for all source rows that the groups of a history are made from. */
extern List *group_inputs(const CompiledModel *compiled);

/* unique_columns.c: columns in which no two rows of a result agree, by primary keys; or NIL. */
extern List *query_unique_columns(const Query *tree);

/* Whether it has just one row for each row of a table. */
extern bool query_gives_each_row(const Query *tree);

/* Whether the result's rows are groups, with aggregates, and not rows of a table. */
extern bool query_gives_aggregates(const Query *tree);

#endif
