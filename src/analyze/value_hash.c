/*
 * value_hash.c
 *	  A hash of how one column of a query's result is computed from the columns of its sources.
 *
 * Conditions, joins and other columns have no part in it.  Nor has the name of a source, unless
 * another source has a column of the same name.  A value that is not made from single columns of
 * one row, such as a sum, gets the hash of the whole query.  Both cover OIDs.  So a difference is a
 * reason to look at the rows, and not proof that they differ.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "pgtime.h"
#include "utils/lsyscache.h"

#include "analyze/fingerprint.h"
#include "analyze/fingerprint_objects.h"
#include "lineage/nodes/query_tree.h"
#include "util/compat.h"
#include "util/strings.h"

#define LOCATION_FIELD "location "

/* Many expressions may use an output of a subquery, at each of many levels. */
typedef struct HashedOutput
{
	const Query *query;
	AttrNumber column;
	uint64 hash;
} HashedOutput;

typedef struct HashContext
{
	const ModelQuery *whole;
	List **outputs; /* of HashedOutput */
	List *queries;	/* the one that an expression is in, then those around it */
} HashContext;

static uint64 hash_expression(Node *expression, HashContext context);
static uint64 hash_output(Query *query, AttrNumber column, HashContext context);

/* Without the places that its nodes have in the query's text. */
static uint64
hash_tree(const Node *tree)
{
	char *rest = nodeToString(tree);
	uint64 hash = 0;

	for (char *field; (field = strstr(rest, LOCATION_FIELD)) != NULL;)
	{
		*field = '\0';
		hash = text_hash(rest, hash);
		(void) strtol(field + strlen(LOCATION_FIELD), &rest, 10);
	}
	return text_hash(rest, hash);
}

static uint64
hash_source_column(const RangeTblEntry *rte, AttrNumber column, const List *relations)
{
	const char *name = get_attname(rte->relid, column, false);
	const ListCell *cell;

	foreach (cell, relations)
	{
		Oid other = lfirst_oid(cell);

		if (other != rte->relid && get_rel_relkind(other) != RELKIND_VIEW &&
			get_attnum(other, name) != InvalidAttrNumber)
			return text_hash(name, text_hash(get_rel_name(rte->relid), 0));
	}
	return text_hash(name, 0);
}

/* The branches of a set operation count in any order. */
static uint64
hash_new_output(Query *query, AttrNumber column, HashContext context)
{
	uint64 hash = 0;
	ListCell *cell;

	context.queries = lcons(query, list_copy(context.queries));
	if (query->setOperations == NULL)
		return hash_expression((Node *) get_tle_by_resno(query->targetList, column)->expr, context);
	foreach (cell, query->rtable)
	{
		const RangeTblEntry *branch = lfirst(cell);

		if (branch->rtekind == RTE_SUBQUERY)
			hash += hash_output(branch->subquery, column, context);
	}
	return hash;
}

static uint64
hash_output(Query *query, AttrNumber column, HashContext context)
{
	HashedOutput *output;
	ListCell *cell;

	foreach (cell, *context.outputs)
	{
		output = lfirst(cell);
		if (output->query == query && output->column == column)
			return output->hash;
	}
	output = palloc(sizeof(HashedOutput));
	*output = (HashedOutput){query, column, hash_new_output(query, column, context)};
	*context.outputs = lappend(*context.outputs, output);
	return output->hash;
}

static uint64
hash_cte_column(const RangeTblEntry *rte, AttrNumber column, HashContext context)
{
	ListCell *cell;

	context.queries = list_copy_tail(context.queries, (int) rte->ctelevelsup);
	foreach (cell, linitial_node(Query, context.queries)->cteList)
	{
		const CommonTableExpr *cte = lfirst(cell);

		/* SEARCH and CYCLE add columns that its query lacks. */
		if (strcmp(cte->ctename, rte->ctename) == 0 && column <= list_length(cte->ctecolnames))
			return hash_output(castNode(Query, cte->ctequery), column, context);
	}
	return column;
}

static uint64
hash_var(const Var *var, HashContext context)
{
	const RangeTblEntry *rte;
	AttrNumber column = var->varattno;

	context.queries = list_copy_tail(context.queries, (int) var->varlevelsup);
	rte = rt_fetch(var->varno, linitial_node(Query, context.queries)->rtable);
	if (column == InvalidAttrNumber)
		return fingerprint_as_stored(context.whole);
	if (rte->rtekind == RTE_RELATION)
		return hash_source_column(rte, column, context.whole->relations);
	if (rte->rtekind == RTE_SUBQUERY)
		return hash_output(rte->subquery, column, context);
	if (rte->rtekind == RTE_CTE && !rte->self_reference)
		return hash_cte_column(rte, column, context);
	if (rte_column_aliases(rte) != NIL)
		return hash_expression(list_nth(rte_column_aliases(rte), column - 1), context);
	if (rte->rtekind == RTE_FUNCTION)
		return column + hash_expression((Node *) rte->functions, context);
	return rte->rtekind == RTE_CTE ? column : fingerprint_as_stored(context.whole);
}

static Node *
replace_vars(Node *node, void *context)
{
	if (node == NULL)
		return NULL;
	if (IsA(node, Var))
		return (Node *) makeConst(INT8OID, -1, InvalidOid, sizeof(int64),
								  UInt64GetDatum(hash_var((Var *) node, *(HashContext *) context)),
								  false, FLOAT8PASSBYVAL);
	return expression_tree_mutator(node, replace_vars, context);
}

static bool
reads_other_rows(Node *node, void *arg)
{
	return IsA(node, Aggref) || IsA(node, WindowFunc) || IsA(node, SubLink);
}

static uint64
hash_expression(Node *expression, HashContext context)
{
	uint64 hash;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (IsA(expression, Var))
		return hash_var((Var *) expression, context);
	if (tree_visit(expression, reads_other_rows, NULL))
		return fingerprint_as_stored(context.whole);
	hash = hash_tree(replace_vars(expression, &context)) +
		   referenced_objects_of_expression(expression);
	return contain_mutable_functions(expression)
			   ? text_hash(pg_get_timezone_name(session_timezone), hash)
			   : hash;
}

uint64
fingerprint_of_value(const ModelQuery *query, const char *name)
{
	List *outputs = NIL;
	ListCell *cell;

	foreach (cell, tree_outputs(query->definition))
	{
		const TargetEntry *output = lfirst(cell);

		if (strcmp(output->resname, name) == 0)
			return hash_output(query->definition, output->resno, (HashContext){query, &outputs});
	}
	elog(ERROR, "the query has no column \"%s\"", name);
}
