/*
 * watermark.h
 *	  Which rows are new to a history.
 */
#ifndef INCR_PLAN_HISTORY_WATERMARK_H
#define INCR_PLAN_HISTORY_WATERMARK_H

#include "plan/history/purged_source.h"
#include "plan/plan.h"
#include "write/method/citus.h"

/* The rows that one run gives to a history. */
typedef struct NewRows
{
	Rows *rows;
	StagedRows *stage; /* has them in a distributed model, and rows only their extremes; or NULL */
	bool whole;		   /* they are all of the query's result */
	bool has_late;	   /* some lie below where the run began to read */
	Const *mark;	   /* where the run leaves the mark; or NULL */
	List *remarks;	   /* what the user should know, as phrases */
} NewRows;

/* Set what is_incremental() and watermark() stand for in a run that goes on from the last. */
extern void new_rows_bind(const Model *model, MacroValues *macro_values);

/* The mark as a value of the watermark, also if the run reads everything; NULL if there is none. */
extern Const *new_rows_stored_mark(const CompiledModel *compiled);

/* The watermarks that a run reads, late rows aside; NULL where it is open. */
typedef struct ReadWindow
{
	const Const *start;
	const Const *end;
} ReadWindow;

/* That window, and the query for its rows.  These raise an error if the spec has a bad range. */
extern ReadWindow new_rows_window(const CompiledModel *compiled, const RunSpec *spec);
extern Query *new_rows_restrict(const CompiledModel *compiled, const RunSpec *spec);

/* How many keys below the mark the next run would look up. */
extern int64 late_keys_count(const CompiledModel *compiled);

/* late_rows.c */

/* What a history's sources did since the last run. */
typedef struct LateKeys
{
	/* Sorters of values of the columns that change records lead to; all NULL if none changed. */
	Sorter *changed;  /* below the mark, where a driving source has new or changed rows */
	Sorter *admitted; /* below the mark, where another change may have let rows in */
	Sorter *deleted;
	Rows *updated; /* for an append with no key: before and after each update */
	bool saw_update;
	bool updates_with_inserts; /* rows were inserted under the watermark of an updated one */

	/* Whether some changes went unseen, this once or always, and whether in a driving source. */
	bool has_gap;
	bool driver_has_gap;
	bool is_untracked;
	bool driver_is_untracked;
	bool joined_is_untracked;

	const CapturedChanges *captured; /* for a caller that writes the rows to consume */
} LateKeys;

/* With no start, only deletes are followed.  It writes nothing. */
extern LateKeys late_keys_find(const CompiledModel *compiled, const Const *start);
extern void late_keys_free(LateKeys *late_keys);

/* Whether those sorters are of watermarks, and not of keys. */
extern bool new_rows_leads_to_watermarks(const CompiledModel *compiled);

/* Whether a watermark is one that a run from start does not read anyway. */
extern bool new_rows_is_late(const CompiledModel *compiled, Datum value, const Const *start);

/* Add the rows that have one of the keys in a sorter and, if start is given, are late. */
extern void new_rows_add_keys(const CompiledModel *compiled, Sorter *sorter, const List *columns,
							  const Const *start, Rows *rows);

/* watermark.c */

/* The rows of the spec's range, or those from the mark on and the late ones that changed has. */
extern NewRows *new_rows_read(const CompiledModel *compiled, const RunSpec *spec, Sorter *changed,
							  bool reads_everything);

/* Some late rows, which it takes over, with what else their strategy needs of their keys. */
extern NewRows *new_rows_of_late_rows(const CompiledModel *compiled, Rows *rows);

/* Replace some rows by all that the query has for their keys. */
extern void new_rows_widen_to_keys(const CompiledModel *compiled, Rows *rows);

/* The mark that the rows of a query, whose only column is the watermark, would leave. */
extern Const *new_rows_mark_of(const CompiledModel *compiled, const Query *query);

/* missed_rows.c */

typedef struct MissedSearch
{
	const CompiledModel *compiled; /* with no filter of the user's */
	Held *held;
	Groups *groups; /* NULL unless its rows are aggregates */

	/*
	 * Where to search: among the rows that are late for start, as far as each of the rest is given.
	 */
	const Const *start;
	const Const *above;
	const Const *from;
	const Const *to;
	Sorter *slices;

	bool minds_updates; /* a stored row that differs may have had an update that was not seen */
	TimestampTz redefined_at; /* rows stored before this are of an older definition; or 0 */
	TimestampTz complete_at;
	int64 table_rows; /* that the runs have left in it */
} MissedSearch;

/* The rows that the table lacks.  Those that it cannot decide about go to search->held. */
extern Rows *new_rows_find_missed(const MissedSearch *search);

#endif
