/*
 * distribute.h
 *	  The option distribute_by: a model's table as a distributed table of Citus.
 *
 * All sources of such a model are Citus tables.  So none is tracked, and no unit is one of keys.
 */
#ifndef INCR_RELATION_DISTRIBUTE_H
#define INCR_RELATION_DISTRIBUTE_H

#include "analyze/compile.h"

extern bool distribution_wanted(const Model *model);
extern AttrNumber distribution_column(const CompiledModel *compiled);

/* Raise an error if the model is to be distributed, and cannot be. */
extern void distribution_check(const CompiledModel *compiled);

/* Distribute the model's new table, if that is wanted. */
extern void distribution_apply(const CompiledModel *compiled, const char *table);

/* Distribute a new table, with its shards beside those of another, which may be InvalidOid. */
extern void distribution_colocate(const CompiledModel *compiled, const char *table,
								  Oid colocate_with);

/* Whether the model's relation is distributed just as its options say. */
extern bool distribution_fits(const CompiledModel *compiled);

/* Citus makes an index only from a statement's text. */
extern void distribution_create_index(Oid relid, IndexStmt *index);

#endif
