/*
 * reconcile.c
 *	  Keeping what surrounds a model's rows as its options declare it.
 */
#include "postgres.h"

#include "catalog/dependency.h"
#include "catalog/pg_class.h"
#include "catalog/pg_constraint.h"

#include "catalog/options/options.h"
#include "catalog/state/built_definition.h"
#include "relation/config/cluster.h"
#include "relation/config/index_defs.h"
#include "relation/config/indexes.h"
#include "relation/config/reconcile.h"
#include "util/strings.h"

typedef struct Task
{
	const Recipe *recipe;
	Adjustment *adjustment;
} Task;

void
configuration_check(const Recipe *recipe)
{
	wishlist_check(recipe);
	constraints_check(recipe);
	storage_check(recipe);
	grants_check(recipe);
	comments_check(recipe);
}

/* Locks are held to the end, so what takes long and lets readers through comes first. */
static List *
compare(const Recipe *recipe)
{
	Comparison comparison = {recipe, recipe->model->relid, applied_list(recipe->model->id), NIL};

	if (recipe->model->strategy == STRATEGY_SNAPSHOT)
		snapshot_compare(&comparison);
	if (strategy_in(recipe->model->strategy, FOR_STORED))
	{
		indexes_compare(&comparison);
		cluster_compare(&comparison);
		constraints_compare(&comparison);
		storage_compare(&comparison);
	}
	grants_compare(&comparison);
	comments_compare(&comparison);
	return comparison.adjustments;
}

static List *
phrases_of(const List *adjustments)
{
	List *phrases = NIL;
	const ListCell *cell;

	foreach (cell, adjustments)
	{
		const Adjustment *adjustment = lfirst(cell);

		if (adjustment->phrase != NULL)
			phrases = lappend(phrases, pstrdup(adjustment->phrase));
	}
	return phrases;
}

List *
configuration_differences(const Recipe *recipe)
{
	return phrases_of(compare(recipe));
}

static void
do_task(void *arg)
{
	const Task *task = arg;
	Adjustment *adjustment = task->adjustment;

	if (adjustment->phrase != NULL)
		adjustment->make(task->recipe, adjustment);
	if (adjustment->record.value != NULL)
		applied_store(task->recipe->model->id, &adjustment->record);
	else
		applied_remove(task->recipe->model->id, &adjustment->record);
}

/* The server's message names an index or a statement that the user never wrote. */
static void
report_failure(const Task *task, const ErrorData *error)
{
	const char *phrase = task->adjustment->phrase;
	const char *cause =
		error->sqlerrcode == ERRCODE_UNIQUE_VIOLATION ? "its rows are not unique" : error->message;

	ereport(ERROR, (errcode(error->sqlerrcode),
					errmsg("could not %s for model \"%s\": %s",
						   phrase != NULL ? phrase : "record the configuration",
						   task->recipe->model->name, cause),
					error->detail != NULL ? errdetail_internal("%s", error->detail) : 0,
					error->hint != NULL ? errhint("%s", error->hint) : 0));
}

static bool
carry_out(const Recipe *recipe, const List *adjustments, bool *postponed)
{
	bool changed = false;
	const ListCell *cell;

	foreach (cell, adjustments)
	{
		Task task = {recipe, lfirst(cell)};
		const ErrorData *error = scope_attempt(do_task, &task);

		if (error == NULL)
			changed |= task.adjustment->phrase != NULL;
		else if (postponed != NULL &&
				 ERRCODE_TO_CATEGORY(error->sqlerrcode) == ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION)
			*postponed = true;
		else
			report_failure(&task, error);
	}
	return changed;
}

bool
configuration_apply(const Recipe *recipe, bool *postponed)
{
	return carry_out(recipe, compare(recipe), postponed);
}

static void
report_withheld(const Model *model, const List *withheld)
{
	bool fail = option_is(model, "on_configuration_change", "fail");

	ereport(
		fail ? ERROR : WARNING,
		(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		 errmsg("the configuration of model \"%s\" differs from what is declared", model->name),
		 errdetail("Applying it would %s.", text_join(phrases_of(withheld), "; ")),
		 errhint("The option on_configuration_change is %s. Set it to apply to make the change.",
				 fail ? "fail" : "continue")));
}

bool
configuration_reconcile(const Recipe *recipe, bool *postponed)
{
	const Model *model = recipe->model;
	List *adjustments = compare(recipe);
	List *withheld = NIL;
	ListCell *cell;

	/* Before the first run there is no old configuration to keep. */
	if (adjustments == NIL || option_is(model, "on_configuration_change", "apply") ||
		build_read(model) == NULL)
		return carry_out(recipe, adjustments, postponed);

	foreach (cell, adjustments)
	{
		const Adjustment *adjustment = lfirst(cell);

		if (adjustment->phrase != NULL && !adjustment->needed)
			withheld = lappend(withheld, lfirst(cell));
	}
	if (withheld != NIL && postponed != NULL)
		report_withheld(model, withheld);
	return carry_out(recipe, list_difference_ptr(adjustments, withheld), postponed);
}

bool
configuration_owns(const Recipe *recipe, Oid classid, Oid objid)
{
	Oid constraint = classid == RelationRelationId ? get_index_constraint(objid) : objid;

	if (classid != RelationRelationId && classid != ConstraintRelationId)
		return false;
	return OidIsValid(constraint) ? constraints_own(recipe, constraint)
								  : wishlist_tag_of(objid) != NULL;
}

void
configuration_carry_over(const Model *old, const Recipe *recipe)
{
	ListCell *cell;

	foreach (cell, applied_list(old->id))
	{
		const Applied *applied = lfirst(cell);

		if (applied->kind == APPLIED_GRANT || applied->kind == APPLIED_COMMENT)
			applied_store(recipe->model->id, applied);
	}
	(void) configuration_apply(recipe, NULL);
}
