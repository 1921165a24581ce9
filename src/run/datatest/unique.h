/*
 * unique.h
 *	  Finding the stored rows that share a unique test's values.  For this folder only.
 */
#ifndef INCR_RUN_DATATEST_UNIQUE_H
#define INCR_RUN_DATATEST_UNIQUE_H

#include "run/datatest/evaluate.h"
#include "util/sort.h"

/* Whether a row outside the slice could repeat a value of one inside it. */
extern bool rivals_possible(const Recipe *recipe, Slice slice, const DataTest *test);

/* Put a unique test to rows that are about to replace a slice, and to the rest of the table. */
extern void rivals_test_slice(const Subject *subject, Finding *finding);

/* Gather values in a pile; then put the test to the stored rows that have them, and free it. */
extern Sorter *rivals_create_pile(const Recipe *recipe, const DataTest *test);
extern void rivals_test_stored(const Recipe *recipe, Sorter *pile, Finding *finding);

/* Those of some rows that lie outside a slice of ranges or keys. */
extern Rows *rivals_outside(const Recipe *recipe, const Rows *rows, Slice slice);

#endif
