/*
 * hashes.h
 *	  The hashes of a model's query that are stored with its built definition.
 *
 * Options need none, since they are stored whole.  A query's text does not say what the views,
 * policies, functions and types beneath it were.
 */
#ifndef INCR_PLAN_DEFINITION_HASHES_H
#define INCR_PLAN_DEFINITION_HASHES_H

#include "analyze/compile.h"
#include "catalog/state/built_definition.h"

/* The members of the stored object.  All but HASH_VARS are taken with the model's own vars. */
#define HASH_QUERY "query"	   /* of all of it; while that stays, so do the next two */
#define HASH_ROWS "rows"	   /* of the query with no column */
#define HASH_COLUMNS "columns" /* an object: of the query with each column alone */
#define HASH_OBJECTS "objects" /* of what its text only names */
#define HASH_VARS "vars"	   /* of all of it under a run's vars, if they make a difference */
#define HASH_STORED "stored"   /* the one that a minor update of the server cannot change */
#define HASH_VALUES "values"   /* an object, for a history: of each column's expression */

/* It takes over those of built, which may be NULL, that must still be the same. */
extern Jsonb *hashes_make(const CompiledModel *compiled, const BuiltDefinition *built);

/* Of the built definition, by this server and over today's objects; NULL if its query fails. */
extern Jsonb *hashes_remake(const BuiltDefinition *built);

/* One that only one side has differs. */
extern bool hashes_differ(Jsonb *a, Jsonb *b, const char *member);

/* Whether a run's vars had a part in either, and the two queries were not the same. */
extern bool hashes_differ_by_vars(Jsonb *a, Jsonb *b);

/* Of HASH_COLUMNS or HASH_VALUES: the names of the columns that both have, and that differ. */
extern List *hashes_changed_columns(Jsonb *a, Jsonb *b, const char *member);

extern bool hashes_have(Jsonb *hashes, const char *member, const char *hash);
extern bool hashes_have_column(Jsonb *hashes, const char *name);

#endif
