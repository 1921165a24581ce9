/*
 * window_frame.c
 *	  Pushing a range past a window that is ordered by the time.
 *
 * A row needs the rows that its window functions can see, so the range grows by how far they look
 * behind and ahead.  The rows of that margin may come out wrong, and the output filter drops them.
 *
 * To support another window function, say in add_function which way it looks.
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
typedef struct FrameSide
{
	bool open;
	Node *offset; /* otherwise an interval, or NULL for no further than the row's peers */
} FrameSide;

typedef struct FrameExtent
{
	const WindowClause *window;
	FrameSide behind;
	FrameSide ahead;
} FrameExtent;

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
add_frame(FrameExtent *extent)
{
	int options = extent->window->frameOptions;
	bool counts = (options & FRAMEOPTION_RANGE) == 0;

	if (!counts &&
		!(is_one_way(extent->window->startOffset) && is_one_way(extent->window->endOffset)))
		extent->behind.open = extent->ahead.open = true;
	if (options & FRAMEOPTION_START_OFFSET_PRECEDING)
		extent->behind = (FrameSide){extent->behind.open || counts, extent->window->startOffset};

	/* A frame's start never moves back, so if it is not monotonic earlier rows can hold it out. */
	if ((options & FRAMEOPTION_START_OFFSET_FOLLOWING) && !counts)
		extent->behind.offset = extent->window->startOffset;
	if (options & FRAMEOPTION_END_OFFSET_FOLLOWING)
		extent->ahead = (FrameSide){extent->ahead.open || counts, extent->window->endOffset};
	extent->behind.open |= (options & FRAMEOPTION_START_UNBOUNDED_PRECEDING) != 0;
	extent->ahead.open |= (options & FRAMEOPTION_END_UNBOUNDED_FOLLOWING) != 0;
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
add_function(FrameExtent *extent, const WindowFunc *call)
{
	switch (call->winfnoid)
	{
		case F_FIRST_VALUE:
		case F_LAST_VALUE:
		case F_NTH_VALUE:
			add_frame(extent);
			break;
		case F_ROW_NUMBER:
		case F_RANK_:
		case F_DENSE_RANK_:
		case F_LAG_ANYELEMENT:
		case F_LAG_ANYELEMENT_INT4:
		case F_LAG_ANYCOMPATIBLE_INT4_ANYCOMPATIBLE:
			extent->behind.open = true;
			extent->ahead.open |= !keeps_direction(call);
			break;
		case F_LEAD_ANYELEMENT:
		case F_LEAD_ANYELEMENT_INT4:
		case F_LEAD_ANYCOMPATIBLE_INT4_ANYCOMPATIBLE:
			extent->ahead.open = true;
			extent->behind.open |= !keeps_direction(call);
			break;
		default:
			if (call->winagg)
				add_frame(extent);
			else
				extent->behind.open = extent->ahead.open = true;
	}
}

static bool
add_functions(Node *node, void *arg)
{
	FrameExtent *extent = arg;

	if (node == NULL)
		return false;
	if (IsA(node, WindowFunc) && ((WindowFunc *) node)->winref == extent->window->winref)
		add_function(extent, (WindowFunc *) node);
	return expression_tree_walker(node, add_functions, arg);
}

/* The steps to the furthest time that is seen, later or earlier by the sign; NIL for any time. */
static List *
steps_to_edge(FrameSide side, int sign, Oid type)
{
	Datum offset = IntervalPGetDatum(palloc0(sizeof(Interval)));

	if (side.open || (side.offset != NULL && !expr_read_constant((Expr *) side.offset, &offset)))
		return NIL;
	return timefunc_offset_steps(DatumGetIntervalP(offset), sign, type);
}

/*
 * NULL sorts at one end.  If the functions see all the way to it, every row needs the undated ones,
 * which no range can say.  At the other end it is like an infinite time, and in the same slice.
 */
static Restriction *
widen(const Restriction *restriction, const FrameExtent *extent, const SortGroupClause *order)
{
	int strategy = get_op_opfamily_strategy(order->sortop, restriction->how.family);
	int sign = strategy == BTLessStrategyNumber ? 1 : -1;
	List *behind = steps_to_edge(extent->behind, -sign, restriction->how.type);
	List *ahead = steps_to_edge(extent->ahead, sign, restriction->how.type);

	if (strategy == InvalidStrategy || (order->nulls_first ? behind : ahead) == NIL)
		return NULL;

	/* A frame's end never moves back either, so earlier rows can hold it out too. */
	if (steps_may_reorder(ahead) && behind != NIL)
		behind = list_concat(behind, steps_to_edge(extent->ahead, -sign, restriction->how.type));
	return sign > 0 ? restriction_in_band(restriction, restriction->expr, behind, ahead)
					: restriction_in_band(restriction, restriction->expr, ahead, behind);
}

List *
window_frame_pass(QueryLevel *level, const WindowClause *window, const List *restrictions,
				  const char **stop_reason)
{
	SortGroupClause *order = window->orderClause ? linitial(window->orderClause) : NULL;
	FrameExtent extent = {window};
	Expr *written;
	Expr *time;
	ListCell *cell;

	if (order == NULL)
		return NIL;
	written = (Expr *) get_sortgroupclause_expr(order, level->query->targetList);
	time = expr_strip(level_resolve(level, written));
	add_functions((Node *) level->query->targetList, &extent);

	/* A subtotal may have one function of a time, and NULL for another. */
	if (level->query->groupingSets == NIL)
		restrictions = restrictions_carry_forward(restrictions_close(restrictions, NIL), time);
	foreach (cell, restrictions)
	{
		const Restriction *restriction = lfirst(cell);
		Restriction *widened;

		if (!restriction->is_time || !equal(restriction->expr, time))
			continue;
		widened = widen(restriction, &extent, order);
		if (widened == NULL)
		{
			*stop_reason =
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
