/*
 * test_requirements.h
 *	  Showing rows to the layer above before they are written.
 *
 * A way of writing may store other rows than it was given: it drops duplicates, or computes more.
 */
#ifndef INCR_RELATION_TEST_REQUIREMENTS_H
#define INCR_RELATION_TEST_REQUIREMENTS_H

#include "analyze/compile.h"
#include "catalog/options/tests.h"

/* It may raise an error, to keep them out. */
typedef void (*ScreenFunction)(Slice slice, const Rows *rows, void *arg);

/* Call write, during which screen gets the rows of this model.  Both take arg. */
extern void test_before_write_during(const Model *model, ScreenFunction screen,
									 void (*write)(void *arg), void *arg);

/* These rows are about to replace the slice or, in a history, to be added to it. */
extern void test_before_write_rows(const CompiledModel *compiled, Slice slice, const Rows *rows);

extern List *test_before_write_columns(const CompiledModel *compiled,
									   const DataTest *test); /* attribute numbers */

/* Whether it is a unique test whose values could be repeated in another slice of the table. */
extern bool test_before_write_needs_look_up(const CompiledModel *compiled, const DataTest *test);

/* Whether a history's tests read its table once it is written, under the locks of that. */
extern bool test_before_write_reads_table_after(const CompiledModel *compiled);

/* Whether the model's tests would find in some keys of a batch all that they would in the batch. */
extern bool test_before_write_allows_parts(const CompiledModel *compiled);

#endif
