/*
 * rights.c
 *	  The functions that the server and the extension's scripts call to keep rights as they should
 *be.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "commands/event_trigger.h"
#include "commands/extension.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/rel.h"

#include "catalog/access.h"
#include "relation/copy_rights.h"
#include "relation/relation.h"

PG_FUNCTION_INFO_V1(incr_protect_table);
PG_FUNCTION_INFO_V1(incr_protect_catalog);
PG_FUNCTION_INFO_V1(incr_restrict_followers);
PG_FUNCTION_INFO_V1(incr_follow_rights);

Datum
incr_protect_table(PG_FUNCTION_ARGS)
{
	Relation table;

	if (!CALLED_AS_TRIGGER(fcinfo))
		ereport(ERROR, (errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
						errmsg("function incr.protect_table must be fired by a trigger")));
	table = ((TriggerData *) fcinfo->context)->tg_relation;
	if (!has_privs_of_role(GetUserId(), table->rd_rel->relowner))
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("permission denied for table %s", RelationGetRelationName(table)),
				 errdetail("Only the owner of extension \"incrmodel\" may write its tables."),
				 errhint("Change a model with incr.create_model or incr.alter_model.")));
	return PointerGetDatum(NULL);
}

static void
require_script(const char *function)
{
	if (!creating_extension || !superuser())
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("function incr.%s is for the extension's scripts", function)));
}

Datum
incr_protect_catalog(PG_FUNCTION_ARGS)
{
	require_script("protect_catalog");
	protect_catalog();
	PG_RETURN_VOID();
}

Datum
incr_restrict_followers(PG_FUNCTION_ARGS)
{
	ListCell *cell;

	require_script("restrict_followers");
	foreach (cell, model_list())
		copy_rights_add_all(lfirst(cell));
	PG_RETURN_VOID();
}

static void
after_change(const RangeVar *relation, void (*follow)(const Model *model))
{
	const Model *model = model_by_relation(RangeVarGetRelid(relation, NoLock, true));

	if (model != NULL)
		follow(model);
}

static void
after_alter(const AlterTableStmt *statement)
{
	const ListCell *cell;

	foreach (cell, statement->cmds)
	{
		AlterTableType action = lfirst_node(AlterTableCmd, cell)->subtype;

		if (action == AT_EnableRowSecurity ||
			(action == AT_SetRelOptions &&
			 !model_relation_is_table(RangeVarGetRelid(statement->relation, NoLock, true))))
			after_change(statement->relation, copy_rights_after_confining);
		else if (action == AT_DisableRowSecurity)
			after_change(statement->relation, copy_rights_after_disabling);
		else if (action == AT_ChangeOwner)
			after_change(statement->relation, model_relation_follow_owner);
	}
}

Datum
incr_follow_rights(PG_FUNCTION_ARGS)
{
	const Node *statement;

	if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
		ereport(ERROR, (errcode(ERRCODE_E_R_I_E_EVENT_TRIGGER_PROTOCOL_VIOLATED),
						errmsg("function incr.follow_rights must be fired by an event trigger")));
	statement = ((EventTriggerData *) fcinfo->context)->parsetree;
	if (!format_is_current())
		PG_RETURN_VOID();
	if (IsA(statement, GrantStmt))
		copy_rights_after_grant((const GrantStmt *) statement);
	else if (IsA(statement, AlterTableStmt))
		after_alter((const AlterTableStmt *) statement);
	else if (IsA(statement, ViewStmt) && ((const ViewStmt *) statement)->options != NIL)
		after_change(((const ViewStmt *) statement)->view, copy_rights_after_confining);
	PG_RETURN_VOID();
}
