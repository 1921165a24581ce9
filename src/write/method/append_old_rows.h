/*
 * append_old_rows.h
 *	  Recognizing a row that an append with no key stored under an earlier definition.
 *
 * Such a row keeps its values.  It is compared without the columns that the table gained after it,
 * and without those that the query has come to compute differently.
 */
#ifndef INCR_WRITE_METHOD_APPEND_OLD_ROWS_H
#define INCR_WRITE_METHOD_APPEND_OLD_ROWS_H

#include "write/diff.h"

/* Record that the rows stored so far have old values in some columns, a list of String. */
extern void old_rows_note_recomputed(const CompiledModel *compiled, const List *names);
extern Bitmapset *old_rows_recomputed(const CompiledModel *compiled);

/*
 * The inserts of a diff but for those whose earlier form is among its deletes; NULL for all of
 * them.
 */
extern Rows *old_rows_subtract(const CompiledModel *compiled, const Diff *diff);

/*
 * Stored rows are looked up by their watermark.  So those that were stored before the table had
 * that column get the values of the matching rows among the query's rows.
 */
extern void old_rows_fill_watermarks(const CompiledModel *compiled);

#endif
