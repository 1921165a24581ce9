/*
 * fingerprint_objects.h
 *	  What decides a query's result and does not show in its deparsed text.  Private to this folder.
 */
#ifndef INCR_ANALYZE_FINGERPRINT_OBJECTS_H
#define INCR_ANALYZE_FINGERPRINT_OBJECTS_H

#include "access/htup.h"
#include "access/transam.h"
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

/* The rest is between fingerprint_objects.c and fingerprint_types.c. */
typedef struct ObjectsContext
{
	uint64 digest; /* the sum of the hashes of the descriptions */
	const List *described;
	bool as_stored;	 /* a function is described by its row, and not by the deparser */
	List *path;		 /* OIDs of the schemas in which a body may find a function by its bare name */
	List *functions; /* OIDs of those already followed, like the next */
	List *types;
	List *value_types; /* those whose ordering and cast to json have been followed */
	bool has_all_text_search;
} ObjectsContext;

static inline bool
is_user_object(Oid object)
{
	return object >= FirstNormalObjectId;
}

extern void objects_add_text(ObjectsContext *context, const char *text);
extern void objects_add_row(ObjectsContext *context, Oid catalog, HeapTuple row);
extern const char *objects_name(Oid catalog, Oid object);
extern void objects_add_collation(ObjectsContext *context, Oid collation);
extern void objects_add_type(ObjectsContext *context, Oid type);
extern void objects_add_dictionary(ObjectsContext *context, Oid dictionary);
extern void objects_add_text_search(ObjectsContext *context, Oid configuration);
extern void objects_add_all_text_search(ObjectsContext *context);
extern void objects_add_named(ObjectsContext *context, const char *name, Oid schema);
extern void objects_follow_type(ObjectsContext *context, Oid type);

#endif
