/*
 * cluster.c
 *	  Keeping rows in the order of cluster_by.
 *
 * Its index is marked as the one that CLUSTER uses.  A partitioned table cannot bear the mark, so
 * its partitions do.  A record's value is the index's tag.
 */
#include "postgres.h"

#include "catalog/index.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"

#include "lineage/nodes/column_types.h"
#include "relation/config/cluster.h"
#include "relation/config/index_defs.h"
#include "relation/config/indexes.h"
#include "relation/rewrite.h"
#include "relation/statistics.h"
#include "slice/keys.h"
#include "util/strings.h"

/* Those of an index and its partitions that can bear the mark, and do or do not. */
static List *
members_with_mark(Oid index, bool marked)
{
	List *members = NIL;
	ListCell *cell;

	foreach (cell, OidIsValid(index) ? find_all_inheritors(index, NoLock, NULL) : NIL)
	{
		if (get_rel_relkind(lfirst_oid(cell)) == RELKIND_INDEX &&
			get_index_isclustered(lfirst_oid(cell)) == marked)
			members = lappend_oid(members, lfirst_oid(cell));
	}
	return members;
}

/* The index may be one that an earlier action has made, dropped or postponed. */
static void
set_marks(const CompiledModel *compiled, ConfigAction *action)
{
	bool wanted = action->record.value != NULL;
	ListCell *cell;

	foreach (cell,
			 members_with_mark(indexes_find(compiled->model->relid, action->subject), !wanted))
		config_action_alter_table(
			IndexGetRelation(lfirst_oid(cell), false),
			wanted ? config_action_command(AT_ClusterOn, get_rel_name(lfirst_oid(cell)), NULL)
				   : config_action_command(AT_DropCluster, NULL, NULL));
}

static bool
is_about_to_be_built(const ConfigDiff *diff, const char *tag)
{
	ListCell *cell;

	foreach (cell, diff->actions)
	{
		const ConfigAction *action = lfirst(cell);

		if (action->phrase != NULL && strcmp(action->record.item, tag) == 0)
			return true;
	}
	return false;
}

void
cluster_compare(ConfigDiff *diff)
{
	const ManagedObject *old = config_diff_claim(diff, MANAGED_CLUSTER, "");
	char *tag = index_defs_cluster_tag(diff->compiled);
	ConfigAction action = {.make = set_marks, .record = {MANAGED_CLUSTER, "", tag}};

	if (tag != NULL && (is_about_to_be_built(diff, tag) ||
						members_with_mark(indexes_find(diff->relid, tag), false) != NIL))
	{
		action.phrase =
			psprintf("cluster by (%s)", text_join(diff->compiled->model->options.cluster_by, ", "));
		action.subject = tag;
	}
	if (tag == NULL && old != NULL &&
		members_with_mark(indexes_find(diff->relid, old->value), true) != NIL)
	{
		action.phrase = "stop clustering";
		action.subject = pstrdup(old->value);
	}
	config_diff_add(diff, old, action);
}

Oid
cluster_index_for_partition(const CompiledModel *compiled)
{
	ListCell *cell;

	foreach (cell, managed_object_list(compiled->model->version_id))
	{
		const ManagedObject *object = lfirst(cell);

		if (object->kind == MANAGED_CLUSTER)
			return indexes_find(compiled->model->relid, object->value);
	}
	return InvalidOid;
}

const Rows *
cluster_sort(const CompiledModel *compiled, const Rows *rows)
{
	List *columns = NIL;
	TupleTableSlot *row;
	Sorter *sorter;
	Rows *sorted;
	ListCell *cell;

	foreach (cell, compiled->model->options.cluster_by)
	{
		Form_pg_attribute column = column_find(compiled->query->columns, lfirst(cell));

		/* A history may have columns that its query does not fill. */
		if (column == NULL)
			break;
		columns = lappend_int(columns, column->attnum);
	}
	if (columns == NIL)
		return rows;

	sorter = sorter_create(rows->desc, columns);
	keys_add_from(sorter, rows, NIL);
	sorted = rows_create(rows->desc);
	while ((row = sorter_next(sorter)) != NULL)
		tuplestore_puttupleslot(sorted->store, row);
	sorter_free(sorter);
	return sorted;
}

void
cluster_free_sorted(const Rows *sorted, const Rows *rows)
{
	if (sorted != rows)
		rows_free(unconstify(Rows *, sorted));
}

static bool
has_marked_index(Oid relid)
{
	ListCell *cell;

	if (!ConditionalLockRelationOid(relid, AccessShareLock) || get_rel_name(relid) == NULL)
		return false;
	foreach (cell, indexes_list(relid))
	{
		if (get_index_isclustered(lfirst_oid(cell)))
			return true;
	}
	return false;
}

bool
cluster_is_due(const Model *model, Oid relid)
{
	const char *first = linitial(model->options.cluster_by);

	return has_marked_index(relid) && !statistics_show_order(relid, get_attnum(relid, first));
}

void
cluster_rewrite(const Model *model, Oid relid)
{
	rewrite_table(model, relid, list_make1(psprintf("CLUSTER %s", sql_relation_name(relid))));
}
