/*
 * read.h
 *	  Reading a model within its max_staleness.
 */
#ifndef INCR_COMMANDS_READ_H
#define INCR_COMMANDS_READ_H

#include "catalog/model.h"
#include "util/sql.h"

/*
 * Call back with the model's rows, stored or computed, as the current user may see them.  They have
 * the relation's columns, in any order.  The caller has locked the relation.
 */
extern void command_read(const Model *model, RowCallback callback, void *arg);

#endif
