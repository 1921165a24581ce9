/*
 * rewrite.h
 *	  Giving a model's table or partition a new file with the same rows, in nobody's way.
 */
#ifndef INCR_RELATION_REWRITE_H
#define INCR_RELATION_REWRITE_H

#include "catalog/model.h"

/*
 * Run a list of statements that do so.  Raises lock_not_available if the table is in use, or once
 * someone asks for it.  Neither this model nor those that track it take the new file for a change.
 */
extern void rewrite_table(const Model *model, Oid relid, const List *statements);

/* Rewrite a table that nobody else uses, and its partitions, with frozen rows. */
extern void freeze_table(Oid relid);

#endif
