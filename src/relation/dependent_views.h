/*
 * dependent_views.h
 *	  Carrying the views and materialized views on a relation through a change beneath them.
 */
#ifndef INCR_RELATION_DEPENDENT_VIEWS_H
#define INCR_RELATION_DEPENDENT_VIEWS_H

#include "nodes/pg_list.h"

/* The OIDs of those that read it, directly or not; each after those that it reads. */
extern List *dependent_views_above(Oid relid);

/*
 * Lock them and save their definitions, and remove the dependencies of the direct ones.  The caller
 * then alters the relation, or gives its name to another.
 */
extern List *dependent_views_detach(Oid relid);

/* Define them again, under their own OIDs.  Raises an error that names one that no longer works. */
extern void dependent_views_reattach(const List *detached);

#endif
