/*
 * selector.c
 *	  Which models a selector names.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "plan/selector.h"
#include "util/text.h"

static List *
select_models(const char *selector, ModelFilter filter)
{
	List *models = NIL;
	ListCell *cell;

	if (strcmp(text_trim(selector), "*") != 0)
		return list_make1(model_by_name(selector));
	foreach (cell, model_list())
	{
		if (filter(lfirst(cell), GetUserId()))
			models = lappend(models, lfirst(cell));
	}
	return models;
}

List *
selector_resolve(const char *selector, const char *exclude, ModelFilter filter)
{
	List *models = select_models(selector, filter);
	List *excluded = exclude != NULL ? select_models(exclude, filter) : NIL;
	Bitmapset *excluded_ids = NULL;
	ListCell *cell;

	foreach (cell, excluded)
		excluded_ids = bms_add_member(excluded_ids, ((Model *) lfirst(cell))->id);
	foreach (cell, models)
	{
		if (bms_is_member(((Model *) lfirst(cell))->id, excluded_ids))
			models = foreach_delete_current(models, cell);
	}
	return models;
}
