/*
 * create.c
 *	  Making and dropping the versions of a model that are not live.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_namespace.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/lsyscache.h"

#include "capture/capture.h"
#include "capture/write_guard.h"
#include "catalog/state/watermark.h"
#include "relation/config/reconcile.h"
#include "relation/copy_properties.h"
#include "relation/copy_rights.h"
#include "relation/relation.h"
#include "relation/version/create.h"
#include "util/citus.h"
#include "util/locks.h"

/* The owner needs no right to create schemas: this one holds only what it has elsewhere already. */
Oid
version_create_schema(const Model *model, VersionState version_state)
{
	char *base = psprintf("incr_%s_%d", version_state == VERSION_NEXT ? "next" : "previous",
						  model->model_id);
	char *name = base;
	Oid schema;

	for (int i = 2; OidIsValid(get_namespace_oid(name, true)); i++)
		name = psprintf("%s_%d", base, i);
	schema = NamespaceCreate(name, model->owner, false);
	CommandCounterIncrement();
	return schema;
}

static void
drop_schema(void *arg)
{
	ObjectAddress schema = {NamespaceRelationId, *(Oid *) arg, 0};

	/* Only a statement reaches the data nodes. */
	if (citus_manages_schema(schema.objectId))
		sql_run(psprintf("DROP SCHEMA %s", quote_identifier(get_namespace_name(schema.objectId))),
				NULL);
	else
		performDeletion(&schema, DROP_RESTRICT, PERFORM_DELETION_INTERNAL);
}

/* The schemas that were made for a model's versions. */
static List *
own_schemas(const Model *model)
{
	SavedContext scope = scope_enter(GetUserId());
	SqlResult *found = sql_run_kept(
		"SELECT oid FROM pg_namespace WHERE nspname ~ $1",
		SQL_ARGS(ARG_TEXT(psprintf("^incr_(next|previous)_%d(_|$)", model->model_id))));
	List *schemas = NIL;

	scope_leave(scope);
	for (uint64 i = 0; i < found->count; i++)
		schemas = lappend_oid(schemas, DatumGetObjectId(sql_datum(found, i, 1)));
	return schemas;
}

void
version_drop_empty_schemas(const Model *model)
{
	ListCell *cell;

	foreach (cell, own_schemas(model))
		(void) try_in_subxact(drop_schema, &lfirst_oid(cell));
	CommandCounterIncrement();
}

void
version_guard(const Model *version)
{
	ListCell *cell;

	if (!strategy_is_mirror_table(version->strategy) || !model_relation_is_table(version->relid))
		return;
	foreach (cell, find_all_inheritors(version->relid, NoLock, NULL))
		write_guard_protect(version, lfirst_oid(cell));
}

Model *
version_create(const CompiledModel *live, const List *columns)
{
	Model *next = palloc(sizeof(Model));
	Oid schema = version_create_schema(live->model, VERSION_NEXT);
	RangeVar *name = makeRangeVar(get_namespace_name(schema), get_rel_name(live->model->relid), -1);

	*next = *live->model;
	next->version_state = VERSION_NEXT;
	next->version_id = 0;
	next->relid = InvalidOid;
	next->relid = model_relation_create(name, model_compile(next, live->macro_values), columns);
	model_insert(next);
	version_guard(next);
	(void) configuration_apply(model_compile(next, live->macro_values), NULL);
	copy_indexes_and_constraints(live, next->relid);
	copy_rights_add_version(live->model->relid, next->relid);
	return next;
}

void
version_forget(const Model *version)
{
	capture_remove(version->version_id);
	history_state_remove(version->version_id);
	model_delete(version->version_id);
}

void
version_drop(const Model *version)
{
	bool is_ours = list_member_oid(own_schemas(version), get_rel_namespace(version->relid));

	lock_relations(find_all_inheritors(version->relid, NoLock, NULL), AccessExclusiveLock);

	/* One that the user has moved out is the user's to keep. */
	if (!is_ours)
		write_guard_remove(version);
	version_forget(version);
	if (is_ours)
		model_relation_drop(version->relid, false);
	version_drop_empty_schemas(version);
}
