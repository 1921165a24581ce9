/*
 * configuration.c
 *	  Keeping what surrounds a model's rows as its options declare it.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "utils/lsyscache.h"

#include "write/configuration.h"
#include "write/indexes.h"

void
configuration_check(const Recipe *recipe)
{
	indexes_check(recipe);
}

List *
configuration_differences(const Recipe *recipe)
{
	return NIL;
}

bool
configuration_apply(const Recipe *recipe, bool *postponed)
{
	return strategy_in(recipe->model->strategy, FOR_STORED) && indexes_sync(recipe, postponed);
}

bool
configuration_reconcile(const Recipe *recipe, bool *postponed)
{
	return configuration_apply(recipe, postponed);
}

bool
configuration_owns(const Recipe *recipe, Oid classid, Oid objid)
{
	return classid == RelationRelationId && strstr(get_rel_name(objid), "_incr") != NULL;
}

char *
storage_clause_for_partition(const Recipe *recipe)
{
	return "";
}
