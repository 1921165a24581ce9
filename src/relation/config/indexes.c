/*
 * indexes.c
 *	  Giving a model's table and its partitions the indexes that index_defs.c lists.
 */
#include "postgres.h"

#include "access/attmap.h"
#include "access/genam.h"
#include "access/table.h"
#include "catalog/index.h"
#include "commands/defrem.h"
#include "parser/parse_utilcmd.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "relation/config/cluster.h"
#include "relation/config/index_defs.h"
#include "relation/config/indexes.h"
#include "relation/distribute.h"
#include "util/citus.h"

List *
indexes_list(Oid relid)
{
	Relation table = table_open(relid, AccessShareLock);
	List *indexes = RelationGetIndexList(table);

	table_close(table, NoLock);
	return indexes;
}

Oid
indexes_find(Oid relid, const char *tag)
{
	ListCell *cell;

	foreach (cell, indexes_list(relid))
	{
		const char *own = index_defs_tag_of(lfirst_oid(cell));

		if (own != NULL && strcmp(own, tag) == 0)
			return lfirst_oid(cell);
	}
	return InvalidOid;
}

/* Its definition, without its name or its table's, which may change. */
static char *
describe(Oid index)
{
	const char *sql =
		TextDatumGetCString(DirectFunctionCall1(pg_get_indexdef, ObjectIdGetDatum(index)));
	const char *head = psprintf(" %s USING ", sql_relation_name(IndexGetRelation(index, false)));
	const char *found = strstr(sql, head);
	const char *method = found != NULL ? found + strlen(head) : sql;
	const char *rest = method + strcspn(method, "(");
	const char *type = pnstrdup(method, rest - method);

	return psprintf("the %s%sindex on %s", strstr(sql, "CREATE UNIQUE") == sql ? "unique " : "",
					strcmp(type, DEFAULT_INDEX_TYPE " ") != 0 ? type : "", rest);
}

static ManagedObject
record_of(ManagedObjectKind kind, Oid index)
{
	return (ManagedObject){
		kind,  index_defs_tag_of(index),	  describe(index), get_rel_name(index),
		index, IndexGetRelation(index, false)};
}

static void
drop_index(const CompiledModel *compiled, ConfigAction *action)
{
	config_action_lock(compiled->model->relid, AccessExclusiveLock);
	sql_run(psprintf("DROP INDEX %s", sql_relation_name(action->obsolete)), NULL);
}

/* The name is in the error for a duplicate, so it says what the index is on. */
static void
create_index(const CompiledModel *compiled, ConfigAction *action)
{
	Oid relid = compiled->model->relid;
	const WantedIndex *wanted = action->subject;
	IndexStmt *index = wanted->statement;
	const char *first = linitial_node(IndexElem, index->indexParams)->name;

	/* CREATE INDEX answers the method of a table with an internal error. */
	(void) get_index_am_oid(index->accessMethod, false);
	if (OidIsValid(action->obsolete))
		drop_index(compiled, action);
	index->relation = sql_relation_var(relid);
	index->idxname = makeObjectName(
		index->relation->relname, wanted->needed && index->unique ? "key" : first, &wanted->tag[1]);
	config_action_lock(relid, ShareLock);
	if (citus_manages(relid))
		distribution_create_index(relid, index);
	else
		sql_run_utility((Node *) index, "CREATE INDEX");
	action->record = record_of(action->record.kind, indexes_find(relid, wanted->tag));
}

static void
compare_index(ConfigDiff *diff, WantedIndex *wanted)
{
	ManagedObjectKind kind = wanted->needed ? MANAGED_NEEDED_INDEX : MANAGED_INDEX;
	const ManagedObject *old = config_diff_claim(diff, kind, wanted->tag);
	Oid found = indexes_find(diff->relid, wanted->tag);

	if (!OidIsValid(found) || !get_index_isvalid(found) ||
		(old != NULL && !config_diff_is_intact(diff, old, found, describe)))
		config_diff_add(
			diff, old,
			(ConfigAction){.phrase = psprintf("%s %s", found ? "rebuild" : "create", wanted->title),
						   .needed = wanted->needed,
						   .make = create_index,
						   .subject = wanted,
						   .obsolete = found,
						   .record = {kind, wanted->tag}});
	else if (old == NULL || old->object != found || old->relation != diff->relid)
		config_diff_add(diff, old, (ConfigAction){.record = record_of(kind, found)});
}

static void
retire_index(ConfigDiff *diff, Oid index)
{
	const char *tag = index_defs_tag_of(index);
	const ManagedObject *declared = config_diff_claim(diff, MANAGED_INDEX, tag);

	config_diff_add(
		diff, declared,
		(ConfigAction){.phrase = psprintf("drop %s", describe(index)),
					   .needed = declared == NULL,
					   .make = drop_index,
					   .obsolete = index,
					   .record = {declared != NULL ? MANAGED_INDEX : MANAGED_NEEDED_INDEX, tag}});
}

void
indexes_compare(ConfigDiff *diff)
{
	List *wanted = index_defs_make(diff->compiled);
	ListCell *cell;

	foreach (cell, wanted)
		compare_index(diff, lfirst(cell));
	foreach (cell, indexes_list(diff->relid))
	{
		const char *tag = index_defs_tag_of(lfirst_oid(cell));

		if (tag != NULL && index_defs_find(wanted, tag) == NULL)
			retire_index(diff, lfirst_oid(cell));
	}
	foreach (cell, list_concat(config_diff_claim_rest(diff, MANAGED_INDEX),
							   config_diff_claim_rest(diff, MANAGED_NEEDED_INDEX)))
	{
		const ManagedObject *old = lfirst(cell);

		config_diff_add(diff, old, (ConfigAction){.record = {old->kind, old->item}});
	}
}

static AttrMap *
map_columns(Oid parent, Oid partition)
{
	Relation table = table_open(parent, AccessShareLock);
	TupleDesc desc = RelationGetDescr(table);
	AttrMap *map = make_attrmap(desc->natts);

	for (int i = 0; i < desc->natts; i++)
		map->attnums[i] = get_attnum(partition, NameStr(TupleDescAttr(desc, i)->attname));
	table_close(table, NoLock);
	return map;
}

/* The server's own choice of name could cut off the partition's time, and so collide. */
static void
create_partition_index(Oid partition, IndexStmt *index, const char *label)
{
	index->relation = sql_relation_var(partition);
	index->idxname = ChooseRelationName(index->relation->relname, NULL, label,
										get_rel_namespace(partition), index->isconstraint);
	sql_run_utility((Node *) index, "CREATE INDEX");
}

static AttrNumber
stored_time_column(const CompiledModel *compiled)
{
	return get_attnum(
		compiled->model->relid,
		NameStr(TupleDescAttr(compiled->query->columns, compiled->time.column - 1)->attname));
}

void
indexes_build_for_partition(const CompiledModel *compiled, Oid partition, bool several_batches)
{
	Oid parent = compiled->model->relid;
	AttrMap *map = map_columns(parent, partition);
	Oid clustered = cluster_index_for_partition(compiled);
	bool needs_time_index = several_batches;
	ListCell *cell;

	foreach (cell, indexes_list(parent))
	{
		Relation source = index_open(lfirst_oid(cell), AccessShareLock);
		IndexStmt *index = generateClonedIndexStmt(NULL, source, map, NULL);

		if (needs_time_index && index->whereClause == NULL &&
			source->rd_index->indkey.values[0] == stored_time_column(compiled))
			needs_time_index = false;
		index_close(source, NoLock);
		create_partition_index(partition, index, index->primary ? "pkey" : "idx");
		if (lfirst_oid(cell) == clustered)
			config_action_alter_table(partition,
									  config_action_command(AT_ClusterOn, index->idxname, NULL));
	}
	if (needs_time_index)
		create_partition_index(partition, index_defs_time_index(compiled), "time");
}
