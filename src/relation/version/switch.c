/*
 * switch.c
 *	  Making another version of a model the live one.
 *
 * All locks are taken first, together or not at all, so a reader that holds one of them never has
 * others queue behind the switch, or deadlocks with it.  Nothing under them reads a row.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/partition.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "commands/defrem.h"
#include "miscadmin.h"
#include "parser/parse_type.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "capture/write_guard.h"
#include "catalog/state/built_definition.h"
#include "relation/config/indexes.h"
#include "relation/copy_properties.h"
#include "relation/copy_rights.h"
#include "relation/dependent_views.h"
#include "relation/partition/create.h"
#include "relation/relation.h"
#include "relation/version/create.h"
#include "relation/version/switch.h"
#include "util/locks.h"

/* All that a partition has to have in common with its parent. */
static char *
describe_structure(Oid relid)
{
	SavedContext scope = scope_enter(GetUserId());
	SqlResult *result =
		sql_run("SELECT ROW(pg_get_partkeydef($1),"
				" ARRAY(SELECT ROW(attname, atttypid, atttypmod, attcollation, attnotnull,"
				"  attgenerated) FROM pg_attribute"
				"  WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped ORDER BY attnum),"
				" ARRAY(SELECT ROW(conname, pg_get_constraintdef(oid)) FROM pg_constraint"
				"  WHERE conrelid = $1 ORDER BY conname),"
				" ARRAY(SELECT substring(pg_get_indexdef(indexrelid) FROM ' USING .*')"
				"  || indisunique FROM pg_index WHERE indrelid = $1 ORDER BY 1))",
				SQL_ARGS(ARG_OID(relid)));

	scope_leave(scope);
	return sql_text(result, 0, 1);
}

bool
switch_tables_are_alike(const Model *live, const Model *other)
{
	return model_relation_is_table(live->relid) && model_relation_is_table(other->relid) &&
		   strcmp(describe_structure(live->relid), describe_structure(other->relid)) == 0;
}

bool
switch_can_keep_table(const Model *live, const Model *other)
{
	return get_rel_relkind(live->relid) == RELKIND_PARTITIONED_TABLE &&
		   switch_tables_are_alike(live, other);
}

static void
run_ddl(const char *sql)
{
	SavedContext scope = scope_enter(GetUserId());

	sql_run(sql, NULL);
	scope_leave(scope);
}

void
switch_prepare_partitions(const Model *other)
{
	ListCell *cell;

	foreach (cell, find_inheritance_children(other->relid, AccessExclusiveLock))
	{
		Oid partition = lfirst_oid(cell);

		/* A run that got no further may have left one. */
		leaf_partition_drop_proof(partition);
		if (partition != get_default_partition_oid(other->relid))
			leaf_partition_prove_bounds(partition, partition);
	}
}

/* Another relation there may have the name, such as a partition that the user detached and kept. */
static void
rename_if_taken(Oid relid, Oid schema)
{
	const char *name = get_rel_name(relid);
	const char *free_name = name;

	if (!leaf_partition_name_is_taken(name, schema))
		return;
	for (int i = 2; leaf_partition_name_is_taken(free_name, schema) ||
					leaf_partition_name_is_taken(free_name, get_rel_namespace(relid));
		 i++)
		free_name = makeObjectName(name, NULL, psprintf("%d", i));
	run_ddl(psprintf("ALTER TABLE %s RENAME TO %s", sql_relation_name(relid),
					 quote_identifier(free_name)));
}

/* Its array type moves with a table.  Long names that differ only at the end give the same one. */
static void
rename_array_type_if_taken(Oid relid, Oid schema)
{
	Oid array = get_array_type(get_rel_type_id(relid));
	Type type;
	bool is_taken;

	if (!OidIsValid(array))
		return;
	type = typeidType(array);
	is_taken = leaf_partition_name_is_taken(typeTypeName(type), schema);
	ReleaseSysCache(type);
	if (!is_taken)
		return;
	RenameTypeInternal(array, makeArrayTypeName(psprintf("incr_%u", array), schema),
					   get_rel_namespace(relid));
	CommandCounterIncrement();
}

void
switch_move_to_schema(Oid relid, Oid schema)
{
	ListCell *cell;

	foreach (cell, lappend_oid(indexes_list(relid), relid))
		rename_if_taken(lfirst_oid(cell), schema);
	rename_array_type_if_taken(relid, schema);
	run_ddl(psprintf("ALTER TABLE %s SET SCHEMA %s", sql_relation_name(relid),
					 quote_identifier(get_namespace_name(schema))));
}

static void
move_with_partitions(Oid relid, Oid schema)
{
	ListCell *cell;

	foreach (cell, find_all_inheritors(relid, NoLock, NULL))
		switch_move_to_schema(lfirst_oid(cell), schema);
}

static void
move_partition(Oid partition, Oid from, Oid to)
{
	const char *bounds = leaf_partition_bounds(partition);

	run_ddl(psprintf("ALTER TABLE %s DETACH PARTITION %s", sql_relation_name(from),
					 sql_relation_name(partition)));
	switch_move_to_schema(partition, get_rel_namespace(to));
	sql_run(psprintf("ALTER TABLE %s ATTACH PARTITION %s %s", sql_relation_name(to),
					 sql_relation_name(partition), bounds),
			NULL);
	leaf_partition_drop_proof(partition);
}

static void
exchange_partitions(const Model *live, const Model *other)
{
	Oid table = live->relid;
	ListCell *cell;

	foreach (cell, find_inheritance_children(table, NoLock))
	{
		copy_properties_check_nothing_left(lfirst_oid(cell));
		model_relation_drop(lfirst_oid(cell), false);
	}
	foreach (cell, find_inheritance_children(other->relid, NoLock))
		move_partition(lfirst_oid(cell), other->relid, table);
}

/* The other version takes over the live table, and the live version gets the one to be dropped. */
static void
keep_live_table(Model *live, Model *other, SwitchMethod method)
{
	Oid table = live->relid;

	Assert(CheckRelationOidLockedByMe(table, AccessExclusiveLock, false));
	write_guard_remove(live);
	write_guard_remove(other);
	if (method == SWITCH_PARTITIONS)
		exchange_partitions(live, other);
	live->relid = other->relid;
	other->relid = table;
}

static void
exchange_relations(const Model *live, const Model *other)
{
	Oid schema = get_rel_namespace(live->relid);
	const char *name = get_rel_name(live->relid);
	List *views = dependent_views_detach(live->relid);

	copy_properties_check_nothing_left(live->relid);
	move_with_partitions(live->relid, version_create_schema(live, VERSION_PREVIOUS));
	if (strcmp(get_rel_name(other->relid), name) != 0)
		run_ddl(psprintf("ALTER TABLE %s RENAME TO %s", sql_relation_name(other->relid),
						 quote_identifier(name)));
	move_with_partitions(other->relid, schema);
	version_drop_empty_schemas(other);

	copy_properties_from(live->relid, other->relid);
	dependent_views_reattach(views);
}

void
switch_versions(Model *live, Model *other, SwitchMethod method)
{
	bool keep_table = method != SWITCH_RELATIONS;
	const BuiltDefinition *built = built_definition_read(live);
	Model *older = model_by_id(live->model_id, VERSION_PREVIOUS);
	List *relations = keep_table ? NIL : dependent_views_above(live->relid);

	relations = list_concat(relations, find_all_inheritors(live->relid, NoLock, NULL));
	relations = list_concat(relations, find_all_inheritors(other->relid, NoLock, NULL));
	lock_relations(relations, AccessExclusiveLock);
	if (model_by_version(other->version_id) == NULL ||
		(keep_table && !switch_tables_are_alike(live, other)))
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("a version of model \"%s\" was dropped or altered before the switch",
							   live->name),
						errhint("Run the model again.")));

	if (keep_table)
		keep_live_table(live, other, method);
	else
		exchange_relations(live, other);

	if (built != NULL)
		model_take_definition(live, &built->model);
	if (older != NULL && older->version_id != other->version_id)
	{
		older->version_state = VERSION_RETIRED;
		model_update(older);
	}
	live->version_state = !keep_table && (other->version_state == VERSION_PREVIOUS ||
										  other->options.keep_previous.text != NULL)
							  ? VERSION_PREVIOUS
							  : VERSION_RETIRED;
	other->version_state = VERSION_LIVE;
	model_update(live);
	model_update(other);
	copy_rights_after_switch(other, live->relid);
	if (keep_table)
		version_guard(other);
}
