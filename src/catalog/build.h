/*
 * build.h
 *	  The definition that a model's stored rows were computed from.
 */
#ifndef INCR_BUILD_H
#define INCR_BUILD_H

#include "catalog/model.h"

#define THIS_SERVER (PG_VERSION_NUM / 10000)

typedef struct Build
{
	Model model; /* the same version, with the definition that it had then */
	char *fingerprint;
	Jsonb *digests;
	int server; /* digests made by another major version cannot be compared */
	bool wall_clock;
	TimestampTz outdated_at; /* rows written earlier are of an older definition; or 0 */
} Build;

extern Build *build_read(const Model *model); /* NULL before the first run */
extern void build_write(const Build *build, const List *untracked);
extern void build_touch(const Model *model); /* its definition is still the one that is built */

#endif
