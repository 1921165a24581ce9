/*
 * sources.c
 *	  The relations that a query reads, and what must be captured of a change in each.
 *
 * More can be proved of a slice without NULL, since it rules out the rows that an outer join or a
 * subtotal adds.  Where that makes a difference, the NULL slice is traced apart.
 */
#include "postgres.h"

#include "lineage/nodes/expr.h"
#include "lineage/route.h"

static Lineage *
trace(const Query *tree, Slicing slicing, bool nullable)
{
	const List *columns = slicing.columns;
	Bitmapset *with_null =
		nullable && columns ? bms_add_range(NULL, 0, list_length(columns) - 1) : NULL;

	if (slicing.time != NULL)
		return lineage_of_time(tree, slicing.time, nullable);
	return lineage_trace(tree, columns, with_null, NULL, !slicing.simple_search);
}

static bool
has_unbounded(const Lineage *lineage)
{
	ListCell *cell;

	foreach (cell, lineage->references)
	{
		if (!base_rel_is_bounded(lfirst(cell)))
			return true;
	}
	return false;
}

/* Two tracings of one tree may meet its references in different orders. */
static BaseRelRef *
counterpart(const BaseRelRef *reference, const Lineage *other)
{
	ListCell *cell;

	foreach (cell, other->references)
	{
		if (((BaseRelRef *) lfirst(cell))->number == reference->number)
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
		if (base_rel_is_bounded(lfirst(cell)) &&
			!base_rel_is_bounded(counterpart(lfirst(cell), other)))
			return true;
	}
	return false;
}

static int
compare_routes(const ListCell *a, const ListCell *b)
{
	return ((ChangeRoute *) lfirst(a))->reference->number -
		   ((ChangeRoute *) lfirst(b))->reference->number;
}

static bool
has_route(const List *routes, const BaseRelRef *reference)
{
	ListCell *cell;

	foreach (cell, routes)
	{
		if (((ChangeRoute *) lfirst(cell))->reference == reference)
			return true;
	}
	return false;
}

/* A change in a row that a group lookup reads changes what it finds. */
static List *
add_group_lookups(List *routes, const BaseRelRef *reference)
{
	ListCell *cell;

	foreach (cell,
			 reference && reference->by_semijoin ? base_rel_semijoin(reference)->origins : NIL)
	{
		BaseRelRef *origin = ((Origin *) lfirst(cell))->reference;
		ChangeRoute *route;

		if (!origin->level->in_group_lookup || has_route(routes, origin))
			continue;
		route = palloc0(sizeof(ChangeRoute));
		route->reference = origin;
		routes = lappend(routes, route);
	}
	return routes;
}

/* The routes of one slice must all come from one tracing, or semi-joins could form a cycle. */
List *
routes_find(const Query *tree, Slicing slicing)
{
	Lineage *nullable = trace(tree, slicing, true);
	Lineage *lineage = nullable;
	List *routes = NIL;
	ListCell *cell;

	if ((slicing.time != NULL || list_length(slicing.columns) == 1) && has_unbounded(nullable))
	{
		Lineage *strict = trace(tree, slicing, false);

		if (bounds_more(strict, nullable))
			lineage = strict;
	}
	foreach (cell, lineage->references)
	{
		ChangeRoute *route = palloc0(sizeof(ChangeRoute));

		route->reference = lfirst(cell);
		if (lineage != nullable)
		{
			BaseRelRef *for_null = counterpart(route->reference, nullable);

			route->touches_null_slice = !base_rel_is_bounded(for_null);
			route->for_null = route->touches_null_slice ? NULL : for_null;
		}
		routes = lappend(routes, route);
	}
	list_sort(routes, compare_routes);
	for (int i = 0; i < list_length(routes); i++)
	{
		const ChangeRoute *route = list_nth(routes, i);

		routes = add_group_lookups(add_group_lookups(routes, route->reference), route->for_null);
	}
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

List *
routes_group(const List *routes)
{
	List *sources = NIL;
	ListCell *cell;

	foreach (cell, routes)
	{
		const RangeTblEntry *rte = ((ChangeRoute *) lfirst(cell))->reference->rte;
		Source *source = find_source(&sources, rte->relid);

		source->inherit |= rte->inh;
		source->references = lappend(source->references, lfirst(cell));
	}
	return sources;
}

bool
source_is_bounded(const Source *source)
{
	ListCell *cell;

	foreach (cell, source->references)
	{
		if (!base_rel_is_bounded(((ChangeRoute *) lfirst(cell))->reference))
			return false;
	}
	return true;
}

static void
capture_columns(Source *source, const BaseRelRef *reference)
{
	ListCell *cell;
	ListCell *bound;

	if (reference == NULL)
		return;
	foreach (bound, base_rel_bounds(reference))
	{
		const Restriction *restriction = linitial(lfirst(bound));

		source->captured_is_time &= restriction->is_time && IsA(restriction->expr, Var);
	}
	foreach (cell, expr_columns((Expr *) base_rel_bounding_exprs(reference)))
		source->captured =
			list_append_unique_int(source->captured, ((Var *) lfirst(cell))->varattno);
}

static void
complete_source(Source *source)
{
	bool bounded = source_is_bounded(source);
	ListCell *cell;

	source->captured_is_time = bounded;
	foreach (cell, source->references)
	{
		const ChangeRoute *route = lfirst(cell);

		source->read = bms_add_members(source->read, route->reference->read);
		if (bounded)
		{
			capture_columns(source, route->reference);
			capture_columns(source, route->for_null);
		}
	}
	list_sort(source->captured, list_int_cmp);
	source->captured_is_time &= list_length(source->captured) == 1;
	foreach (cell, source->captured)
		source->read = bms_add_member(source->read, lfirst_int(cell));
}

static List *
find_sources(const Query *tree, Slicing slicing)
{
	List *routes = routes_find(tree, slicing);
	List *sources = routes_group(routes);
	ListCell *cell;

	if (routes != NIL)
		used_columns_find(((ChangeRoute *) linitial(routes))->reference->level->lineage);
	foreach (cell, sources)
		complete_source(lfirst(cell));
	describe_sources(sources);
	return sources;
}

List *
sources_for_time(const Query *tree, const TimeColumn *time)
{
	return find_sources(tree, (Slicing){.time = time});
}

List *
sources_for_keys(const Query *tree, const List *columns)
{
	return find_sources(tree, (Slicing){.columns = columns});
}

List *
sources_for_arrivals(const Query *tree, const List *columns)
{
	return find_sources(tree, (Slicing){.columns = columns, .simple_search = true});
}

List *
sources_for_whole(const Query *tree)
{
	return find_sources(tree, (Slicing){0});
}
