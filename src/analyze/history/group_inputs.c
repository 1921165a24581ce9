/*
 * group_inputs.c
 *	  Queries for the source rows that a history's groups are made from.
 *
 * Each follows the semi-joins of lineage, and leaves the conditions of the model's query out.  So
 * it may give more rows than a group really has, but a row that it stops giving has left its table.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/sysattr.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_coerce.h"
#include "utils/acl.h"
#include "utils/rel.h"

#include "analyze/history/tracked_sources.h"
#include "lineage/nodes/expr.h"
#include "lineage/nodes/query_tree.h"
#include "lineage/route.h"

static bool
is_window_aggregate(Node *node, void *arg)
{
	return IsA(node, WindowFunc) && ((WindowFunc *) node)->winagg;
}

static bool
is_aggregated(const BaseRelRef *reference, bool by_window_only)
{
	for (const QueryLevel *level = reference->level; level != NULL; level = level->parent)
	{
		if ((level->query->hasAggs && !by_window_only) ||
			(level->query->hasWindowFuncs &&
			 tree_visit(level->query->targetList, is_window_aggregate, NULL)))
			return true;
	}
	return false;
}

/*
 * The references under an aggregate: those that lineage has bounded or, given the tree, the others.
 * Of those, an aggregate that only serves a row of a table, as in a condition, does not count.
 */
static List *
aggregated_references(const List *sources, const Query *whole_tree)
{
	bool is_whole = whole_tree != NULL;
	bool by_window_only = is_whole && !query_gives_aggregates(whole_tree);
	List *references = NIL;
	const ListCell *cell;
	const ListCell *route;

	foreach (cell, sources)
	{
		const Source *source = lfirst(cell);

		foreach (route, is_whole && source->is_joined ? NIL : source->references)
		{
			BaseRelRef *reference = ((ChangeRoute *) lfirst(route))->reference;

			if (base_rel_is_bounded(reference) != is_whole &&
				is_aggregated(reference, by_window_only))
				references = lappend(references, reference);
		}
	}
	return references;
}

bool
sources_are_aggregated(const List *sources)
{
	return aggregated_references(sources, NULL) != NIL;
}

bool
sources_are_aggregated_whole(const Query *tree, const List *sources)
{
	return aggregated_references(sources, tree) != NIL;
}

static Query *
select_by_slice(const BaseRelRef *reference, const List *exprs)
{
	List *group = NIL;
	ListCell *restriction;
	ListCell *output;

	forboth (restriction, reference->by_slice, output, reference->level->lineage->outputs)
	{
		Node *expr = (Node *) ((Restriction *) lfirst(restriction))->expr;

		expr = coerce_to_target_type(NULL, expr, exprType(expr), expr_base_type(lfirst(output)), -1,
									 COERCION_EXPLICIT, COERCE_IMPLICIT_CAST, -1);
		if (expr == NULL)
			return NULL;
		group = lappend(group, expr);
	}
	return base_rel_select(reference, list_concat(group, exprs));
}

/* found has the group's columns, and then a value for each of the reference's by_semijoin. */
static Query *
join_with_origin(const BaseRelRef *reference, const List *exprs, Query *found)
{
	int width = list_length(found->targetList) - list_length(reference->by_semijoin);
	Query *query = base_rel_select(reference, NIL);
	Index other = tree_add_subquery(query, found);
	const ListCell *cell;

	foreach (cell, found->targetList)
	{
		Expr *column = (Expr *) makeVarFromTargetEntry((int) other, lfirst(cell));
		const Restriction *restriction;

		if (foreach_current_index(cell) < width)
		{
			tree_add_output(query, column, "value");
			continue;
		}
		restriction = list_nth(reference->by_semijoin, foreach_current_index(cell) - width);
		tree_add_condition(
			query,
			semijoin_compare(restriction, expr_on_first_entry(restriction->expr), column, false));
	}
	foreach (cell, exprs)
		tree_add_output(query, expr_on_first_entry(lfirst(cell)), "value");
	return query;
}

/* Queries that together give, for each row of a reference, its group and some expressions. */
static List *
select_with_group(const BaseRelRef *reference, const List *exprs)
{
	List *queries = NIL;
	ListCell *cell;
	ListCell *found;

	check_stack_depth();
	if (!base_rel_is_bounded(reference))
		return list_make1(base_rel_select(reference, exprs));
	if (reference->by_slice != NIL)
	{
		Query *query = select_by_slice(reference, exprs);

		return query != NULL ? list_make1(query) : NIL;
	}
	foreach (cell, base_rel_semijoin(reference)->origins)
	{
		const Origin *origin = lfirst(cell);

		foreach (found,
				 select_with_group(origin->reference, origin_exprs(origin, reference->by_semijoin)))
			queries = lappend(queries, join_with_origin(reference, exprs, lfirst(found)));
	}
	return queries;
}

static bool
may_read(const BaseRelRef *reference, Form_pg_attribute column)
{
	Oid relid = reference->rte->relid;

	return bms_is_member(column->attnum, reference->read) || bms_is_member(0, reference->read) ||
		   pg_class_aclcheck(relid, GetUserId(), ACL_SELECT) == ACLCHECK_OK ||
		   pg_attribute_aclcheck(relid, column->attnum, GetUserId(), ACL_SELECT) == ACLCHECK_OK;
}

/* A row is known by its primary key or, failing that, by all that the owner may read of it. */
static List *
add_inputs(List *inputs, const BaseRelRef *reference)
{
	Relation table = relation_open(reference->rte->relid, AccessShareLock);
	Bitmapset *key = RelationGetIndexAttrBitmap(table, INDEX_ATTR_BITMAP_PRIMARY_KEY);
	List *key_columns = NIL;
	List *others = NIL;
	List *all = NIL;
	bool has_key;
	ListCell *cell;

	for (int i = 0; i < RelationGetNumberOfAttributes(table); i++)
	{
		Form_pg_attribute column = TupleDescAttr(RelationGetDescr(table), i);
		Expr *value;

		if (column->attisdropped || !may_read(reference, column))
			continue;
		value = expr_on_stored_columns((Expr *) makeVar((int) reference->index, column->attnum,
														column->atttypid, column->atttypmod,
														column->attcollation, 0),
									   reference->rte, reference->index);
		all = lappend(all, value);
		if (bms_is_member(column->attnum - FirstLowInvalidHeapAttributeNumber, key))
			key_columns = lappend(key_columns, value);
		else if (bms_is_member(column->attnum, reference->read) ||
				 bms_is_member(0, reference->read))
			others = lappend(others, value);
	}
	relation_close(table, NoLock);

	has_key = key != NULL && list_length(key_columns) == bms_num_members(key);
	foreach (cell,
			 select_with_group(reference, has_key ? list_concat_copy(key_columns, others) : all))
	{
		GroupInput *input = palloc(sizeof(GroupInput));

		*input = (GroupInput){lfirst(cell), list_length(has_key ? key_columns : all), has_key};
		inputs = lappend(inputs, input);
	}
	return inputs;
}

List *
group_inputs(const CompiledModel *compiled)
{
	const HistorySources *traced = history_sources(compiled);
	const Query *whole_tree = traced->group_columns == NIL ? compiled->query->tree : NULL;
	List *inputs = NIL;
	ListCell *cell;

	foreach (cell, aggregated_references(traced->group_sources, whole_tree))
		inputs = add_inputs(inputs, lfirst(cell));
	return inputs;
}
