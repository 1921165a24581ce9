/*
 * window_frame.c
 *	  Carrying a range past a window that is ordered by the time.
 *
 * A row needs the rows that its window functions can see, so the range grows by how far they look
 * behind and ahead.  The rows of that margin may come out wrong, and the output filter drops them.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "lineage/nodes/expr.h"
#include "lineage/nodes/time_functions.h"
#include "lineage/pushdown/pushdown.h"

/* How far some functions look to one side, in the window's order. */
typedef struct Reach
{
	bool open;
	Node *offset; /* otherwise an interval, or NULL for no further than the row's peers */
} Reach;

typedef struct Sight
{
	const WindowClause *window;
	Reach behind;
	Reach ahead;
} Sight;

/* An offset such as '1 month -30 days' may lead either way, and one that is not constant too. */
static bool
is_one_way(const Node *offset)
{
	Datum value;

	return offset == NULL ||
		   (exprType(offset) == INTERVALOID && expr_read_constant((const Expr *) offset, &value) &&
			timefunc_offset_steps(DatumGetIntervalP(value), 1, TIMESTAMPOID) != NIL);
}

/* A count of rows or groups may span any time. */
static void
add_frame(Sight *sight)
{
	int options = sight->window->frameOptions;
	bool counts = (options & FRAMEOPTION_RANGE) == 0;

	if (!counts &&
		!(is_one_way(sight->window->startOffset) && is_one_way(sight->window->endOffset)))
		sight->behind.open = sight->ahead.open = true;
	if (options & FRAMEOPTION_START_OFFSET_PRECEDING)
		sight->behind = (Reach){sight->behind.open || counts, sight->window->startOffset};

	/* A frame's start never moves back, so if it is not monotonic earlier rows can hold it out. */
	if ((options & FRAMEOPTION_START_OFFSET_FOLLOWING) && !counts)
		sight->behind.offset = sight->window->startOffset;
	if (options & FRAMEOPTION_END_OFFSET_FOLLOWING)
		sight->ahead = (Reach){sight->ahead.open || counts, sight->window->endOffset};
	sight->behind.open |= (options & FRAMEOPTION_START_UNBOUNDED_PRECEDING) != 0;
	sight->ahead.open |= (options & FRAMEOPTION_END_UNBOUNDED_FOLLOWING) != 0;
}

/* A negative offset turns lag into lead. */
static bool
keeps_direction(const WindowFunc *call)
{
	Datum offset;

	return list_length(call->args) < 2 ||
		   (expr_read_constant(lsecond(call->args), &offset) && DatumGetInt32(offset) >= 0);
}

static void
add_function(Sight *sight, const WindowFunc *call)
{
	switch (call->winfnoid)
	{
		case F_FIRST_VALUE:
		case F_LAST_VALUE:
		case F_NTH_VALUE:
			add_frame(sight);
			break;
		case F_ROW_NUMBER:
		case F_RANK_:
		case F_DENSE_RANK_:
		case F_LAG_ANYELEMENT:
		case F_LAG_ANYELEMENT_INT4:
		case F_LAG_ANYCOMPATIBLE_INT4_ANYCOMPATIBLE:
			sight->behind.open = true;
			sight->ahead.open |= !keeps_direction(call);
			break;
		case F_LEAD_ANYELEMENT:
		case F_LEAD_ANYELEMENT_INT4:
		case F_LEAD_ANYCOMPATIBLE_INT4_ANYCOMPATIBLE:
			sight->ahead.open = true;
			sight->behind.open |= !keeps_direction(call);
			break;
		default:
			if (call->winagg)
				add_frame(sight);
			else
				sight->behind.open = sight->ahead.open = true;
	}
}

static bool
add_functions(Node *node, void *arg)
{
	Sight *sight = arg;

	if (node == NULL)
		return false;
	if (IsA(node, WindowFunc) && ((WindowFunc *) node)->winref == sight->window->winref)
		add_function(sight, (WindowFunc *) node);
	return expression_tree_walker(node, add_functions, arg);
}

/* The steps to the furthest time that is seen, later or earlier by the sign; NIL for any time. */
static List *
steps_to_edge(Reach reach, int sign, Oid type)
{
	Datum offset = IntervalPGetDatum(palloc0(sizeof(Interval)));

	if (reach.open || (reach.offset != NULL && !expr_read_constant((Expr *) reach.offset, &offset)))
		return NIL;
	return timefunc_offset_steps(DatumGetIntervalP(offset), sign, type);
}

/*
 * NULL sorts at one end.  If the functions see all the way to it, every row needs the undated ones,
 * which no range can say.  At the other end it is like an infinite time, and in the same slice.
 */
static Restriction *
widen(const Restriction *restriction, const Sight *sight, const SortGroupClause *order)
{
	int strategy = get_op_opfamily_strategy(order->sortop, restriction->how.family);
	int sign = strategy == BTLessStrategyNumber ? 1 : -1;
	List *behind = steps_to_edge(sight->behind, -sign, restriction->how.type);
	List *ahead = steps_to_edge(sight->ahead, sign, restriction->how.type);

	if (strategy == InvalidStrategy || (order->nulls_first ? behind : ahead) == NIL)
		return NULL;

	/* The same goes for a frame's end. */
	if (steps_may_reorder(ahead) && behind != NIL)
		behind = list_concat(behind, steps_to_edge(sight->ahead, -sign, restriction->how.type));
	return sign > 0 ? restriction_in_band(restriction, restriction->expr, behind, ahead)
					: restriction_in_band(restriction, restriction->expr, ahead, behind);
}

List *
frame_pass(QueryLevel *level, const WindowClause *window, const List *restrictions,
		   const char **obstacle)
{
	SortGroupClause *order = window->orderClause ? linitial(window->orderClause) : NULL;
	Sight sight = {window};
	Expr *written;
	Expr *time;
	ListCell *cell;

	if (order == NULL)
		return NIL;
	written = (Expr *) get_sortgroupclause_expr(order, level->query->targetList);
	time = expr_strip(level_resolve(level, written));
	add_functions((Node *) level->query->targetList, &sight);

	/* A subtotal may have one function of a time, and NULL for another. */
	if (level->query->groupingSets == NIL)
		restrictions = restrictions_carry_forward(restrictions_close(restrictions, NIL), time);
	foreach (cell, restrictions)
	{
		const Restriction *restriction = lfirst(cell);
		Restriction *widened;

		if (!restriction->is_time || !equal(restriction->expr, time))
			continue;
		widened = widen(restriction, &sight, order);
		if (widened == NULL)
		{
			*obstacle =
				"a window function may see all the way to the rows with no time, or to both ends";
			return NIL;
		}
		if (level->within_margin == NULL)
		{
			level->within_margin = restriction_about(restriction, written);
			level->lineage->margins = lappend(level->lineage->margins, level);
		}
		return list_make1(widened);
	}
	return NIL;
}
