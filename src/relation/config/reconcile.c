/*
 * reconcile.c
 *	  Keeping the configuration of a model's relation as its options declare it.
 */
#include "postgres.h"

#include "catalog/dependency.h"
#include "catalog/pg_class.h"
#include "catalog/pg_constraint.h"

#include "catalog/state/built_definition.h"
#include "relation/config/cluster.h"
#include "relation/config/index_defs.h"
#include "relation/config/indexes.h"
#include "relation/config/reconcile.h"
#include "util/strings.h"

typedef struct ApplyContext
{
	const CompiledModel *compiled;
	ConfigAction *action;
} ApplyContext;

void
configuration_check(const CompiledModel *compiled)
{
	index_defs_check(compiled);
	constraints_check(compiled);
	storage_check(compiled);
	grants_check(compiled);
	comments_check(compiled);
}

/* Locks are held to the end, so what takes long and lets readers through comes first. */
static List *
compare(const CompiledModel *compiled)
{
	ConfigDiff diff = {compiled, compiled->model->relid,
					   managed_object_list(compiled->model->version_id), NIL};

	if (compiled->model->strategy->keeps_versions)
		open_end_compare(&diff);
	if (compiled->model->strategy->stored)
	{
		indexes_compare(&diff);
		cluster_compare(&diff);
		constraints_compare(&diff);
		storage_compare(&diff);
	}
	grants_compare(&diff);
	comments_compare(&diff);
	return diff.actions;
}

static List *
phrases_of(const List *actions)
{
	List *phrases = NIL;
	const ListCell *cell;

	foreach (cell, actions)
	{
		const ConfigAction *action = lfirst(cell);

		if (action->phrase != NULL)
			phrases = lappend(phrases, pstrdup(action->phrase));
	}
	return phrases;
}

List *
configuration_differences(const CompiledModel *compiled)
{
	return phrases_of(compare(compiled));
}

static void
apply_action(void *arg)
{
	const ApplyContext *task = arg;
	ConfigAction *action = task->action;

	if (action->phrase != NULL)
		action->make(task->compiled, action);
	if (action->record.value != NULL)
		managed_object_store(task->compiled->model->version_id, &action->record);
	else
		managed_object_remove(task->compiled->model->version_id, &action->record);
}

/* The server's message names an index or a statement that the user never wrote. */
static void
report_failure(const ApplyContext *task, const ErrorData *error)
{
	const char *phrase = task->action->phrase;
	const char *cause =
		error->sqlerrcode == ERRCODE_UNIQUE_VIOLATION ? "its rows are not unique" : error->message;

	ereport(ERROR, (errcode(error->sqlerrcode),
					errmsg("could not %s for model \"%s\": %s",
						   phrase != NULL ? phrase : "record the configuration",
						   task->compiled->model->name, cause),
					error->detail != NULL ? errdetail_internal("%s", error->detail) : 0,
					error->hint != NULL ? errhint("%s", error->hint) : 0));
}

static bool
apply_actions(const CompiledModel *compiled, const List *actions, bool *postponed)
{
	bool changed = false;
	const ListCell *cell;

	foreach (cell, actions)
	{
		ApplyContext task = {compiled, lfirst(cell)};
		const ErrorData *error = try_in_subxact(apply_action, &task);

		if (error == NULL)
			changed |= task.action->phrase != NULL;
		else if (postponed != NULL &&
				 ERRCODE_TO_CATEGORY(error->sqlerrcode) == ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION)
			*postponed = true;
		else
			report_failure(&task, error);
	}
	return changed;
}

bool
configuration_apply(const CompiledModel *compiled, bool *postponed)
{
	return apply_actions(compiled, compare(compiled), postponed);
}

static void
report_withheld(const Model *model, const List *withheld)
{
	bool fail = model->options.on_configuration_change == ON_CONFIGURATION_FAIL;

	ereport(
		fail ? ERROR : WARNING,
		(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		 errmsg("the configuration of model \"%s\" differs from what is declared", model->name),
		 errdetail("Applying it would %s.", text_join(phrases_of(withheld), "; ")),
		 errhint("The option on_configuration_change is %s. Set it to apply to make the change.",
				 fail ? "fail" : "continue")));
}

bool
configuration_reconcile(const CompiledModel *compiled, bool *postponed)
{
	const Model *model = compiled->model;
	List *actions = compare(compiled);
	List *withheld = NIL;
	ListCell *cell;

	/* Before the first run there is no old configuration to keep. */
	if (actions == NIL || model->options.on_configuration_change == ON_CONFIGURATION_APPLY ||
		built_definition_read(model) == NULL)
		return apply_actions(compiled, actions, postponed);

	foreach (cell, actions)
	{
		const ConfigAction *action = lfirst(cell);

		if (action->phrase != NULL && !action->needed)
			withheld = lappend(withheld, lfirst(cell));
	}
	if (withheld != NIL && postponed != NULL)
		report_withheld(model, withheld);
	return apply_actions(compiled, list_difference_ptr(actions, withheld), postponed);
}

bool
configuration_owns(const CompiledModel *compiled, Oid classid, Oid objid)
{
	Oid constraint = classid == RelationRelationId ? get_index_constraint(objid) : objid;

	if (classid != RelationRelationId && classid != ConstraintRelationId)
		return false;
	return OidIsValid(constraint) ? constraints_own(compiled, constraint)
								  : index_defs_tag_of(objid) != NULL;
}

void
configuration_carry_over(const Model *old, const CompiledModel *compiled)
{
	ListCell *cell;

	foreach (cell, managed_object_list(old->version_id))
	{
		const ManagedObject *object = lfirst(cell);

		if (object->kind == MANAGED_GRANT || object->kind == MANAGED_COMMENT)
			managed_object_store(compiled->model->version_id, object);
	}
	(void) configuration_apply(compiled, NULL);
}
