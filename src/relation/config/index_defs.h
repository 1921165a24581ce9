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
extern void wishlist_check(const Recipe *recipe);

extern List *wishlist_make(const Recipe *recipe);						 /* of WantedIndex */
extern WantedIndex *wishlist_find(const List *indexes, const char *tag); /* or NULL */

extern const char *wishlist_tag_of(Oid index);			 /* NULL if the index is not ours */
extern char *wishlist_cluster_tag(const Recipe *recipe); /* NULL without cluster_by */

/* For a partition that has several batches. */
extern IndexStmt *wishlist_time_index(const Recipe *recipe);

#endif
