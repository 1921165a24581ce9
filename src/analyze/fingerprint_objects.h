/*
 * fingerprint_objects.h
 *	  What decides a query's result and does not show in its deparsed text.  Private to this folder.
 */
#ifndef INCR_ANALYZE_FINGERPRINT_OBJECTS_H
#define INCR_ANALYZE_FINGERPRINT_OBJECTS_H

#include "nodes/parsenodes.h"

/* The OIDs of the schemas in which functions are looked up just now. */
extern List *referenced_objects_path(void);

/* Of a pruned tree.  described has the OIDs of the functions whose definitions are covered. */
extern uint64 referenced_objects_digest(const Query *tree, List *path, const List *described);

/* The same with the rows of all its functions in place of their definitions, so with their OIDs. */
extern uint64 referenced_objects_as_stored(const Query *tree);

/* Of one expression, with the definitions of all its functions. */
extern uint64 referenced_objects_of_expression(const Node *expression);

/* A text column of a row in a system cache; NULL if it is, or if the row has just been dropped. */
extern char *referenced_objects_text(int cache, Oid key, AttrNumber column);

#endif
