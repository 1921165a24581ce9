/*
 * event_triggers.c
 *	  The event triggers, by which models follow a user's DDL.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_authid.h"
#include "commands/event_trigger.h"

#include "capture/write_guard.h"
#include "catalog/access.h"
#include "commands/define.h"
#include "relation/copy_rights.h"
#include "relation/relation.h"
#include "schedule/reassign.h"
#include "util/scope.h"
#include "util/sql.h"

PG_FUNCTION_INFO_V1(incr_forget_dropped);
PG_FUNCTION_INFO_V1(incr_note_owners);
PG_FUNCTION_INFO_V1(incr_note_exposure);
PG_FUNCTION_INFO_V1(incr_follow_rights);

/* The statement that fired the trigger. */
static const Node *
event_statement(FunctionCallInfo fcinfo, const char *function)
{
	if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
		ereport(ERROR, (errcode(ERRCODE_E_R_I_E_EVENT_TRIGGER_PROTOCOL_VIOLATED),
						errmsg("function incr.%s must be fired by an event trigger", function)));
	return ((EventTriggerData *) fcinfo->context)->parsetree;
}

Datum
incr_forget_dropped(PG_FUNCTION_ARGS)
{
	(void) event_statement(fcinfo, "forget_dropped");
	if (format_is_current())
		command_forget_dropped();
	PG_RETURN_VOID();
}

/* REASSIGN OWNED fires no event trigger, but DROP OWNED follows it when a role is retired. */
static bool
may_concern_owners(const Node *statement)
{
	const ListCell *cell;

	if (!IsA(statement, AlterTableStmt))
		return IsA(statement, DropOwnedStmt);
	foreach (cell, ((const AlterTableStmt *) statement)->cmds)
	{
		if (lfirst_node(AlterTableCmd, cell)->subtype == AT_ChangeOwner)
			return true;
	}
	return false;
}

Datum
incr_note_owners(PG_FUNCTION_ARGS)
{
	const Node *statement = event_statement(fcinfo, "note_owners");

	if (!format_is_current() || !may_concern_owners(statement))
		PG_RETURN_VOID();
	reassign_schedules();
	if (IsA(statement, DropOwnedStmt))
		reassign_drop_owned(((const DropOwnedStmt *) statement)->roles);
	PG_RETURN_VOID();
}

static void
note_new_children(const AlterTableStmt *statement)
{
	const ListCell *cell;

	foreach (cell, statement->cmds)
	{
		const AlterTableCmd *command = lfirst_node(AlterTableCmd, cell);

		if (command->subtype == AT_AddInherit)
			write_guard_note_exposure(RangeVarGetRelid(statement->relation, NoLock, true));
		else if (command->subtype == AT_AttachPartition)
			write_guard_note_exposure(
				RangeVarGetRelid(castNode(PartitionCmd, command->def)->name, NoLock, true));
	}
}

static void
note_subscribed_tables(void)
{
	SavedContext scope = scope_enter(BOOTSTRAP_SUPERUSERID);
	SqlResult *tables = sql_run("SELECT DISTINCT srrelid FROM pg_subscription_rel", NULL);

	scope_leave(scope);
	for (uint64 i = 0; i < tables->count; i++)
		write_guard_note_exposure(DatumGetObjectId(sql_datum(tables, i, 1)));
}

Datum
incr_note_exposure(PG_FUNCTION_ARGS)
{
	const Node *statement = event_statement(fcinfo, "note_exposure");

	if (IsA(statement, AlterTableStmt))
		note_new_children((const AlterTableStmt *) statement);
	else if (IsA(statement, CreateSubscriptionStmt) || IsA(statement, AlterSubscriptionStmt))
		note_subscribed_tables();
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
	const Node *statement = event_statement(fcinfo, "follow_rights");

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
