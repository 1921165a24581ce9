/*
 * create.h
 *	  Making and dropping the versions of a model that are not live.
 *
 * Each has a schema to itself, so its relation, partitions, indexes and constraints have the names
 * that they will have when it is live.
 */
#ifndef INCR_RELATION_VERSION_CREATE_H
#define INCR_RELATION_VERSION_CREATE_H

#include "analyze/compile.h"

/* An empty next version, with a list of ColumnDef or else the query's columns. */
extern Model *version_create(const CompiledModel *live, const List *columns);

/* Remove all that the extension keeps for a version.  Its relation stays, if it still has one. */
extern void version_forget(const Model *version);
extern void version_drop(const Model *version);

/* Guard a mirror's table and partitions as they are now.  Does nothing for other strategies. */
extern void version_guard(const Model *version);

extern Oid version_create_schema(const Model *model, VersionState version_state);
extern void version_drop_empty_schemas(const Model *model);

#endif
