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
extern void screen_during(const Model *model, ScreenFunction screen, void (*write)(void *arg),
						  void *arg);

/* These rows are about to replace the slice or, in a history, to be added to it. */
extern void screen_rows(const Recipe *recipe, Slice slice, const Rows *rows);

extern List *screen_columns(const Recipe *recipe, const DataTest *test); /* attribute numbers */

/* Whether it is a unique test whose values could be repeated in another slice of the table. */
extern bool screen_needs_look_up(const Recipe *recipe, const DataTest *test);

/* Whether a history's tests read its table once it is written, under the locks of that. */
extern bool screen_reads_table_after(const Recipe *recipe);

/* Whether the model's tests would find in some keys of a batch all that they would in the batch. */
extern bool screen_allows_parts(const Recipe *recipe);

#endif
