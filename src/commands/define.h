/*
 * define.h
 *	  Defining, changing and dropping a model.  A change reaches its table with the next run.
 */
#ifndef INCR_COMMANDS_DEFINE_H
#define INCR_COMMANDS_DEFINE_H

#include "catalog/model.h"

typedef enum Outcome
{
	OUTCOME_CREATED,
	OUTCOME_CHANGED,
	OUTCOME_UNCHANGED,
} Outcome;

/* The caller sets the query, search_path, date_style and config of wanted. */
extern Outcome command_define(RangeVar *name, Model *wanted);
extern Outcome command_alter(const Model *model, const List *typed_options);
extern void command_drop(const Model *model, bool keep_table, bool cascade);

/* Remove from the catalog the models whose relations this transaction has dropped. */
extern void command_forget_dropped(void);

#endif
