/*
 * macro.h
 *	  The functions of schema incr that a run replaces by constants.  Private to this folder.
 */
#ifndef INCR_MACRO_H
#define INCR_MACRO_H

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
extern void macro_bind(ModelQuery *query, Query *rewritten, const Bindings *bindings);

#endif
