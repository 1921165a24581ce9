/*
 * access.h
 *	  The way into the catalog tables, which are closed to users.  For this folder only.
 */
#ifndef INCR_CATALOG_ACCESS_H
#define INCR_CATALOG_ACCESS_H

#include "access/htup.h"
#include "storage/block.h"
#include "utils/relcache.h"

#include "util/sql.h"

/* Run constant SQL as the extension's owner.  It must never evaluate anything of a user's. */
extern SqlResult *catalog_run(const char *constant_sql, const SqlArg *args);

/* The OID of a table, index or sequence in schema incr; InvalidOid if it is gone. */
extern Oid catalog_relation(const char *name);

/*
 * Reading and writing a catalog table below the executor.  For this folder only.
 *
 * This way needs no privilege, takes no predicate lock, and leaves nothing that a publication would
 * send.  It checks no constraint, and knows only plain, non-unique B-tree indexes.
 */

/* Raises an error if the extension is gone. */
extern Relation direct_open(const char *name, LOCKMODE mode);

extern void direct_insert(Relation table, Datum *values, bool *nulls);

/* For a row that the table's partial indexes leave out.  Returns its page. */
extern BlockNumber direct_insert_unindexed(Relation table, Datum *values, bool *nulls);

/*
 * Whether later statements of this transaction see a row that is committed or its own.  They may
 * not if it keeps its first snapshot.
 */
extern bool direct_is_seen(HeapTuple row);

/*
 * Whether the catalog has the format that this library knows.
 *
 * It has not between the installation of a newer library and ALTER EXTENSION UPDATE.  Writers of
 * sources and other people's DDL must go on meanwhile; all else is refused.
 */

extern bool format_is_current(void);
extern void format_require_current(void);

/* For a catalog table that is not there: say whether the extension is gone, or older. */
extern void format_refuse(void) __attribute__((noreturn));

/* For the end of an install or update script.  It covers whatever the schema holds by then. */
extern void protect_catalog(void);

#endif
