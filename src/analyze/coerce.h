/*
 * coerce.h
 *	  Fitting a query's result to a table whose columns are not quite the same.
 */
#ifndef INCR_ANALYZE_COERCE_H
#define INCR_ANALYZE_COERCE_H

#include "analyze/compile.h"

extern SchemaPolicy coerce_policy(const Model *model); /* on_schema_change, or its default */

/* Whether the relation must have just the query's columns and types, in its order. */
extern bool coerce_is_exact(const Model *model);

/*
 * Replace compiled->query by one that leaves out the columns that the table ignores, and casts
 * those for which it has a wider type.
 */
extern void coerce_query(CompiledModel *compiled);

#endif
