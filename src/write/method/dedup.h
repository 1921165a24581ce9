/*
 * dedup.h
 *	  Keeping one of a history's new rows for each key.
 */
#ifndef INCR_WRITE_METHOD_DEDUP_H
#define INCR_WRITE_METHOD_DEDUP_H

#include "analyze/history/compile.h"

/*
 * The winning row of each key; NULL if the rows will do as they are.  Raises an error if the order
 * does not settle some key.
 */
extern Rows *dedup_rows(const CompiledModel *compiled, const Rows *rows);

/* Raise that error, for a key as keys_show gives it. */
extern void dedup_refuse(const CompiledModel *compiled, const char *key);

#endif
