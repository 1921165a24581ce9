/*
 * access.h
 *	  The way into the catalog tables, which are closed to users.  For this folder only.
 */
#ifndef INCR_CATALOG_ACCESS_H
#define INCR_CATALOG_ACCESS_H

#include "util/sql.h"

/* Run constant SQL as the extension's owner.  It must never evaluate anything of a user's. */
extern SqlResult *catalog_run(const char *constant_sql, const SqlArg *args);

/* The OID of a table, index or sequence in schema incr; InvalidOid if it is gone. */
extern Oid catalog_relation(const char *name);

#endif
