/*
 * sort.h
 *	  Sorting rows of any number by some of their columns.
 */
#ifndef INCR_UTIL_SORT_H
#define INCR_UTIL_SORT_H

#include "executor/tuptable.h"
#include "nodes/pg_list.h"
#include "utils/resowner.h"
#include "utils/sortsupport.h"
#include "utils/tuplesort.h"

typedef struct Sorter
{
	Tuplesortstate *state;
	ResourceOwner owner; /* of its files, which must outlast a subtransaction that fills it */
	SortSupport keys;
	int key_count;
	TupleTableSlot *input; /* for the caller to fill, before sorter_put */
	TupleTableSlot *current;
	TupleTableSlot *previous;
	int64 count;
	bool sorted;
} Sorter;

/* columns are attribute numbers, whose types have a default ordering.  NULL sorts last. */
extern Sorter *sorter_create(TupleDesc desc, const List *columns);

/* Copy some columns of a row, or with NIL all of them, to the first columns of input. */
extern void sorter_fill(Sorter *sorter, TupleTableSlot *row, const List *columns);
extern void sorter_put(Sorter *sorter);

/* The next row, or NULL.  The row before it stays valid too. */
extern TupleTableSlot *sorter_next(Sorter *sorter);
extern bool sorter_repeats(const Sorter *sorter); /* the row sorts the same as the one before */
extern int sorter_compare(const Sorter *sorter, TupleTableSlot *a, TupleTableSlot *b);

/* The rows that two sorters gave last.  They sort by the same types, in any of their columns. */
extern int sorter_compare_current(const Sorter *a, const Sorter *b);

extern void sorter_free(Sorter *sorter);

#endif
