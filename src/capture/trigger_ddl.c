/*
 * trigger_ddl.c
 *	  Making, finding and dropping the extension's triggers.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/indexing.h"
#include "catalog/namespace.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_trigger.h"
#include "commands/extension.h"
#include "commands/trigger.h"
#include "nodes/makefuncs.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "capture/catalog_digest.h"
#include "capture/trigger_ddl.h"
#include "util/compat.h"
#include "util/scope.h"

Oid
trigger_function(const char *name)
{
	return GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum(name),
						   PointerGetDatum(buildoidvector(NULL, 0)),
						   ObjectIdGetDatum(get_namespace_oid("incr", true)));
}

/* Each argument ends with a zero byte. */
static bytea *
stored_arguments(Relation catalog, HeapTuple row)
{
	bool isnull;

	return DatumGetByteaPP(
		heap_getattr(row, Anum_pg_trigger_tgargs, RelationGetDescr(catalog), &isnull));
}

static bool
matches_spec(Relation catalog, HeapTuple row, const TriggerSpec *spec)
{
	Form_pg_trigger form = (Form_pg_trigger) GETSTRUCT(row);
	const char *argument = VARDATA_ANY(stored_arguments(catalog, row));

	if (form->tgfoid != spec->function || form->tgtype != spec->type || form->tgdeferrable ||
		form->tgattr.dim1 != 0 || form->tgnargs != list_length(spec->arguments) ||
		!heap_attisnull(row, Anum_pg_trigger_tgqual, NULL))
		return false;
	for (int i = 0; i < form->tgnargs; i++)
	{
		if (strcmp(argument, list_nth(spec->arguments, i)) != 0)
			return false;
		argument += strlen(argument) + 1;
	}
	return true;
}

static FoundTrigger
describe_trigger(HeapTuple row)
{
	Form_pg_trigger form = (Form_pg_trigger) GETSTRUCT(row);

	return (FoundTrigger){
		.oid = form->oid,
		.relid = form->tgrelid,
		.name = pstrdup(NameStr(form->tgname)),
		.fires_on_delete = TRIGGER_FOR_DELETE(form->tgtype) != 0,
		.version = digest_version(form->oid, row),
		.written_by = HeapTupleHeaderGetXmin(row->t_data),
	};
}

FoundTrigger
trigger_find(Oid relid, const TriggerSpec *spec)
{
	Relation catalog = table_open(TriggerRelationId, AccessShareLock);
	FoundTrigger found = {.state = TRIGGER_WRONG, .relid = relid};
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple row;

	ScanKeyInit(&keys[0], Anum_pg_trigger_tgrelid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(relid));
	ScanKeyInit(&keys[1], Anum_pg_trigger_tgname, BTEqualStrategyNumber, F_NAMEEQ,
				CStringGetDatum(spec->name));
	scan = systable_beginscan(catalog, TriggerRelidNameIndexId, true, NULL, 2, keys);
	row = systable_getnext(scan);
	if (row != NULL)
	{
		bool always = ((Form_pg_trigger) GETSTRUCT(row))->tgenabled == TRIGGER_FIRES_ALWAYS;

		found = describe_trigger(row);
		if (matches_spec(catalog, row, spec))
			found.state = always ? TRIGGER_RIGHT : TRIGGER_NOT_ALWAYS;
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return found;
}

/* A copy of a trigger's row; NULL if it is gone. */
static HeapTuple
read_trigger(Relation catalog, Oid oid)
{
	return get_catalog_object_by_oid(catalog, Anum_pg_trigger_oid, oid);
}

static bool
belongs_to_model(Relation catalog, HeapTuple row, int32 version_id)
{
	Form_pg_trigger form = (Form_pg_trigger) GETSTRUCT(row);

	if (OidIsValid(form->tgparentid) || form->tgnargs == 0 ||
		isAnyTempNamespace(get_rel_namespace(form->tgrelid)))
		return false;
	return version_id == 0 ||
		   strcmp(VARDATA_ANY(stored_arguments(catalog, row)), psprintf("%d", version_id)) == 0;
}

List *
trigger_find_all(Oid function, int32 version_id)
{
	Relation depends = table_open(DependRelationId, AccessShareLock);
	Relation catalog = table_open(TriggerRelationId, AccessShareLock);
	List *triggers = NIL;
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple link;

	ScanKeyInit(&keys[0], Anum_pg_depend_refclassid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(ProcedureRelationId));
	ScanKeyInit(&keys[1], Anum_pg_depend_refobjid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(function));
	scan = systable_beginscan(depends, DependReferenceIndexId, true, NULL, 2, keys);
	while ((link = systable_getnext(scan)) != NULL)
	{
		Form_pg_depend form = (Form_pg_depend) GETSTRUCT(link);
		HeapTuple row =
			form->classid == TriggerRelationId ? read_trigger(catalog, form->objid) : NULL;

		if (row == NULL)
			continue;
		if (belongs_to_model(catalog, row, version_id))
		{
			FoundTrigger *found = palloc(sizeof(FoundTrigger));

			*found = describe_trigger(row);
			triggers = lappend(triggers, found);
		}
		heap_freetuple(row);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	table_close(depends, AccessShareLock);
	return triggers;
}

/*
 * The server would ask for TRIGGER on each partition, although it copies a trigger to new ones
 * without asking.  To hold to the privilege on the parent alone, this acts as a superuser; the
 * statement has no expression, so no code of a user's runs.
 */
void
trigger_create(Oid relid, const TriggerSpec *spec)
{
	CreateTrigStmt *statement = makeNode(CreateTrigStmt);
	SavedContext scope = scope_enter(BOOTSTRAP_SUPERUSERID);
	ObjectAddress trigger;
	ObjectAddress extension;
	ListCell *cell;

	statement->replace = true;
	statement->trigname = spec->name;
	statement->relation =
		makeRangeVar(get_namespace_name(get_rel_namespace(relid)), get_rel_name(relid), -1);
	statement->funcname = list_make2(makeString("incr"), makeString(get_func_name(spec->function)));
	statement->row = TRIGGER_FOR_ROW(spec->type);
	statement->timing = (int16) (spec->type & TRIGGER_TYPE_TIMING_MASK);
	statement->events = (int16) (spec->type & TRIGGER_TYPE_EVENT_MASK);
	foreach (cell, spec->arguments)
		statement->args = lappend(statement->args, makeString(lfirst(cell)));

	trigger =
		CreateTriggerFiringOn(statement, NULL, relid, InvalidOid, InvalidOid, InvalidOid,
							  spec->function, InvalidOid, NULL, false, false, TRIGGER_FIRES_ALWAYS);
	ObjectAddressSet(extension, ExtensionRelationId, get_extension_oid("incrmodel", false));
	recordDependencyOn(&trigger, &extension, DEPENDENCY_AUTO_EXTENSION);
	scope_leave(scope);
	CommandCounterIncrement();
}

/* Only this very trigger, so that its clones on other partitions keep their versions. */
void
trigger_enable(const FoundTrigger *trigger)
{
	Relation table = table_open(trigger->relid, NoLock);

	Assert(CheckRelationLockedByMe(table, ShareRowExclusiveLock, true));
	trigger_set_firing(table, trigger->name, TRIGGER_FIRES_ALWAYS, ShareRowExclusiveLock);
	table_close(table, NoLock);
	CommandCounterIncrement();
}

/* The row is written again as it is.  EnableDisableTrigger would need a lock that stops writers. */
void
trigger_renew(Oid oid)
{
	Relation catalog = table_open(TriggerRelationId, RowExclusiveLock);
	HeapTuple row = read_trigger(catalog, oid);

	if (row != NULL)
		CatalogTupleUpdate(catalog, &row->t_self, row);
	table_close(catalog, RowExclusiveLock);
	CommandCounterIncrement();
}

void
trigger_drop(Oid oid)
{
	Relation catalog = table_open(TriggerRelationId, AccessShareLock);
	bool exists = read_trigger(catalog, oid) != NULL;
	ObjectAddress trigger;

	table_close(catalog, AccessShareLock);
	if (!exists)
		return;
	ObjectAddressSet(trigger, TriggerRelationId, oid);
	performDeletion(&trigger, DROP_RESTRICT, PERFORM_DELETION_INTERNAL);
	CommandCounterIncrement();
}
