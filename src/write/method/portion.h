/*
 * portion.h
 *	  Comparing new rows with the stored rows that have the same values in some columns.
 */
#ifndef INCR_WRITE_METHOD_PORTION_H
#define INCR_WRITE_METHOD_PORTION_H

#include "util/sort.h"
#include "write/diff.h"

/* Writes what it wants of one diff, and says what that was. */
typedef RowCounts (*DiffWriter)(const CompiledModel *compiled, const Diff *diff);

/* The values go in sets that one query can take.  With no columns, all stored rows are compared. */
extern RowCounts portion_write(const CompiledModel *compiled, const Rows *rows, const List *columns,
							   DiffWriter writer);

/* The stored rows that meet a condition, if given, and whose columns are one of a pile's keys. */
extern Rows *portion_stored(const CompiledModel *compiled, const List *columns, Sorter *pile,
							const char *condition);

extern RowCounts portion_insert(const CompiledModel *compiled, const Rows *rows);

#endif
