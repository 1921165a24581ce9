/*
 * source.c
 *	  The relations that a query reads, and what must be noted of a change in each.
 *
 * More can be proved of a slice without NULL, since it rules out the rows that an outer join or a
 * subtotal adds.  Where that makes a difference, the NULL slice is traced apart.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "analyze/expr.h"
#include "analyze/route.h"

/* For a key of more columns, only single columns and leading runs of them are tried as the slice.
 */
#define MAX_COMBINED_COLUMNS 4

static Lineage *
trace(const Query *tree, const TimeColumn *time, const List *columns, bool nullable)
{
	if (time != NULL)
		return lineage_of_time(tree, time, nullable);
	return lineage_of_keys(tree, columns,
						   nullable && columns ? bms_add_range(NULL, 0, list_length(columns) - 1)
											   : NULL);
}

static bool
has_unbounded(const Lineage *lineage)
{
	ListCell *cell;

	foreach (cell, lineage->references)
	{
		if (!reference_is_bounded(lfirst(cell)))
			return true;
	}
	return false;
}

/* Two tracings of one tree may meet its references in different orders. */
static Reference *
counterpart(const Reference *reference, const Lineage *other)
{
	ListCell *cell;

	foreach (cell, other->references)
	{
		if (((Reference *) lfirst(cell))->number == reference->number)
			return lfirst(cell);
	}
	elog(ERROR, "a reference to relation %u was not traced", reference->rte->relid);
}

static bool
bounds_more(const Lineage *lineage, const Lineage *other)
{
	ListCell *cell;

	foreach (cell, lineage->references)
	{
		if (reference_is_bounded(lfirst(cell)) &&
			!reference_is_bounded(counterpart(lfirst(cell), other)))
			return true;
	}
	return false;
}

static int
compare_routes(const ListCell *a, const ListCell *b)
{
	return ((Route *) lfirst(a))->reference->number - ((Route *) lfirst(b))->reference->number;
}

/* The routes of one slice must all come from one tracing, or look-ups could form a cycle. */
static List *
find_routes(const Query *tree, const TimeColumn *time, const List *columns)
{
	Lineage *nullable = trace(tree, time, columns, true);
	Lineage *lineage = nullable;
	List *routes = NIL;
	ListCell *cell;

	if ((time != NULL || list_length(columns) == 1) && has_unbounded(nullable))
	{
		Lineage *strict = trace(tree, time, columns, false);

		if (bounds_more(strict, nullable))
			lineage = strict;
	}
	foreach (cell, lineage->references)
	{
		Route *route = palloc0(sizeof(Route));

		route->reference = lfirst(cell);
		if (lineage != nullable)
		{
			Reference *for_null = counterpart(route->reference, nullable);

			route->marks_null_slice = !reference_is_bounded(for_null);
			route->for_null = route->marks_null_slice ? NULL : for_null;
		}
		routes = lappend(routes, route);
	}
	list_sort(routes, compare_routes);
	return routes;
}

static Source *
find_source(List **sources, Oid relid)
{
	Source *source;
	ListCell *cell;

	foreach (cell, *sources)
	{
		if (((Source *) lfirst(cell))->relid == relid)
			return lfirst(cell);
	}
	source = palloc0(sizeof(Source));
	source->relid = relid;
	*sources = lappend(*sources, source);
	return source;
}

static List *
group_routes(const List *routes)
{
	List *sources = NIL;
	ListCell *cell;

	foreach (cell, routes)
	{
		const RangeTblEntry *rte = ((Route *) lfirst(cell))->reference->rte;
		Source *source = find_source(&sources, rte->relid);

		source->inherit |= rte->inh;
		source->references = lappend(source->references, lfirst(cell));
	}
	return sources;
}

static bool
is_bounded(const Source *source)
{
	ListCell *cell;

	foreach (cell, source->references)
	{
		if (!reference_is_bounded(((Route *) lfirst(cell))->reference))
			return false;
	}
	return true;
}

static void
note_columns(Source *source, const Reference *reference)
{
	ListCell *cell;
	ListCell *column;

	foreach (cell, reference ? reference_facts(reference) : NIL)
	{
		const Fact *fact = lfirst(cell);

		source->noted_is_time &= fact->is_time && IsA(fact->expr, Var);
		foreach (column, expr_columns(fact->expr))
			source->noted =
				list_append_unique_int(source->noted, ((Var *) lfirst(column))->varattno);
	}
}

static void
complete_source(Source *source)
{
	bool bounded = is_bounded(source);
	ListCell *cell;

	source->noted_is_time = bounded;
	foreach (cell, source->references)
	{
		const Route *route = lfirst(cell);

		source->read = bms_add_members(source->read, route->reference->read);
		if (bounded)
		{
			note_columns(source, route->reference);
			note_columns(source, route->for_null);
		}
	}
	list_sort(source->noted, list_int_cmp);
	source->noted_is_time &= list_length(source->noted) == 1;
	foreach (cell, source->noted)
		source->read = bms_add_member(source->read, lfirst_int(cell));
}

static List *
find_sources(const Query *tree, const TimeColumn *time, const List *columns)
{
	List *routes = find_routes(tree, time, columns);
	List *sources = group_routes(routes);
	ListCell *cell;

	if (routes != NIL)
		usage_find(((Route *) linitial(routes))->reference->level->lineage);
	foreach (cell, sources)
		complete_source(lfirst(cell));
	describe_sources(sources);
	return sources;
}

List *
sources_for_time(const Query *tree, const TimeColumn *time)
{
	return find_sources(tree, time, NIL);
}

List *
sources_for_keys(const Query *tree, const List *columns)
{
	return find_sources(tree, NULL, columns);
}

List *
sources_for_whole(const Query *tree)
{
	return find_sources(tree, NULL, NIL);
}

/* 0 is best.  A source that cannot be bounded counts for more than one that marks the NULL slice.
 */
static int
slicing_penalty(const Query *tree, const List *columns)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "incrmodel slicing", ALLOCSET_DEFAULT_SIZES);
	MemoryContext context = MemoryContextSwitchTo(scratch);
	List *routes = find_routes(tree, NULL, columns);
	int penalty = 0;
	ListCell *cell;

	foreach (cell, group_routes(routes))
		penalty += is_bounded(lfirst(cell)) ? 0 : list_length(routes) + 1;
	foreach (cell, routes)
		penalty += ((Route *) lfirst(cell))->marks_null_slice;
	MemoryContextSwitchTo(context);
	MemoryContextDelete(scratch);
	return penalty;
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

List *
sources_choose_slice(const Query *tree, const List *key)
{
	List *best = list_copy(key);
	int least = list_length(key) > 1 ? slicing_penalty(tree, key) : 0;
	ListCell *cell;

	foreach (cell, coarser_slices(key))
	{
		int penalty = least > 0 ? slicing_penalty(tree, lfirst(cell)) : 0;

		if (penalty < least)
		{
			best = lfirst(cell);
			least = penalty;
		}
	}
	return best;
}
