/*
 * index_defs.h
 *	  The indexes that a model's strategy needs, and those that it declares.
 *
 * The name of one of ours ends in its tag: "_incr" and a hash of its declaration.  That tells it
 * from those that the user added, and says whether it is still wanted.
 */
#ifndef INCR_RELATION_CONFIG_INDEX_DEFS_H
#define INCR_RELATION_CONFIG_INDEX_DEFS_H

#include "analyze/compile.h"

typedef struct WantedIndex
{
	IndexStmt *statement; /* with no name and no table */
	char *tag;
	char *title; /* for messages: what the user calls it */
	bool needed; /* by the strategy */
} WantedIndex;

/* Raise an error if a declared index is malformed, or does not fit the query's columns. */
extern void index_defs_check(const CompiledModel *compiled);

extern List *index_defs_make(const CompiledModel *compiled);			   /* of WantedIndex */
extern WantedIndex *index_defs_find(const List *indexes, const char *tag); /* or NULL */

extern const char *index_defs_tag_of(Oid index); /* NULL if the index is not ours */
extern char *index_defs_cluster_tag(const CompiledModel *compiled); /* NULL without cluster_by */

/* For a partition that has several batches. */
extern IndexStmt *index_defs_time_index(const CompiledModel *compiled);

#endif
