/*
 * join.c
 *	  Pushing restrictions through a join tree.
 *
 * A block is a part of the tree seen as a flat list: the required items, of which each joined row
 * has a real row, and the optional ones, which are the nullable sides of outer joins.  Restrictions
 * spread freely over the conditions among the required items.  They enter an optional item only by
 * its own ON clause.  But if they rule out the rows that lack it, it becomes a required item.
 *
 * A rule for a new kind of join condition reads it in add_condition, and derives its restrictions
 * in spread_restrictions, which repeats until none is new.  range_join.c is an example.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"

#include "lineage/nodes/expr.h"
#include "lineage/pushdown/pushdown.h"

typedef struct JoinItem
{
	Node **place; /* an entry or a full join; if optional, any tree */
	Bitmapset *relations;
	JoinExpr *outer_join; /* the one that makes it optional, or NULL */
} JoinItem;

typedef struct JoinBlock
{
	QueryLevel *level;
	List *items; /* not yet traced */
	List *joins; /* whose rows are required */
	List *conditions;
	List *equalities;
	List *inequalities;
	List *restrictions;
} JoinBlock;

/* Which item is traced next. An item can have a semi-join only to those before it. */
typedef enum JoinPriority
{
	PRIORITY_WAITING,
	PRIORITY_UNLINKED,
	PRIORITY_DEPENDENT, /* optional or lateral, and what it depends on is traced */
	PRIORITY_WIDENED,	/* it has only a widened range */
	PRIORITY_SEMIJOIN,
	PRIORITY_DECLARED,
	PRIORITY_DIRECT, /* plus one for each column of the slice that it has */
} JoinPriority;

static void add_tree(JoinBlock *block, Node **place);

Bitmapset *
join_relations(const Node *tree)
{
	Bitmapset *relations = NULL;
	ListCell *cell;

	check_stack_depth();
	if (IsA(tree, RangeTblRef))
		return bms_make_singleton(((const RangeTblRef *) tree)->rtindex);
	if (IsA(tree, JoinExpr))
		return bms_join(join_relations(((const JoinExpr *) tree)->larg),
						join_relations(((const JoinExpr *) tree)->rarg));
	foreach (cell, ((const FromExpr *) tree)->fromlist)
		relations = bms_join(relations, join_relations(lfirst(cell)));
	return relations;
}

static List *
conjuncts(Node *condition)
{
	List *parts = NIL;
	ListCell *cell;

	check_stack_depth();
	if (!is_andclause(condition))
		return condition ? list_make1(condition) : NIL;
	foreach (cell, ((BoolExpr *) condition)->args)
		parts = list_concat(parts, conjuncts(lfirst(cell)));
	return parts;
}

static List *
equalities_in(QueryLevel *level, Node *condition)
{
	List *equalities = NIL;
	ListCell *cell;

	foreach (cell, conjuncts(condition))
		equalities = list_concat(equalities, equalities_of(level, lfirst(cell)));
	return equalities;
}

static bool
add_joins(Node *node, void *arg)
{
	List **conditions = arg;

	if (node == NULL || !(IsA(node, List) || IsA(node, FromExpr) || IsA(node, JoinExpr)))
		return false;
	if (!IsA(node, List))
		*conditions = lappend(*conditions, IsA(node, FromExpr) ? ((FromExpr *) node)->quals
															   : ((JoinExpr *) node)->quals);
	return expression_tree_walker(node, add_joins, arg);
}

List *
join_equalities(QueryLevel *level)
{
	List *conditions = NIL;
	List *equalities = NIL;
	ListCell *cell;

	add_joins((Node *) level->query->jointree, &conditions);
	foreach (cell, conditions)
		equalities = list_concat(equalities, equalities_in(level, lfirst(cell)));
	return equalities;
}

static void
add_condition(JoinBlock *block, Node *condition)
{
	ListCell *cell;

	foreach (cell, conjuncts(condition))
		block->inequalities =
			list_concat(block->inequalities, inequalities_of(block->level, lfirst(cell)));
	block->conditions = list_concat(block->conditions, conjuncts(condition));
	block->equalities = list_concat(block->equalities, equalities_in(block->level, condition));
}

static void
add_item(JoinBlock *block, Node **place, JoinExpr *outer_join)
{
	JoinItem *item = palloc(sizeof(JoinItem));

	*item = (JoinItem){place, join_relations(*place), outer_join};
	block->items = lappend(block->items, item);
}

static void
add_outer_join(JoinBlock *block, JoinExpr *join, bool keeps_left)
{
	add_tree(block, keeps_left ? &join->larg : &join->rarg);
	add_item(block, keeps_left ? &join->rarg : &join->larg, join);
}

static void
add_tree(JoinBlock *block, Node **place)
{
	JoinExpr *join = (JoinExpr *) *place;
	ListCell *cell;

	check_stack_depth();
	if (IsA(*place, FromExpr))
	{
		foreach (cell, ((FromExpr *) *place)->fromlist)
			add_tree(block, (Node **) &lfirst(cell));
		add_condition(block, ((FromExpr *) *place)->quals);
		return;
	}
	if (IsA(*place, JoinExpr))
		block->joins = lappend(block->joins, join);
	else
		block->inequalities =
			list_concat(block->inequalities,
						inequalities_of_series(block->level, ((RangeTblRef *) *place)->rtindex));

	if (IsA(*place, RangeTblRef) || join->jointype == JOIN_FULL)
		add_item(block, place, NULL);
	else if (join->jointype == JOIN_INNER)
	{
		add_tree(block, &join->larg);
		add_tree(block, &join->rarg);
		add_condition(block, join->quals);
	}
	else
		add_outer_join(block, join, join->jointype == JOIN_LEFT);
}

/* The arguments of a COALESCE that come from some relations, as one expression; or NULL. */
static Expr *
coalesce_part(const CoalesceExpr *whole, const Bitmapset *relations, int *count)
{
	CoalesceExpr *part = copyObjectImpl(whole);
	ListCell *cell;

	part->args = NIL;
	foreach (cell, whole->args)
	{
		if (expr_is_within(lfirst(cell), relations) && expr_goes_null(lfirst(cell), relations))
			part->args = lappend(part->args, lfirst(cell));
	}
	*count += list_length(part->args);
	if (part->args == NIL)
		return NULL;
	return list_length(part->args) == 1 ? linitial(part->args) : (Expr *) part;
}

/*
 * Whether a restriction gives one answer for two values of its COALESCE that the equality matches.
 */
static bool
treats_as_equal(const Restriction *restriction, const CoalesceExpr *whole, const Equality *equality)
{
	Restriction same = {.how = restriction->how};

	if (restriction->expr != (const Expr *) whole)
	{
		if (!expr_equal_means_same((const Expr *) whole))
			return false;
		same.how = comparison_for((const Expr *) whole);
	}
	return restriction_compares_like(&same, equality->opno, equality->collation);
}

/*
 * COALESCE(a, b) over a join on a = b, which is what USING gives for a full join, equals a in each
 * row that has a left side, and b in each that has a right one.  Returns the restriction for one
 * side.
 */
static Restriction *
split_restriction(QueryLevel *level, const Restriction *restriction, const JoinExpr *join,
				  const Node *side)
{
	const CoalesceExpr *whole = expr_find_coalesce(restriction->expr);
	int count = 0;
	Expr *near;
	Expr *far;
	ListCell *cell;

	if (whole == NULL || list_length(expr_columns(restriction->expr)) !=
							 list_length(expr_columns((const Expr *) whole)))
		return NULL;
	near = coalesce_part(whole, join_relations(side), &count);
	far =
		coalesce_part(whole, join_relations(side == join->larg ? join->rarg : join->larg), &count);
	if (near == NULL || far == NULL || count != list_length(whole->args))
		return NULL;
	foreach (cell, equalities_in(level, join->quals))
	{
		const Equality *equality = lfirst(cell);

		if (equal(equality->from, expr_strip(near)) && equal(equality->to, expr_strip(far)) &&
			treats_as_equal(restriction, whole, equality))
			return restriction_about(restriction,
									 expr_replace(restriction->expr, (const Expr *) whole, near));
	}
	return NULL;
}

static List *
split_coalesce(const JoinBlock *block, const JoinExpr *join, const Node *side)
{
	List *split = NIL;
	ListCell *cell;

	foreach (cell, block->restrictions)
	{
		Restriction *restriction = split_restriction(block->level, lfirst(cell), join, side);

		if (restriction != NULL)
			split = restriction_add(split, restriction);
	}
	return split;
}

/* Whether a side of one of the block's joins has been taken apart into required items. */
static bool
is_required(const JoinBlock *block, const JoinExpr *join, const Node *side)
{
	ListCell *cell;

	foreach (cell, block->items)
	{
		const JoinItem *item = lfirst(cell);

		if (*item->place == (const Node *) join ||
			(item->outer_join == join && *item->place == side))
			return false;
	}
	return true;
}

static void
add_restrictions(JoinBlock *block, const List *restrictions)
{
	ListCell *cell;

	foreach (cell, restrictions)
		block->restrictions = restriction_add(block->restrictions, lfirst(cell));
}

static void
spread_restrictions(JoinBlock *block)
{
	int count;
	ListCell *cell;

	do
	{
		block->restrictions = restrictions_close(block->restrictions, block->equalities);
		count = list_length(block->restrictions);
		foreach (cell, block->joins)
		{
			const JoinExpr *join = lfirst(cell);

			if (is_required(block, join, join->larg))
				add_restrictions(block, split_coalesce(block, join, join->larg));
			if (is_required(block, join, join->rarg))
				add_restrictions(block, split_coalesce(block, join, join->rarg));
		}
		add_restrictions(block, range_join_restrictions(block->restrictions, block->inequalities));
	} while (list_length(block->restrictions) > count);
}

/* Whether the joined rows in which all columns of a tree are NULL do not matter. */
static bool
needs_row_of(const JoinBlock *block, const Node *tree)
{
	Bitmapset *relations = join_relations(tree);
	ListCell *cell;

	foreach (cell, block->equalities)
	{
		if (expr_goes_null(((Equality *) lfirst(cell))->from, relations))
			return true;
	}
	foreach (cell, block->restrictions)
	{
		const Restriction *restriction = lfirst(cell);

		if (!restriction->accepts_null && expr_goes_null(restriction->expr, relations))
		{
			block->level->lineage->narrowed_join = true;
			return true;
		}
	}
	return false;
}

/* Take one item apart, if a nullable side in it turns out to be required. */
static bool
reduce_outer_join(JoinBlock *block)
{
	ListCell *cell;

	foreach (cell, block->items)
	{
		JoinItem *item = lfirst(cell);
		JoinExpr *full = (JoinExpr *) *item->place;

		if (item->outer_join != NULL && needs_row_of(block, *item->place))
		{
			block->items = list_delete_ptr(block->items, item);
			add_tree(block, item->place);
			add_condition(block, item->outer_join->quals);
			return true;
		}
		if (item->outer_join == NULL && IsA(full, JoinExpr) &&
			(needs_row_of(block, full->larg) || needs_row_of(block, full->rarg)))
		{
			block->items = list_delete_ptr(block->items, item);
			add_outer_join(block, full, needs_row_of(block, full->larg));
			return true;
		}
	}
	return false;
}

/* Whether the ON clause or the lateral subquery of an item reads an item that is not yet traced. */
static bool
waits_for_others(const JoinBlock *block, const JoinItem *item, Node *dependent, int levels_up)
{
	Bitmapset *needed = NULL;
	ListCell *cell;

	foreach (cell, pull_vars_of_level(dependent, levels_up))
	{
		Var *column = copyObjectImpl(lfirst(cell));

		column->varlevelsup = 0;
		needed = bms_join(needed, expr_relations(level_resolve(block->level, (Expr *) column)));
	}
	foreach (cell, block->items)
	{
		if (lfirst(cell) != item && bms_overlap(((JoinItem *) lfirst(cell))->relations, needed))
			return true;
	}
	return false;
}

static bool
lateral_waits(const JoinBlock *block, const JoinItem *item, bool *is_lateral)
{
	int index = -1;

	while ((index = bms_next_member(item->relations, index)) >= 0)
	{
		const RangeTblEntry *rte = rt_fetch(index, block->level->query->rtable);

		if (rte->rtekind != RTE_SUBQUERY || !rte->lateral)
			continue;
		*is_lateral = true;
		if (waits_for_others(block, item, (Node *) rte->subquery, 1))
			return true;
	}
	return false;
}

static int
priority_of(const JoinBlock *block, const JoinItem *item)
{
	List *restrictions = restrictions_within(block->restrictions, item->relations);
	Bitmapset *columns = NULL;
	bool is_lateral = false;
	bool has_semijoin = false;
	ListCell *cell;

	foreach (cell, restrictions)
	{
		const Restriction *restriction = lfirst(cell);

		has_semijoin |= restriction->semijoin != NULL;
		if (restriction->semijoin == NULL && restriction->widened == 0)
			columns = bms_add_member(columns, restriction->column);
	}
	if (lateral_waits(block, item, &is_lateral) && columns == NULL && !has_semijoin)
		return PRIORITY_WAITING;
	if (item->outer_join != NULL)
		return waits_for_others(block, item, item->outer_join->quals, 0) ? PRIORITY_WAITING
																		 : PRIORITY_DEPENDENT;
	if (columns != NULL)
		return PRIORITY_DIRECT + bms_num_members(columns);
	if (base_rel_has_declared(block->level, item->relations))
		return PRIORITY_DECLARED;
	if (has_semijoin ||
		semijoin_restrictions(block->level, block->equalities, item->relations) != NIL)
		return PRIORITY_SEMIJOIN;
	if (restrictions != NIL)
		return PRIORITY_WIDENED;
	return is_lateral ? PRIORITY_DEPENDENT : PRIORITY_UNLINKED;
}

static JoinItem *
take_next_item(JoinBlock *block)
{
	JoinItem *best = linitial(block->items);
	int best_priority = PRIORITY_WAITING;
	ListCell *cell;

	foreach (cell, list_length(block->items) > 1 ? block->items : NIL)
	{
		int priority = priority_of(block, lfirst(cell));

		CHECK_FOR_INTERRUPTS();
		if (priority > best_priority)
		{
			best = lfirst(cell);
			best_priority = priority;
		}
	}
	block->items = list_delete_ptr(block->items, best);
	return best;
}

/* Trace a nullable side.  Returns what is known of it in joined rows, which may lack it. */
static List *
trace_nullable(QueryLevel *level, Node **place, Node *condition, const List *restrictions)
{
	Bitmapset *relations = join_relations(*place);
	List *known = NIL;
	ListCell *cell;

	foreach (cell,
			 restrictions_within(join_trace(level, place, condition, restrictions), relations))
	{
		if (expr_goes_null(((Restriction *) lfirst(cell))->expr, relations))
			known = lappend(known, lfirst(cell));
	}
	return restrictions_or_null(known);
}

static void
trace_full_join(JoinBlock *block, const JoinItem *item)
{
	JoinExpr *join = (JoinExpr *) *item->place;
	List *around = restrictions_outside(block->restrictions, item->relations);
	List *left = list_concat(restrictions_fenced(split_coalesce(block, join, join->larg)), around);
	List *right = list_concat(restrictions_fenced(split_coalesce(block, join, join->rarg)), around);

	add_restrictions(block, trace_nullable(block->level, &join->larg, NULL, left));
	add_restrictions(block, trace_nullable(block->level, &join->rarg, NULL, right));
}

/* Whether a semi-join of one column says nothing new, since that column already bounds the rows. */
static bool
is_redundant(const JoinBlock *block, const Restriction *restriction)
{
	ListCell *cell;

	foreach (cell, list_length(restriction->semijoin->types) == 1 ? block->restrictions : NIL)
	{
		const Restriction *known = lfirst(cell);
		const List *columns =
			known->semijoin ? known->semijoin->types : block->level->lineage->outputs;

		if (list_length(columns) == 1 && !known->accepts_null && known->widened == 0 &&
			known->how.family == restriction->how.family &&
			known->how.collation == restriction->how.collation &&
			equal(known->expr, restriction->expr))
			return true;
	}
	return false;
}

static void
trace_item(JoinBlock *block, const JoinItem *item)
{
	ListCell *cell;

	if (item->outer_join != NULL)
	{
		add_restrictions(
			block, trace_nullable(block->level, item->place, item->outer_join->quals,
								  restrictions_outside(block->restrictions, item->relations)));
		return;
	}

	foreach (cell, semijoin_restrictions(block->level, block->equalities, item->relations))
	{
		if (!is_redundant(block, lfirst(cell)))
			block->restrictions = restriction_add(block->restrictions, lfirst(cell));
	}
	if (IsA(*item->place, JoinExpr))
		trace_full_join(block, item);
	else
		pushdown_entry(block->level, item->place, block->restrictions);
}

List *
join_trace(QueryLevel *level, Node **place, Node *condition, const List *restrictions)
{
	JoinBlock block = {.level = level, .restrictions = list_copy(restrictions)};
	ListCell *cell;

	check_stack_depth();
	add_tree(&block, place);
	add_condition(&block, condition);
	do
		spread_restrictions(&block);
	while (reduce_outer_join(&block));

	while (block.items != NIL)
		trace_item(&block, take_next_item(&block));
	foreach (cell, block.conditions)
		pushdown_condition(level, lfirst(cell), block.restrictions);
	return block.restrictions;
}
