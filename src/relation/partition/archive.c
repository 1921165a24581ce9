/*
 * archive.c
 *	  Moving, detaching or dropping the partitions that are in cold storage.
 *
 * A model that tracks this one finds a partition gone by its source state, as it would in any
 * source.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/partition.h"
#include "catalog/pg_class.h"
#include "commands/tablespace.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"

#include "capture/write_guard.h"
#include "catalog/options/parse.h"
#include "catalog/state/cold.h"
#include "relation/config/indexes.h"
#include "relation/copy_rights.h"
#include "relation/partition/archive.h"
#include "relation/relation.h"
#include "relation/rewrite.h"
#include "relation/version/switch.h"
#include "util/json.h"
#include "util/locks.h"

static bool
action_is(const Model *model, const char *action)
{
	const char *given = json_scalar(json_get(model->options.cold_storage, "action"));

	return given != NULL && strcmp(given, action) == 0;
}

/* The name of the tablespace or the schema; NULL if it is not given. */
static const char *
place_name(const Model *model, const char *field)
{
	List *names = value_names(json_get(model->options.cold_storage, field));

	return names != NIL ? linitial(names) : NULL;
}

static bool
has_action(const Model *model)
{
	return model->options.cold_storage != NULL && !action_is(model, "freeze");
}

const char *
archive_participle(const Model *model)
{
	return action_is(model, "move") ? "moved" : action_is(model, "detach") ? "detached" : "dropped";
}

void
archive_check(const CompiledModel *compiled)
{
	const Model *model = compiled->model;

	if (model->options.cold_storage == NULL)
		return;
	if (model->options.expires_after.text != NULL)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("model \"%s\" cannot have both cold_storage and expires_after",
							   model->name),
						errdetail("Cold rows could not be built again once they had expired."),
						errhint("Leave one of them out.")));
	if (has_action(model) && model->options.partition_size.is_none)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("model \"%s\" has no partitions to be %s", model->name,
						archive_participle(model)),
				 errdetail("Its partition_size is \"none\"."),
				 errhint("Give it partitions, or give cold_storage the action \"freeze\".")));
	if (place_name(model, "tablespace") != NULL)
		(void) get_tablespace_oid(place_name(model, "tablespace"), false);
	if (place_name(model, "schema") != NULL)
		(void) LookupCreationNamespace(place_name(model, "schema"));
}

/* The partitions that are wholly cold, if there is an action for them. */
static List *
parts_for_action(const CompiledModel *compiled)
{
	const PartitioningSpec *spec = has_action(compiled->model) ? partition_spec_of(compiled) : NULL;
	RangeSet *warm;
	List *parts;
	ListCell *cell;

	if (spec == NULL || compiled->cold->count == 0 ||
		get_rel_relkind(compiled->model->relid) != RELKIND_PARTITIONED_TABLE)
		return NIL;

	/* A partition may start before begin. */
	warm = rangeset_of((TimeRange){compiled->first, DT_NOEND});
	rangeset_remove_all(warm, compiled->cold);
	parts = partition_map_read(spec, compiled->model->relid)->parts;
	foreach (cell, parts)
	{
		TimeRange range = ((PartitionInfo *) lfirst(cell))->range;

		if (rangeset_overlaps(warm, range) || !rangeset_overlaps(compiled->cold, range))
			parts = foreach_delete_current(parts, cell);
	}
	return parts;
}

static bool
is_moved(const Model *model, const PartitionInfo *part)
{
	Oid stored = get_rel_tablespace(part->relid);

	return action_is(model, "move") &&
		   (OidIsValid(stored) ? stored : MyDatabaseTableSpace) ==
			   get_tablespace_oid(place_name(model, "tablespace"), true);
}

List *
archive_list_due(const CompiledModel *compiled, TimePoint until)
{
	List *due = NIL;
	ListCell *cell;

	foreach (cell, parts_for_action(compiled))
	{
		PartitionInfo *part = lfirst(cell);

		if (part->range.end <= until && !is_moved(compiled->model, part))
			due = lappend(due, part);
	}
	return due;
}

List *
archive_list_claimed(const CompiledModel *compiled)
{
	List *relids = NIL;
	ListCell *cell;

	foreach (cell, parts_for_action(compiled))
		relids = lappend_oid(relids, ((PartitionInfo *) lfirst(cell))->relid);
	return relids;
}

static void
move_partition(const Model *model, Oid partition)
{
	const char *tablespace = quote_identifier(place_name(model, "tablespace"));
	List *statements = list_make1(
		psprintf("ALTER TABLE %s SET TABLESPACE %s", sql_relation_name(partition), tablespace));
	ListCell *cell;

	foreach (cell, indexes_list(partition))
		statements = lappend(statements, psprintf("ALTER INDEX %s SET TABLESPACE %s",
												  sql_relation_name(lfirst_oid(cell)), tablespace));
	rewrite_table(model, partition, statements);
}

static void
remove_partition(const Model *model, const PartitionInfo *part)
{
	Oid outliers = get_default_partition_oid(model->relid);
	const char *schema = place_name(model, "schema");
	List *tables = list_make2_oid(model->relid, part->relid);

	if (!try_lock_relations(OidIsValid(outliers) ? lappend_oid(tables, outliers) : tables,
							AccessExclusiveLock))
		ereport(ERROR, (errcode(ERRCODE_LOCK_NOT_AVAILABLE), errmsg("the table is in use")));
	write_guard_forget(model, part->relid);
	cold_record_removal(model->version_id, part->range);

	/* Only detaching checks the foreign keys that refer to the rows. */
	sql_run(psprintf("ALTER TABLE %s DETACH PARTITION %s", sql_relation_name(model->relid),
					 sql_relation_name(part->relid)),
			NULL);
	if (action_is(model, "drop"))
	{
		model_relation_drop(part->relid, false);
		return;
	}
	cold_record_detached(model->model_id, part->relid);
	if (schema != NULL && get_namespace_oid(schema, false) != get_rel_namespace(part->relid))
	{
		switch_move_to_schema(part->relid, get_namespace_oid(schema, false));
		CommandCounterIncrement();
		copy_rights_add(model->relid, part->relid);
	}
}

void
archive_partition(const Model *model, const PartitionInfo *part)
{
	if (action_is(model, "move"))
		move_partition(model, part->relid);
	else
		remove_partition(model, part);
}
