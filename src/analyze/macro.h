/*
 * macro.h
 *	  The functions of schema incr that a run replaces by constants.  Private to this folder.
 */
#ifndef INCR_ANALYZE_MACRO_H
#define INCR_ANALYZE_MACRO_H

#include "analyze/query.h"

typedef enum Macro
{
	MACRO_NONE,
	MACRO_IS_INCREMENTAL,
	MACRO_WINDOW_START,
	MACRO_WINDOW_END,
	MACRO_RUN_STARTED_AT,
	MACRO_WATERMARK,
	MACRO_VAR,
} Macro;

extern Macro macro_of_function(Oid function);

/* Fill in a query's definition, tree and uses_ flags from its rewritten tree. */
extern void macro_bind(ModelQuery *query, Query *rewritten, const MacroValues *macro_values);

/* What now() and run_started_at() stand for.  macro_values may be NULL. */
extern TimestampTz macro_now(const MacroValues *macro_values);
extern TimestampTz macro_as_of(const MacroValues *macro_values);

/* Whether it is now(), current_date or the like; and a copy of a tree with those replaced. */
extern bool macro_reads_now(const Node *node);
extern Query *macro_bind_now(const Query *tree, TimestampTz now);

/* The constants for now() and run_started_at() can be told from others, and set to other times. */
extern bool macro_is_clock(const Node *node);
extern bool macro_has_clock(const Node *node);
extern Expr *macro_set_clock(const Expr *expr, TimestampTz now, TimestampTz as_of);

#endif
