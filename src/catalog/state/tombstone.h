/*
 * tombstone.h
 *	  The rows by which delete_when removed a key from a history.
 *
 * A row is a JSON object, with the text of each value under its column's name.  A shape and a hash
 * are those of slice/key_hash.h.
 */
#ifndef INCR_CATALOG_STATE_TOMBSTONE_H
#define INCR_CATALOG_STATE_TOMBSTONE_H

#include "nodes/pg_list.h"

/* These give a list of Jsonb.  The second removes what it gives, and may have to be repeated. */
extern List *tombstone_find(int32 version_id, int64 shape, const int64 *hashes, int count);
extern List *tombstone_take_of_other_shape(int32 version_id, int64 shape, int limit);

/* rows is a list of JSON texts, with a hash for each. */
extern void tombstone_store(int32 version_id, int64 shape, const int64 *hashes, const List *rows);

#endif
