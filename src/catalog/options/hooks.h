/*
 * hooks.h
 *	  The options pre_hook and post_hook, and which models are owed the second.
 */
#ifndef INCR_CATALOG_OPTIONS_HOOKS_H
#define INCR_CATALOG_OPTIONS_HOOKS_H

#include "catalog/model.h"
#include "catalog/options/parse.h"

typedef struct Hook
{
	char *sql;
	int64 min_rows;
} Hook;

extern OptionReader read_hooks;

extern List *hooks_of(const Model *model, const char *option); /* of Hook */

/* A debt dates from the first run that incurs it. */
extern void hook_owe(int32 identity, int64 run_id);

/* Remove the debt, if there is one, and count the rows that its runs before this one wrote. */
extern bool hook_take_debt(int32 identity, int64 run_id, int64 *rows);

#endif
