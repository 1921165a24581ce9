/*
 * stale_keys.h
 *	  The keys of a keyed model that are still to be recomputed, in sets of one unit each.
 *
 * They are stored as binary rows, so whoever changes the key's types clears them.
 */
#ifndef INCR_CATALOG_STATE_STALE_KEYS_H
#define INCR_CATALOG_STATE_STALE_KEYS_H

#include "util/sql.h"

typedef struct StoredKeySet
{
	int64 id;
	int32 count;
	bool failed;
} StoredKeySet;

extern List *stale_keys_list(int32 version_id);
extern Rows *stale_keys_read(int32 version_id, int64 set_id, TupleDesc desc);
extern int64 stale_keys_add(int32 version_id, const bytea *packed, int32 count, const char *error);
extern void stale_keys_remove(int32 version_id, int64 set_id);
extern void stale_keys_clear(int32 version_id);

#endif
