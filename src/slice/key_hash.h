/*
 * key_hash.h
 *	  Hashes of keys that can be stored: a dump and restore, or a wider integer, changes none.
 */
#ifndef INCR_SLICE_KEY_HASH_H
#define INCR_SLICE_KEY_HASH_H

#include "executor/tuptable.h"
#include "nodes/pg_list.h"

typedef struct KeyHasher KeyHasher;

/* columns are attribute numbers of the rows that will be hashed, of any types. */
extern KeyHasher *key_hasher_create(TupleDesc desc, const List *columns);
extern int64 key_hash(KeyHasher *hasher, TupleTableSlot *row);

/* Of the columns' names and types.  Hashes of keys can be compared if this is the same. */
extern int64 key_hash_shape(TupleDesc desc, const List *columns);

#endif
