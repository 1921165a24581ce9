/*
 * plan_scans.c
 *	  Which tables and partitions an executor's plan scans.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "nodes/nodeFuncs.h"
#include "nodes/pathnodes.h"
#include "parser/parsetree.h"
#include "partitioning/partdesc.h"
#include "utils/lsyscache.h"

#include "instrument/plan_scans.h"

typedef struct ScanWalk
{
	const List *rtable;
	Index *parents;
	List *scans;
} ScanWalk;

/* For each entry of the range table, that of the table which the planner made it from; or 0. */
static Index *
find_parents(const PlannedStmt *plan)
{
	Index *parents = palloc0((list_length(plan->rtable) + 1) * sizeof(Index));
	ListCell *cell;

	foreach (cell, plan->appendRelations)
	{
		const AppendRelInfo *link = lfirst(cell);

		if (OidIsValid(link->parent_reloid))
			parents[link->child_relid] = link->parent_relid;
	}
	return parents;
}

static bool
scans_table(const Plan *plan)
{
	switch (nodeTag(plan))
	{
		case T_SeqScan:
		case T_SampleScan:
		case T_IndexScan:
		case T_IndexOnlyScan:
		case T_BitmapHeapScan:
		case T_TidScan:
		case T_TidRangeScan:
		case T_ForeignScan:
			return true;
		case T_CustomScan:
			return ((const CustomScan *) plan)->custom_plans == NIL;
		default:
			return false;
	}
}

static TableScan *
describe_scan(const ScanWalk *walk, const PlanState *node)
{
	TableScan *scan = palloc0(sizeof(TableScan));
	Index root = ((const Scan *) node->plan)->scanrelid;

	scan->node = node;
	if (root == 0)
		return scan;
	scan->relid = rt_fetch(root, walk->rtable)->relid;
	while (walk->parents[root] != 0)
		root = walk->parents[root];
	scan->root = rt_fetch(root, walk->rtable)->relid;
	scan->is_partition = rt_fetch(root, walk->rtable)->relkind == RELKIND_PARTITIONED_TABLE;
	return scan;
}

static bool
collect_scans(PlanState *node, void *arg)
{
	ScanWalk *walk = arg;

	if (scans_table(node->plan))
		walk->scans = lappend(walk->scans, describe_scan(walk, node));
	return planstate_tree_walker(node, collect_scans, arg);
}

List *
plan_scans_list(const QueryDesc *query)
{
	ScanWalk walk = {query->plannedstmt->rtable, find_parents(query->plannedstmt), NIL};

	(void) collect_scans(query->planstate, &walk);
	return walk.scans;
}

List *
plan_scans_partitioned_roots(const QueryDesc *query)
{
	const Index *parents = find_parents(query->plannedstmt);
	List *roots = NIL;
	ListCell *cell;

	foreach (cell, query->plannedstmt->rtable)
	{
		const RangeTblEntry *entry = lfirst(cell);

		if (entry->rtekind == RTE_RELATION && entry->relkind == RELKIND_PARTITIONED_TABLE &&
			parents[foreach_current_index(cell) + 1] == 0)
			roots = list_append_unique_oid(roots, entry->relid);
	}
	return roots;
}

/* A table that was pruned is not locked, and so is not opened. */
static int
count_leaves_below(Oid relid)
{
	int count = 0;
	ListCell *cell;

	foreach (cell, find_all_inheritors(relid, NoLock, NULL))
		count += get_rel_relkind(lfirst_oid(cell)) != RELKIND_PARTITIONED_TABLE;
	return count;
}

int
plan_scans_count_partitions(Oid root)
{
	Relation table = table_open(root, NoLock);
	PartitionDesc parts = RelationGetPartitionDesc(table, true);
	List *inner = NIL;
	int count = 0;
	ListCell *cell;

	for (int i = 0; i < parts->nparts; i++)
	{
		if (parts->is_leaf[i])
			count++;
		else
			inner = lappend_oid(inner, parts->oids[i]);
	}
	table_close(table, NoLock);
	foreach (cell, inner)
		count += count_leaves_below(lfirst_oid(cell));
	return count;
}
