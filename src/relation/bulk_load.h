/*
 * bulk_load.h
 *	  Filling a table that this transaction has made, and that has no index yet.
 */
#ifndef INCR_RELATION_BULK_LOAD_H
#define INCR_RELATION_BULK_LOAD_H

#include "analyze/compile.h"

/* Whether rows may reach this table in a partition, with no trigger or subscriber missing them. */
extern bool bulk_load_goes_unnoticed(Oid parent);

extern void bulk_load_rows(const CompiledModel *compiled, Oid relid, const Rows *rows);

/*
 * The same, so that every snapshot sees the rows.  This subtransaction must have made the table.
 * Returns false, with nothing loaded, unless it has just the query's columns.
 */
extern bool bulk_load_frozen(const CompiledModel *compiled, Oid relid, const Rows *rows);

/* First statistics, from a small sample.  Autovacuum still takes the rows for new. */
extern void bulk_load_analyze(Oid relid);

#endif
