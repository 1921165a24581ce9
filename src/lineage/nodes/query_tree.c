/*
 * query_tree.c
 *	  Walking and building Query trees.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/transam.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_relation.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"
#include "tcop/tcopprot.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "lineage/nodes/column_types.h"
#include "lineage/nodes/query_tree.h"
#include "util/compat.h"
#include "util/strings.h"

typedef struct TreeVisitContext
{
	TreeVisitor visitor;
	void *arg;
} TreeVisitContext;

static bool
visit_node(Node *node, void *arg)
{
	TreeVisitContext *context = arg;

	if (node == NULL)
		return false;
	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (context->visitor(node, context->arg))
		return true;
	if (IsA(node, RangeTblEntry))
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, visit_node, arg, QTW_EXAMINE_RTES_BEFORE);
	return expression_tree_walker(node, visit_node, arg);
}

bool
tree_visit(const void *tree, TreeVisitor visitor, void *arg)
{
	TreeVisitContext context = {visitor, arg};

	return visit_node((Node *) tree, &context);
}

bool
tree_is_current_user(const Node *node)
{
	const SQLValueFunction *value = (const SQLValueFunction *) node;

	return IsA(node, SQLValueFunction) &&
		   (value->op == SVFOP_CURRENT_USER || value->op == SVFOP_CURRENT_ROLE ||
			value->op == SVFOP_USER);
}

List *
tree_aggregate_parts(Oid function)
{
	const AttrNumber columns[] = {Anum_pg_aggregate_aggtransfn, Anum_pg_aggregate_aggfinalfn};
	List *parts = NIL;

	for (size_t i = 0; function >= FirstNormalObjectId && i < lengthof(columns); i++)
	{
		Oid part = GetSysCacheOid1(AGGFNOID, columns[i], ObjectIdGetDatum(function));

		if (OidIsValid(part))
			parts = lappend_oid(parts, part);
	}
	return parts;
}

List *
tree_outputs(const Query *query)
{
	List *outputs = NIL;
	ListCell *cell;

	foreach (cell, query->targetList)
	{
		if (!lfirst_node(TargetEntry, cell)->resjunk)
			outputs = lappend(outputs, lfirst(cell));
	}
	return outputs;
}

static Query *
empty_select(void)
{
	Query *query = makeNode(Query);

	query->commandType = CMD_SELECT;
	query->canSetTag = true;
	query->jointree = makeFromExpr(NIL, NULL);
	return query;
}

static Node *
add_entry(Query *query, RangeTblEntry *rte)
{
	RangeTblRef *reference = makeNode(RangeTblRef);

	query->rtable = lappend(query->rtable, rte);
	reference->rtindex = list_length(query->rtable);
	return (Node *) reference;
}

static RangeTblEntry *
subquery_entry(Query *subquery)
{
	RangeTblEntry *rte = makeNode(RangeTblEntry);
	List *names = NIL;
	ListCell *cell;

	foreach (cell, tree_outputs(subquery))
		names = lappend(names, makeString(lfirst_node(TargetEntry, cell)->resname));
	rte->rtekind = RTE_SUBQUERY;
	rte->subquery = subquery;
	rte->eref = makeAlias("model", names);
	rte->inFromCl = true;
	return rte;
}

Query *
tree_select_from(RangeTblEntry *rte)
{
	Query *query = empty_select();

	query->jointree->fromlist = list_make1(add_entry(query, rte));
	return query;
}

Query *
tree_select_from_query(Query *subquery)
{
	Query *query = tree_select_from(subquery_entry(subquery));

	query->hasRowSecurity = subquery->hasRowSecurity;
	return query;
}

Query *
tree_select_all(Query *subquery)
{
	Query *query = tree_select_from_query(subquery);
	ListCell *cell;

	foreach (cell, tree_outputs(subquery))
		tree_add_output(query, (Expr *) makeVarFromTargetEntry(1, lfirst(cell)),
						lfirst_node(TargetEntry, cell)->resname);
	return query;
}

Query *
tree_select_from_relation(const Query *holder, Index index)
{
	RangeTblEntry *original = rt_fetch(index, holder->rtable);
	RangeTblEntry *rte = copyObjectImpl(original);
	Query *query = tree_select_from(rte);

	query_copy_rights(query, rte, holder, original);
	rte->tablesample = NULL;
	rte->lateral = false;
	ChangeVarNodes((Node *) rte->securityQuals, (int) index, 1, 0);
	query->hasRowSecurity = rte->securityQuals != NIL;
	query->hasSubLinks = checkExprHasSubLink((Node *) rte->securityQuals);
	return query;
}

Index
tree_add_subquery(Query *query, Query *subquery)
{
	query->jointree->fromlist =
		lappend(query->jointree->fromlist, add_entry(query, subquery_entry(subquery)));
	query->hasRowSecurity |= subquery->hasRowSecurity;
	return list_length(query->rtable);
}

void
tree_add_output(Query *query, Expr *expr, const char *name)
{
	AttrNumber position = (AttrNumber) (list_length(query->targetList) + 1);

	query->targetList =
		lappend(query->targetList, makeTargetEntry(expr, position, pstrdup(name), false));
}

void
tree_add_condition(Query *query, Expr *condition)
{
	query->jointree->quals = make_and_qual(query->jointree->quals, (Node *) condition);
	query->hasSubLinks |= checkExprHasSubLink((Node *) condition);
}

Query *
tree_union_all(List *queries)
{
	Query *first = linitial(queries);
	Query *query = empty_select();
	SetOperationStmt *pattern = makeNode(SetOperationStmt);
	ListCell *cell;

	if (list_length(queries) == 1)
		return first;

	pattern->op = SETOP_UNION;
	pattern->all = true;
	foreach (cell, tree_outputs(first))
	{
		TargetEntry *output = lfirst(cell);
		Var *column = makeVarFromTargetEntry(1, output);

		column->vartypmod = -1;
		pattern->colTypes = lappend_oid(pattern->colTypes, column->vartype);
		pattern->colTypmods = lappend_int(pattern->colTypmods, -1);
		pattern->colCollations = lappend_oid(pattern->colCollations, column->varcollid);
		tree_add_output(query, (Expr *) column, output->resname);
	}

	query->setOperations = add_entry(query, subquery_entry(first));
	for_each_from (cell, queries, 1)
	{
		SetOperationStmt *operation = copyObjectImpl(pattern);

		operation->larg = query->setOperations;
		operation->rarg = add_entry(query, subquery_entry(lfirst(cell)));
		query->setOperations = (Node *) operation;
	}
	return query;
}

typedef struct WholeRowContext
{
	int index;
	Index levels_up;
} WholeRowContext;

static bool
reads_beyond_columns(Node *node, void *arg)
{
	WholeRowContext *entry = arg;
	const Var *column = (Var *) node;
	bool found;

	if (node == NULL)
		return false;
	if (IsA(node, Var))
		return column->varno == entry->index && column->varlevelsup == entry->levels_up &&
			   column->varattno <= 0;
	if (!IsA(node, Query))
		return expression_tree_walker(node, reads_beyond_columns, arg);
	entry->levels_up++;
	found = query_tree_walker((Query *) node, reads_beyond_columns, arg, 0);
	entry->levels_up--;
	return found;
}

bool
tree_can_split_relation(const Query *holder, Index index)
{
	const RangeTblEntry *rte = rt_fetch(index, holder->rtable);
	WholeRowContext entry = {(int) index, 0};

	return rte->rtekind == RTE_RELATION && rte->tablesample == NULL &&
		   !query_tree_walker((Query *) holder, reads_beyond_columns, &entry, 0);
}

/* A dropped column keeps its place, so that the others keep their numbers. */
static void
add_all_columns(Query *query, Oid relid)
{
	Relation relation = table_open(relid, NoLock);

	for (int i = 0; i < RelationGetNumberOfAttributes(relation); i++)
	{
		Form_pg_attribute column = TupleDescAttr(RelationGetDescr(relation), i);

		tree_add_output(query,
						column->attisdropped
							? (Expr *) makeBoolConst(false, true)
							: (Expr *) makeVar(1, column->attnum, column->atttypid,
											   column->atttypmod, column->attcollation, 0),
						NameStr(column->attname));
	}
	table_close(relation, NoLock);
}

void
tree_split_relation(Query *holder, Index index, const List *conditions)
{
	List *parts = NIL;
	ListCell *cell;

	foreach (cell, conditions)
	{
		Query *part = tree_select_from_relation(holder, index);

		add_all_columns(part, rt_fetch(index, holder->rtable)->relid);
		tree_add_condition(part, lfirst(cell));
		parts = lappend(parts, part);
	}
	lfirst(list_nth_cell(holder->rtable, (int) index - 1)) = subquery_entry(tree_union_all(parts));
}

bool
tree_is_plain(const Query *query)
{
	return !query->hasAggs && !query->hasWindowFuncs && !query->hasTargetSRFs &&
		   query->groupClause == NIL && query->groupingSets == NIL && query->havingQual == NULL &&
		   query->distinctClause == NIL && query->sortClause == NIL && query->limitOffset == NULL &&
		   query->limitCount == NULL && query->setOperations == NULL && query->cteList == NIL;
}

void
tree_fence(Query *query)
{
	if (query->limitOffset == NULL)
		query->limitOffset = (Node *) makeConst(INT8OID, -1, InvalidOid, sizeof(int64),
												Int64GetDatum(0), false, FLOAT8PASSBYVAL);
}

/* Whether a LIMIT or OFFSET is absent, NULL or, if zero is allowed, 0. */
static bool
drops_nothing(Node *count, bool allow_zero)
{
	const Const *value;

	if (count == NULL)
		return true;
	if (checkExprHasSubLink(count) || contain_var_clause(count))
		return false;
	value = (Const *) eval_const_expressions(NULL, count);
	return IsA(value, Const) &&
		   (value->constisnull || (allow_zero && DatumGetInt64(value->constvalue) == 0));
}

bool
tree_has_limit(const Query *query)
{
	return !drops_nothing(query->limitCount, false) || !drops_nothing(query->limitOffset, true);
}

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

/*
 * The statement "before q after", where q is the tree, with the columns c1, c2 and so on.  The text
 * is analyzed with a subquery of NULLs of the right types, which the tree then replaces.
 */
static Query *
wrap_in_statement(const char *before, const Query *tree, const char *after)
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
	return wrap_in_statement(psprintf("INSERT INTO %s SELECT * FROM", table), rows, "");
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
	return wrap_in_statement("SELECT 1 FROM", rows,
							 psprintf("WHERE c%d IS NOT DISTINCT FROM NULL LIMIT 1", column));
}

Query *
tree_thin_times(const Query *times, const char *unit)
{
	return wrap_in_statement("SELECT pg_catalog.unnest(ends) FROM"
							 " (SELECT ARRAY[pg_catalog.min(c1), pg_catalog.max(c1)] AS ends FROM",
							 times,
							 psprintf("GROUP BY pg_catalog.date_trunc('%s', c1)) spans", unit));
}

Query *
tree_least_time(const Query *times, const char *condition)
{
	return wrap_in_statement("SELECT c1 FROM", times,
							 psprintf("WHERE %s ORDER BY 1 LIMIT 1", condition));
}
