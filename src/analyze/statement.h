/*
 * statement.h
 *	  Binding the macros and ephemeral models in the statements of tests and hooks.
 */
#ifndef INCR_ANALYZE_STATEMENT_H
#define INCR_ANALYZE_STATEMENT_H

#include "analyze/query.h"
#include "slice/range.h"

/* Takes a rewritten statement of any kind.  The window's ends are instants. */
extern Query *statement_bind(Query *statement, const MacroValues *macro_values, TimeRange window);

#endif
