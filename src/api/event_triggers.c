/*
 * event_triggers.c
 *	  The functions that the server calls on the catalog's behalf, and that users do not.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_authid.h"
#include "commands/event_trigger.h"
#include "utils/builtins.h"

#include "capture/write_guard.h"
#include "catalog/access.h"
#include "commands/define.h"
#include "schedule/reassign.h"
#include "util/scope.h"
#include "util/sql.h"

PG_FUNCTION_INFO_V1(incr_relation_ref_in);
PG_FUNCTION_INFO_V1(incr_unbuilt);
PG_FUNCTION_INFO_V1(incr_forget_dropped);
PG_FUNCTION_INFO_V1(incr_note_owners);
PG_FUNCTION_INFO_V1(incr_note_exposure);

Datum
incr_relation_ref_in(PG_FUNCTION_ARGS)
{
	const char *name = PG_GETARG_CSTRING(0);

	/* Of one that was missing when it was written, only a number or a dash is left. */
	if (strspn(name, "-0123456789") == strlen(name))
		PG_RETURN_OID(InvalidOid);
	PG_RETURN_OID(RangeVarGetRelid(model_parse_name(name), NoLock, true));
}

Datum
incr_unbuilt(PG_FUNCTION_ARGS)
{
	ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("cannot read a model whose definition is yet to be applied"),
					errhint("Run it. If a relation that it reads is missing, make that first.")));
}

static void
require_event(FunctionCallInfo fcinfo, const char *function)
{
	if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
		ereport(ERROR, (errcode(ERRCODE_E_R_I_E_EVENT_TRIGGER_PROTOCOL_VIOLATED),
						errmsg("function incr.%s must be fired by an event trigger", function)));
}

Datum
incr_forget_dropped(PG_FUNCTION_ARGS)
{
	require_event(fcinfo, "forget_dropped");
	if (format_is_current())
		forget_dropped_models();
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
	const Node *statement;

	require_event(fcinfo, "note_owners");
	statement = ((EventTriggerData *) fcinfo->context)->parsetree;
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
	const Node *statement;

	require_event(fcinfo, "note_exposure");
	statement = ((EventTriggerData *) fcinfo->context)->parsetree;
	if (IsA(statement, AlterTableStmt))
		note_new_children((const AlterTableStmt *) statement);
	else if (IsA(statement, CreateSubscriptionStmt) || IsA(statement, AlterSubscriptionStmt))
		note_subscribed_tables();
	PG_RETURN_VOID();
}
