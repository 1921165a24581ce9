/*
 * compile.h
 *	  The options of a history, resolved against its analyzed query.
 */
#ifndef INCR_ANALYZE_HISTORY_COMPILE_H
#define INCR_ANALYZE_HISTORY_COMPILE_H

#include "analyze/compile.h"
#include "analyze/history/watermark.h"

typedef enum MetaColumn
{
	META_VALID_FROM,
	META_VALID_TO,
	META_IS_DELETED,
	META_SCD_ID,
	META_UPDATED_AT,
} MetaColumn;

#define META_COLUMNS (META_UPDATED_AT + 1)

typedef struct HistorySources HistorySources;

/* Columns are attribute numbers of the query's result. */
struct HistoryInfo
{
	List *key;				/* unique_key, whether or not the table has one row for each */
	Watermark *watermark;	/* or NULL */
	bool own_filter;		/* the query itself says which rows are new */
	bool stands_for_filter; /* it is the query of such a history, without that filter */
	bool partial;			/* this run's query does not give the whole result */

	/* SQL, or NULL. */
	char *order; /* puts the winning row of a key first */
	char *delete_when;
	char *predicate;

	List *updated;			/* of a merge: what it sets in a stored row */
	List *checked;			/* what makes a row count as changed; NIL if updated_at says so */
	Bitmapset *by_presence; /* audit columns that count there by being NULL or not */

	/* Of a snapshot. */
	AttrNumber updated_at;				  /* or 0 */
	Form_pg_attribute meta[META_COLUMNS]; /* in compiled->added; NULL if not kept */

	HistorySources *sources; /* private to tracked_sources.c */
};

/* Set compiled->history, and the other fields that differ for a history. */
extern void history_info_resolve(CompiledModel *compiled);

/* Whether a column is among the checked ones, unless an option chooses those. */
extern bool history_checks_by_default(const CompiledModel *compiled, int column);

/* Whether reading a source row again gives the same key or, with no key, the same values. */
extern bool history_rows_repeat(const CompiledModel *compiled);

/* For a diff that ignores the columns which a run does not compare. */
extern CompareSpec history_compare_spec(const CompiledModel *compiled);

/* snapshot.c */
extern TupleDesc snapshot_meta_columns(const CompiledModel *compiled); /* needs only given */
extern void snapshot_info_resolve(CompiledModel *compiled);

/* Some columns of the result, and at most one row of it. */
extern Query *history_select_columns(const CompiledModel *compiled, const List *columns);
extern Query *history_select_columns_of(const Query *tree, const List *columns);
extern Query *history_select_any_row(const Query *tree);

#endif
