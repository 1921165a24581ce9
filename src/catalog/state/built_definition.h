/*
 * built_definition.h
 *	  The definition that a model's stored rows were computed from.
 */
#ifndef INCR_CATALOG_STATE_BUILT_DEFINITION_H
#define INCR_CATALOG_STATE_BUILT_DEFINITION_H

#include "catalog/model.h"

typedef struct BuiltDefinition
{
	Model model;   /* the same version, with the definition that it had then */
	Jsonb *hashes; /* of its query */
	int server;	   /* the release of PostgreSQL that made those */
	bool wall_clock;
	TimestampTz outdated_at; /* rows written earlier are of an older definition; or 0 */
} BuiltDefinition;

/* The server_version_num of the running server, which need not be the one compiled against. */
extern int built_definition_this_server(void);

extern BuiltDefinition *built_definition_read(const Model *model); /* NULL before the first run */
extern void built_definition_write(const BuiltDefinition *built, const List *untracked);

/* Record that a run has found the definition unchanged. */
extern void built_definition_touch(const Model *model);

#endif
