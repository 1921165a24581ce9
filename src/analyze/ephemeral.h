/*
 * ephemeral.h
 *	  Inlining ephemeral models.
 */
#ifndef INCR_ANALYZE_EPHEMERAL_H
#define INCR_ANALYZE_EPHEMERAL_H

#include "analyze/compile.h"

/*
 * The SELECT of the view that stands for an ephemeral model: its columns, and none of its sources.
 * Raises an error if the model is only now to become one, and real views read it.
 */
extern char *ephemeral_placeholder(const CompiledModel *compiled);

/* Give each placeholder in a rewritten tree its model's query.  Returns a list of those Model. */
extern List *ephemeral_inline(Query *tree);

/* Raise an error if a real view reads an ephemeral model, or an ephemeral model reads itself. */
extern void ephemeral_check_reader(const CompiledModel *compiled);

#endif
