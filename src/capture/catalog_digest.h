/*
 * catalog_digest.h
 *	  Digests of what the system catalogs say of columns and types.
 */
#ifndef INCR_CAPTURE_CATALOG_DIGEST_H
#define INCR_CAPTURE_CATALOG_DIGEST_H

#include "access/htup.h"
#include "nodes/bitmapset.h"
#include "nodes/pg_list.h"

extern uint64 digest_number(uint64 digest, uint64 number);
extern uint64 digest_text(uint64 digest, const char *text);

/* Which version of a catalog row this is.  Any update changes it, even one that is undone later. */
extern uint64 digest_version(uint64 digest, HeapTuple row);

/*
 * The numbers, names, types and collations of some columns (0 stands for all), down to the fields
 * of composite types.  Virtual generated columns always count, since a list of what a query reads
 * has the columns that they come from in their place.  Unless enums is NULL, the enum types among
 * them are added to it.
 */
extern uint64 digest_columns(uint64 digest, Oid relid, const Bitmapset *columns, List **enums);
extern uint64 digest_type(uint64 digest, Oid type, List **enums);

#endif
