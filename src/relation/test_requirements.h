/*
 * test_requirements.h
 *	  What a model's data tests require of its indexes, its plans and its writers.
 */
#ifndef INCR_RELATION_TEST_REQUIREMENTS_H
#define INCR_RELATION_TEST_REQUIREMENTS_H

#include "analyze/compile.h"
#include "catalog/options/tests.h"

extern List *test_before_write_columns(const CompiledModel *compiled,
									   const DataTest *test); /* attribute numbers */

/* Whether it is a unique test whose values could be repeated in another slice of the table. */
extern bool test_before_write_needs_look_up(const CompiledModel *compiled, const DataTest *test);

/* Whether a history's tests read its table once it is written, under the locks of that. */
extern bool test_before_write_reads_table_after(const CompiledModel *compiled);

/* Whether the model's tests would find in some keys of a batch all that they would in the batch. */
extern bool test_before_write_allows_parts(const CompiledModel *compiled);

#endif
