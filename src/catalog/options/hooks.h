/*
 * hooks.h
 *	  The options pre_hook and post_hook, and which models still have to run the second.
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

/* Record that the post_hook is due since this run, unless it is due since an earlier one. */
extern void hook_owe(int32 model_id, int64 run_id);

/* Remove that record, and count the rows that earlier runs wrote since.  False if it has none. */
extern bool hook_take_debt(int32 model_id, int64 run_id, int64 *rows);

#endif
