/*
 * internal.c
 *	  The functions that the server calls on the catalog's behalf, and that users do not.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "commands/event_trigger.h"
#include "utils/builtins.h"

#include "catalog/format.h"
#include "run/handover.h"
#include "run/lifecycle.h"

PG_FUNCTION_INFO_V1(incr_relation_ref_in);
PG_FUNCTION_INFO_V1(incr_unbuilt);
PG_FUNCTION_INFO_V1(incr_forget_dropped);
PG_FUNCTION_INFO_V1(incr_note_owners);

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
		lifecycle_forget_dropped();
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
	handover_schedules();
	if (IsA(statement, DropOwnedStmt))
		handover_drop_owned(((const DropOwnedStmt *) statement)->roles);
	PG_RETURN_VOID();
}
