/*
 * rights.c
 *	  The functions that protect and serve the extension's own tables.  Users do not call them.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "commands/extension.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/rel.h"

#include "catalog/access.h"
#include "relation/copy_rights.h"

PG_FUNCTION_INFO_V1(incr_protect_table);
PG_FUNCTION_INFO_V1(incr_protect_catalog);
PG_FUNCTION_INFO_V1(incr_restrict_followers);
PG_FUNCTION_INFO_V1(incr_relation_ref_in);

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

/* Reads the relation of a model back from a dump. */
Datum
incr_relation_ref_in(PG_FUNCTION_ARGS)
{
	const char *name = PG_GETARG_CSTRING(0);

	/* A relation that was missing at the time of the dump was written as a number or a dash. */
	if (strspn(name, "-0123456789") == strlen(name))
		PG_RETURN_OID(InvalidOid);
	PG_RETURN_OID(RangeVarGetRelid(model_parse_name(name), NoLock, true));
}
