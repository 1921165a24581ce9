/*
 * choose_slice.c
 *	  Choosing the columns that a keyed model is sliced by.
 *
 * Any columns give a right result.  The choice rests on the query alone, and not on indexes or
 * statistics, so that it is the same in every run.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/memutils.h"
#include "utils/typcache.h"

#include "lineage/nodes/expr.h"
#include "lineage/route.h"

/* For a longer key, only single columns and leading runs of them are tried as the slice. */
#define MAX_COMBINED_COLUMNS 4

/* How many other sets of columns are tried. */
#define MAX_CANDIDATES 8

/* The drawbacks of a way of slicing, the worst first. */
typedef struct SliceCost
{
	int unbounded;	/* sources */
	int null_slice; /* routes that invalidate it */
	int indirect;	/* group lookups, and columns that are bounded only through a function */
} SliceCost;

/* Some output columns, as attribute numbers, that might be sliced by. */
typedef struct SliceCandidate
{
	List *columns;
	bool is_coarse; /* they are only some of what the key is made from */
} SliceCandidate;

static int
indirectness(const BaseRelRef *reference)
{
	int count = reference->level->in_group_lookup;
	ListCell *cell;

	foreach (cell, restrictions_exprs(reference->by_slice))
		count += IsA(lfirst(cell), Var) ? 0 : list_length(expr_columns(lfirst(cell)));
	return count;
}

static SliceCost
slicing_cost(const Query *tree, Slicing slicing)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "incrmodel slicing", ALLOCSET_DEFAULT_SIZES);
	MemoryContext context = MemoryContextSwitchTo(scratch);
	List *routes = routes_find(tree, slicing);
	SliceCost cost = {0};
	ListCell *cell;

	foreach (cell, routes_group(routes))
		cost.unbounded += !source_is_bounded(lfirst(cell));
	foreach (cell, routes)
	{
		cost.null_slice += ((ChangeRoute *) lfirst(cell))->touches_null_slice;
		cost.indirect += indirectness(((ChangeRoute *) lfirst(cell))->reference);
	}
	MemoryContextSwitchTo(context);
	MemoryContextDelete(scratch);
	return cost;
}

static bool
bounds_better(SliceCost a, SliceCost b)
{
	return a.unbounded < b.unbounded || (a.unbounded == b.unbounded && a.null_slice < b.null_slice);
}

/* Add each way to choose so many more columns from a position on, the earlier columns first. */
static List *
add_combinations(List *result, List *chosen, const List *key, int position, int count)
{
	if (count == 0)
		return lappend(result, chosen);
	for (; position + count <= list_length(key); position++)
		result =
			add_combinations(result, lappend_int(list_copy(chosen), list_nth_int(key, position)),
							 key, position + 1, count - 1);
	return result;
}

static List *
coarser_slices(const List *key)
{
	List *slices = NIL;

	for (int count = list_length(key) - 1; count > 0; count--)
	{
		if (count == 1 || list_length(key) <= MAX_COMBINED_COLUMNS)
			slices = add_combinations(slices, NIL, key, 0, count);
		else
			slices = lappend(slices, list_truncate(list_copy(key), count));
	}
	return slices;
}

/* A group lookup would make the whole key seem as good as the part that a window partitions by. */
List *
sources_choose_slice(const Query *tree, const List *key)
{
	List *best = list_copy(key);
	SliceCost least = {0};
	ListCell *cell;

	if (list_length(key) > 1)
		least = slicing_cost(tree, (Slicing){.columns = key, .simple_search = true});
	foreach (cell, coarser_slices(key))
	{
		SliceCost cost;

		if (!bounds_better((SliceCost){0}, least))
			break;
		cost = slicing_cost(tree, (Slicing){.columns = lfirst(cell), .simple_search = true});
		if (bounds_better(cost, least))
		{
			best = lfirst(cell);
			least = cost;
		}
	}
	return best;
}

/* At one level of a query, outputs has the expression of each of the model's columns, or NULL. */
typedef struct KeyInputsContext
{
	const List *outputs;
	int key_column; /* the one that is taken apart */
	Bitmapset *columns;
	bool is_coarse;
} KeyInputsContext;

/* The first output column, other than one, that is this expression; or 0. */
static int
column_that_is(const List *outputs, const Expr *expr, int other_than)
{
	ListCell *cell;

	foreach (cell, expr_has_columns(expr) ? outputs : NIL)
	{
		if (foreach_current_index(cell) + 1 != other_than && lfirst(cell) != NULL &&
			equal(expr_strip(lfirst(cell)), expr_strip(expr)))
			return foreach_current_index(cell) + 1;
	}
	return 0;
}

static bool
find_inputs(Node *node, void *arg)
{
	KeyInputsContext *inputs = arg;
	int column;

	if (node == NULL)
		return false;
	column = column_that_is(inputs->outputs, (Expr *) node, inputs->key_column);
	if (column != 0)
		inputs->columns = bms_add_member(inputs->columns, column);
	else if (IsA(node, Var) || IsA(node, Aggref) || IsA(node, WindowFunc) || IsA(node, SubLink))
		inputs->is_coarse = true;
	else
		return expression_tree_walker(node, find_inputs, arg);
	return false;
}

static List *
add_candidate(List *candidates, const Bitmapset *columns, bool is_coarse)
{
	SliceCandidate *candidate = palloc0(sizeof(SliceCandidate));

	for (int column = -1; (column = bms_next_member(columns, column)) >= 0;)
		candidate->columns = lappend_int(candidate->columns, column);
	candidate->is_coarse = is_coarse;
	return columns != NULL ? lappend(candidates, candidate) : candidates;
}

/* The key, with each column that is computed at this level replaced by what it is computed from. */
static List *
add_key_inputs(List *candidates, const List *outputs, const List *key)
{
	KeyInputsContext inputs = {outputs};
	bool is_computed = false;
	ListCell *cell;

	foreach (cell, key)
	{
		const Expr *expr = list_nth(outputs, lfirst_int(cell) - 1);

		inputs.key_column = lfirst_int(cell);
		if (expr == NULL || IsA(expr_strip(expr), Var))
			inputs.columns = bms_add_member(inputs.columns, inputs.key_column);
		else
		{
			is_computed = true;
			find_inputs((Node *) expr, &inputs);
		}
	}
	return is_computed ? add_candidate(candidates, inputs.columns, inputs.is_coarse) : candidates;
}

static List *
add_partition(List *candidates, QueryLevel *level, const List *outputs, const List *clauses)
{
	Bitmapset *columns = NULL;
	bool is_coarse = false;
	ListCell *cell;

	foreach (cell, get_sortgrouplist_exprs((List *) clauses, level->query->targetList))
	{
		int column = column_that_is(outputs, level_resolve(level, lfirst(cell)), 0);

		is_coarse |= column == 0;
		if (column != 0)
			columns = bms_add_member(columns, column);
	}
	return add_candidate(candidates, columns, is_coarse);
}

/* What the outputs are in a subquery.  The columns of a set operation are those of each operand. */
static List *
outputs_within(const QueryLevel *level, const List *outputs, int index)
{
	List *inner = NIL;
	ListCell *cell;

	foreach (cell, outputs)
	{
		const Expr *expr = lfirst(cell);
		bool is_within = expr != NULL && expr_is_traceable(expr) &&
						 (level->query->setOperations != NULL ||
						  expr_is_within(expr, bms_make_singleton(index)));

		inner = lappend(inner, is_within
								   ? expr_substitute(expr, level_outputs(level->subqueries[index]))
								   : NULL);
	}
	return inner;
}

static List *
add_candidates(List *candidates, QueryLevel *level, const List *outputs, const List *key)
{
	const Query *query = level->query;
	ListCell *cell;

	check_stack_depth();
	candidates = add_key_inputs(candidates, outputs, key);
	if (query->hasDistinctOn)
		candidates = add_partition(candidates, level, outputs, query->distinctClause);
	foreach (cell, query->windowClause)
		candidates = add_partition(candidates, level, outputs,
								   lfirst_node(WindowClause, cell)->partitionClause);
	for (int index = 1; index <= list_length(query->rtable); index++)
	{
		if (level->subqueries[index] != NULL)
			candidates = add_candidates(candidates, level->subqueries[index],
										outputs_within(level, outputs, index), key);
	}
	return candidates;
}

static bool
can_be_indexed(const Query *tree, const List *columns)
{
	ListCell *cell;

	foreach (cell, columns)
	{
		const TargetEntry *output = list_nth(tree->targetList, lfirst_int(cell) - 1);
		Oid type = exprType((Node *) output->expr);

		if (!OidIsValid(lookup_type_cache(type, TYPECACHE_LT_OPR)->lt_opr))
			return false;
	}
	return list_length(columns) <= INDEX_MAX_KEYS;
}

/* Larger slices are worth it only if they bound more, unless they are what would be read anyway. */
static bool
is_better(SliceCost cost, bool is_coarse, SliceCost least)
{
	if (cost.unbounded != least.unbounded || is_coarse)
		return cost.unbounded < least.unbounded;
	return cost.null_slice <= least.null_slice && cost.indirect < least.indirect;
}

List *
sources_infer_slice(const Query *tree, const List *key, const List *chosen)
{
	QueryLevel *top = lineage_of_keys(tree, NIL, NULL)->top;
	List *candidates = add_candidates(NIL, top, level_outputs(top), key);
	List *best = list_copy(chosen);
	List *tried = list_make1((List *) key);
	SliceCost least = {0};
	ListCell *cell;

	if (candidates != NIL)
		least = slicing_cost(tree, (Slicing){.columns = chosen});
	foreach (cell, least.unbounded + least.indirect > 0 ? candidates : NIL)
	{
		const SliceCandidate *candidate = lfirst(cell);
		List *columns;
		SliceCost cost;

		if (list_length(tried) > MAX_CANDIDATES || list_member(tried, candidate->columns) ||
			!can_be_indexed(tree, candidate->columns))
			continue;
		tried = lappend(tried, candidate->columns);
		columns = sources_choose_slice(tree, candidate->columns);
		cost = slicing_cost(tree, (Slicing){.columns = columns});
		if (is_better(cost, candidate->is_coarse || !equal(columns, candidate->columns), least))
		{
			best = columns;
			least = cost;
		}
	}
	return best;
}
