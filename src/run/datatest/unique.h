/*
 * unique.h
 *	  Finding the stored rows that share a unique test's values.  For this folder only.
 */
#ifndef INCR_RUN_DATATEST_UNIQUE_H
#define INCR_RUN_DATATEST_UNIQUE_H

#include "run/datatest/evaluate.h"
#include "util/sort.h"

/* Whether a row outside the slice could repeat a value of one inside it. */
extern bool unique_possible(const CompiledModel *compiled, Slice slice, const DataTest *test);

/* Put a unique test to rows that are about to replace a slice, and to the rest of the table. */
extern void unique_test_slice(const TestInput *subject, TestOutcome *finding);

/* Gather values in a pile; then put the test to the stored rows that have them, and free it. */
extern Sorter *unique_create_sorter(const CompiledModel *compiled, const DataTest *test);
extern void unique_test_stored(const CompiledModel *compiled, Sorter *pile, TestOutcome *finding);

/* Those of some rows that lie outside a slice of ranges or keys. */
extern Rows *unique_outside(const CompiledModel *compiled, const Rows *rows, Slice slice);

#endif
