/*
 * increment.h
 *	  Which rows are new to a history.
 */
#ifndef INCR_INCREMENT_H
#define INCR_INCREMENT_H

#include "analyze/history_recipe.h"
#include "plan/plan.h"
#include "write/stage.h"

/* The rows that one run gives to a history. */
typedef struct Increment
{
	Rows *rows;
	Staging *stage; /* has them in a distributed model, and rows only their extremes; or NULL */
	bool whole;		/* they are all of the query's result */
	bool has_late;	/* some lie below where the run began to read */
	Const *mark;	/* where the run leaves the mark; or NULL */
	List *remarks;	/* what the user should know, as phrases */

	/* After a first claim, which has no notes to go by: why it may lack older rows.  Or NULL. */
	const char *doubt;
} Increment;

/* increment_plan.c */

/* Set what is_incremental() and watermark() stand for in a run that goes on from the last. */
extern void increment_bind(const Model *model, Bindings *bindings);

/* The mark, and where reading starts from it, as values of the watermark; NULL if there is none. */
extern Const *increment_mark(const Recipe *recipe);
extern Const *increment_start(const Recipe *recipe, const Const *mark);

/* The watermarks that a run reads, late rows aside; NULL where it is open. */
typedef struct ReadWindow
{
	const Const *start;
	const Const *end;
} ReadWindow;

/* That window, and the query for its rows.  These raise an error if the goal has a bad range. */
extern ReadWindow increment_window(const Recipe *recipe, const Goal *goal);
extern Query *increment_restrict(const Recipe *recipe, const Goal *goal);

extern RunPlan *increment_plan(const Recipe *recipe, const Goal *goal, const Tracking *tracking,
							   bool peek);

/* increment.c */

/* The caller must write the rows and the mark in this transaction, which claims the changes. */
extern Increment *increment_read(const Recipe *recipe, const Goal *goal);

/*
 * Once an increment with a doubt is written, and before its mark is: the older rows that the table
 * still lacks; or NULL.  table_rows is how many its runs have left in it.
 */
extern Increment *increment_read_missed(const Recipe *recipe, int64 table_rows);

/* Warn that rows below the mark may have been missed, and why. */
extern void increment_warn_of_doubt(const Recipe *recipe, Increment *increment, const char *doubt);

/* Replace some rows by all that the query has for their keys. */
extern void increment_widen_to_keys(const Recipe *recipe, Rows *rows);

/* The mark that the rows of a query, whose only column is the watermark, would leave. */
extern Const *increment_mark_of(const Recipe *recipe, const Query *query);

/* increment_late.c */

/*
 * Claim the sources' changes, and gather the values of the columns that lead to rows below start.
 * With no start there are none.  If some changes went unseen, doubt says why.
 */
typedef struct Lateness
{
	Sorter *pile;
	List *columns;
	const char *doubt;
	bool is_first_claim; /* as after a restore; there is a doubt then */
} Lateness;

extern Lateness increment_claim(const Recipe *recipe, const Const *start, bool peek);

/* Add the rows that have one of the keys in a pile and, if start is given, lie below it. */
extern void increment_add_keys(const Recipe *recipe, Sorter *pile, const List *columns,
							   const Const *start, Rows *rows);

/* increment_missed.c */

/* Add the rows below start that the table lacks, as far as a comparison can safely tell. */
extern void increment_find_missed(const Recipe *recipe, const Const *start, int64 table_rows,
								  Rows *rows);

#endif
