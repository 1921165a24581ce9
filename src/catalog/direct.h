/*
 * direct.h
 *	  Reading and writing a catalog table below the executor.  For this folder only.
 *
 * This way needs no privilege, takes no predicate lock, and leaves nothing that a publication would
 * send.  It checks no constraint, and knows only plain, non-unique B-tree indexes.
 */
#ifndef INCR_CATALOG_DIRECT_H
#define INCR_CATALOG_DIRECT_H

#include "access/htup.h"
#include "storage/block.h"
#include "utils/relcache.h"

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

#endif
