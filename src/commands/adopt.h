/*
 * adopt.h
 *	  Making a history of a table that exists already.
 */
#ifndef INCR_COMMANDS_ADOPT_H
#define INCR_COMMANDS_ADOPT_H

#include "catalog/model.h"

/* Store the model with this relation as its table.  Its first run adds the indexes. */
extern void adopt_table(Oid relid, Model *model, const char *client_zone);

#endif
