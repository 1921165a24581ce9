/*
 * graft.c
 *	  Statements around a tree.
 *
 * The text is analyzed with a subquery of NULLs of the right types, which the tree then replaces.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "tcop/tcopprot.h"

#include "lineage/nodes/column_types.h"
#include "lineage/nodes/graft.h"
#include "lineage/nodes/query_tree.h"
#include "util/strings.h"

static char *
stand_in(const Query *tree)
{
	List *columns = NIL;
	ListCell *cell;

	foreach (cell, tree_outputs(tree))
	{
		const Node *expr = (Node *) lfirst_node(TargetEntry, cell)->expr;
		ColumnType type = {exprType(expr), exprTypmod(expr), exprCollation(expr)};

		columns = lappend(columns, psprintf("NULL::%s%s AS c%d", column_type_sql(type),
											column_collation_sql(type), list_length(columns) + 1));
	}
	return text_join(columns, ", ");
}

/* The deparser takes a subquery's column names from the alias, where it has any. */
static bool
replace_stand_in(Node *node, void *tree)
{
	RangeTblEntry *rte = (RangeTblEntry *) node;

	if (!IsA(node, RangeTblEntry) || rte->rtekind != RTE_SUBQUERY ||
		strcmp(rte->eref->aliasname, "q") != 0)
		return false;
	rte->subquery = tree;
	rte->alias->colnames = copyObjectImpl(rte->eref->colnames);
	return true;
}

/* The statement "before q after", where q is the tree, with the columns c1, c2 and so on. */
static Query *
graft(const char *before, const Query *tree, const char *after)
{
	const char *sql = psprintf("%s (SELECT %s) q %s", before, stand_in(tree), after);
	Query *query = linitial_node(Query, pg_analyze_and_rewrite_fixedparams(
											linitial(pg_parse_query(sql)), sql, NULL, 0, NULL));

	if (!tree_visit(query, replace_stand_in, copyObjectImpl(tree)))
		elog(ERROR, "could not find the subquery of \"%s\"", sql);
	query->hasRowSecurity |= tree->hasRowSecurity;
	return query;
}

Query *
tree_insert(const char *table, const Query *rows)
{
	return graft(psprintf("INSERT INTO %s SELECT * FROM", table), rows, "");
}

static bool
can_make_nulls(Node *node, void *arg)
{
	return (IsA(node, JoinExpr) && IS_OUTER_JOIN(((JoinExpr *) node)->jointype)) ||
		   (IsA(node, Query) && ((Query *) node)->groupingSets != NIL);
}

Query *
tree_find_null(const Query *rows, AttrNumber column)
{
	if (!tree_visit(rows, can_make_nulls, NULL))
		return NULL;
	return graft("SELECT 1 FROM", rows,
				 psprintf("WHERE c%d IS NOT DISTINCT FROM NULL LIMIT 1", column));
}

Query *
tree_thin_times(const Query *times, const char *unit)
{
	return graft("SELECT pg_catalog.unnest(ends) FROM"
				 " (SELECT ARRAY[pg_catalog.min(c1), pg_catalog.max(c1)] AS ends FROM",
				 times, psprintf("GROUP BY pg_catalog.date_trunc('%s', c1)) spans", unit));
}

Query *
tree_least_time(const Query *times, const char *condition)
{
	return graft("SELECT c1 FROM", times, psprintf("WHERE %s ORDER BY 1 LIMIT 1", condition));
}
