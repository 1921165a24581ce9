/*
 * built_definition.h
 *	  The definition that a model's stored rows were computed from.
 */
#ifndef INCR_CATALOG_STATE_BUILT_DEFINITION_H
#define INCR_CATALOG_STATE_BUILT_DEFINITION_H

#include "catalog/model.h"

typedef struct Build
{
	Model model;   /* the same version, with the definition that it had then */
	Jsonb *hashes; /* of its query */
	int server;	   /* the release of PostgreSQL that made those */
	bool wall_clock;
	TimestampTz outdated_at; /* rows written earlier are of an older definition; or 0 */
} Build;

/* The server_version_num of the running server, which need not be the one compiled against. */
extern int build_this_server(void);

extern Build *build_read(const Model *model); /* NULL before the first run */
extern void build_write(const Build *build, const List *untracked);
extern void build_touch(const Model *model); /* its definition is still the one that is built */

#endif
