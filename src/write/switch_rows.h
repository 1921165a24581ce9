/*
 * switch_rows.h
 *	  Switching to the next version by writing its rows into the live table.
 */
#ifndef INCR_WRITE_SWITCH_ROWS_H
#define INCR_WRITE_SWITCH_ROWS_H

#include "analyze/compile.h"

/* Whether the versions differ only in their rows, and the old one need not be kept. */
extern bool switch_rows_possible(const Model *live, const Model *next);

/* Write the rows that differ.  switch_versions must follow in the same transaction. */
extern void switch_rows_write(const CompiledModel *live, const CompiledModel *next);

#endif
