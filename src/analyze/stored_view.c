/*
 * stored_view.c
 *	  The query that a view or a materialized view holds, in the form of a model's analyzed query.
 */
#include "postgres.h"

#include "access/relation.h"
#include "rewrite/rewriteHandler.h"
#include "rewrite/rewriteManip.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "analyze/fingerprint.h"
#include "analyze/macro.h"
#include "lineage/nodes/query_tree.h"
#include "util/compat.h"

/* Before PostgreSQL 16 a rule begins with two entries for its own relation, OLD and NEW. */
static void
remove_own_entries(Query *tree, Oid relid)
{
	while (tree->rtable != NIL && linitial_node(RangeTblEntry, tree->rtable)->relid == relid)
	{
		tree->rtable = list_delete_first(tree->rtable);
		OffsetVarNodes((Node *) tree, -1, 0);
	}
}

/* Once a view beneath is expanded, its columns are printed by the names that its entry has. */
static bool
use_present_names(Node *node, void *arg)
{
	const RangeTblEntry *rte = (RangeTblEntry *) node;
	ListCell *cell;

	if (!IsA(node, RangeTblEntry) || rte->rtekind != RTE_RELATION || rte->relkind != RELKIND_VIEW)
		return false;
	for_each_from (cell, rte->eref->colnames,
				   rte->alias != NULL ? list_length(rte->alias->colnames) : 0)
		lfirst(cell) = makeString(
			get_attname(rte->relid, (AttrNumber) (foreach_current_index(cell) + 1), false));
	return false;
}

static bool
add_relation(Node *node, void *arg)
{
	ModelQuery *query = arg;
	const RangeTblEntry *rte = (RangeTblEntry *) node;
	Oid relid = InvalidOid;

	if (IsA(node, RangeTblEntry))
		relid = rte->rtekind == RTE_RELATION ? rte->relid : rte_expanded_view(rte);
	if (OidIsValid(relid))
		query->relations = list_append_unique_oid(query->relations, relid);
	return false;
}

ModelQuery *
query_of_view(Oid relid)
{
	ModelQuery *query = palloc0(sizeof(ModelQuery));
	Relation view = relation_open(relid, AccessShareLock);
	Query *tree = NULL;

	for (int i = 0; view->rd_rules != NULL && i < view->rd_rules->numLocks; i++)
	{
		if (view->rd_rules->rules[i]->event == CMD_SELECT)
			tree = copyObjectImpl(linitial(view->rd_rules->rules[i]->actions));
	}
	relation_close(view, NoLock);
	if (tree == NULL)
		elog(ERROR, "relation %u holds no query", relid);

	remove_own_entries(tree, relid);
	AcquireRewriteLocks(tree, true, false);
	tree_visit(tree, use_present_names, NULL);
	tree = linitial_node(Query, QueryRewrite(tree));
	tree_visit(tree, add_relation, query);
	macro_bind(query, tree, NULL);
	return query;
}
