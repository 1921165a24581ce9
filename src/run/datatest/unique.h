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

/* Test rows that are about to replace a slice, against each other and the rest of the table. */
extern void unique_test_slice(const TestInput *input, TestOutcome *outcome);

/* Collect values in a sorter; then test the stored rows that have them, and free the sorter. */
extern Sorter *unique_create_sorter(const CompiledModel *compiled, const DataTest *test);
extern void unique_test_stored(const CompiledModel *compiled, Sorter *sorter, TestOutcome *outcome);

/* Those of some rows that lie outside a slice of ranges or keys. */
extern Rows *unique_outside(const CompiledModel *compiled, const Rows *rows, Slice slice);

#endif
