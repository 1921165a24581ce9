/*
 * access.h
 *	  Who may use the extension's tables, and how the library reads and writes them.
 *
 * Other folders call only the last three functions.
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
 * The direct_ functions read and write a table below the executor.  That needs no privilege, takes
 * no predicate lock, and leaves nothing that a publication would send.  It checks no constraint,
 * and knows only plain, non-unique B-tree indexes.
 */

/* Raises an error if the extension is gone. */
extern Relation direct_open(const char *name, LOCKMODE mode);

extern void direct_insert(Relation table, Datum *values, bool *nulls);

/* For a row that the table's partial indexes leave out.  Returns its page. */
extern BlockNumber direct_insert_unindexed(Relation table, Datum *values, bool *nulls);

/*
 * Whether later statements of this transaction see a row that is committed or its own.  Under
 * REPEATABLE READ and SERIALIZABLE they may not.
 */
extern bool direct_is_seen(HeapTuple row);

/*
 * Whether the catalog has the format that this library knows.  It does not between the installation
 * of a newer library and ALTER EXTENSION UPDATE.  Writers of sources and unrelated DDL must go on
 * meanwhile; all else is refused.
 */
extern bool format_is_current(void);
extern void format_require_current(void);

/* Close all that the schema holds to users.  For the end of an install or update script. */
extern void protect_catalog(void);

#endif
