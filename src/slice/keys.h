/*
 * keys.h
 *	  Collecting keys, and splitting them into sets that one query can take.
 */
#ifndef INCR_SLICE_KEYS_H
#define INCR_SLICE_KEYS_H

#include "util/sort.h"
#include "util/sql.h"

#define KEYS_IN_A_SET 50000

/* The description of some columns of a row. */
extern TupleDesc keys_describe(TupleDesc row, const List *columns);

/* A key sorter takes keys in any order and with repeats. Free it with sorter_free. */
extern Sorter *keys_create_sorter(TupleDesc desc);
extern void keys_add(TupleTableSlot *key, void *sorter); /* a RowCallback */
extern void keys_add_from(Sorter *sorter, const Rows *rows, const List *columns);

/* Add some columns of a row to a set of keys. */
extern void keys_put(Rows *keys, TupleTableSlot *row, const List *columns);

/* A new key sorter with some columns of rows. */
extern Sorter *keys_of(const Rows *rows, const List *columns);

/* The rows whose columns are one of the sorter's keys, or the others. Frees the sorter. */
extern Rows *keys_select(const Rows *rows, const List *columns, Sorter *sorter, bool matching);

/*
 * Call back with each set of distinct keys, which is freed afterwards.  Keys that hold a NULL are
 * in sets of their own, since their filter may not reach the sources.  Returns the number of keys.
 */
typedef void (*KeySetCallback)(const Rows *keys, void *arg);

extern int64 keys_split_into_sets(Sorter *sorter, KeySetCallback callback, void *arg);

/* Whether each row sorts after the one before, so that no key occurs twice. */
extern bool keys_ascend(const Rows *rows, const Sorter *order);

/* The first or the second half of a set. */
extern Rows *keys_half(const Rows *keys, bool second);

/* A set as one value.  Unpacking raises an error unless it was packed with the same types. */
extern bytea *keys_pack(const Rows *keys);
extern Rows *keys_unpack(const bytea *bytes, TupleDesc desc);

/* As "(a, b)=(1, 2)".  With NIL, all columns. */
extern char *keys_show(TupleDesc names, TupleTableSlot *row, const List *columns);

#endif
