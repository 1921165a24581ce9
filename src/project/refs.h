/*
 * refs.h
 *	  What the text of a query reads.
 */
#ifndef INCR_PROJECT_REFS_H
#define INCR_PROJECT_REFS_H

#include "nodes/pg_list.h"

/* A RangeVar for each place in a raw SELECT that names a relation, and not a WITH query. */
extern List *refs_names(Node *select);

/* The OIDs of those that exist, as the current user and search path find them. */
extern List *refs_of_query(const char *text);

/* The OIDs of the relations that a view names. */
extern List *refs_of_view(Oid view);

#endif
