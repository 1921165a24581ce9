/*
 * citus.h
 *	  Reading and writing the tables of Citus, which sends SQL text to its data nodes.
 *
 * Only its SQL interface is used, so nothing is needed to build, and all is cheap where it is not
 * loaded.
 */
#ifndef INCR_UTIL_CITUS_H
#define INCR_UTIL_CITUS_H

#include "nodes/parsenodes.h"

extern bool citus_is_installed(void);
extern bool citus_manages(Oid relid); /* as a distributed, a reference or a local table */
extern bool citus_manages_any(const Query *tree);
extern bool citus_manages_schema(Oid schema); /* the data nodes have it too */

/* The column by whose hash a table is distributed; NULL if there is none. */
extern char *citus_distribution_column(Oid relid);

/*
 * Give the data nodes the settings that a query's result depends on, such as the time zone, and
 * give them their own back.  An abort does the latter too.
 */
extern void citus_share_settings(void);
extern void citus_restore_settings(void);

/* Change a tree so that its deparsed text means the same. */
extern void citus_make_shippable(Query *tree);

#endif
