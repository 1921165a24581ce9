/*
 * arrival.c
 *	  What a history tracks in its sources.
 *
 * With a watermark, tracking is there to find the rows that arrive below the mark.  Rows that leave
 * are not noted, nor are changes in a table that is only looked up: reading old rows again for
 * those would rewrite the history from what is left of its sources.
 */
#include "postgres.h"

#include "analyze/history_recipe.h"
#include "analyze/route.h"
#include "catalog/options.h"

static bool
is_plain(const Recipe *recipe)
{
	return !recipe->history->own_filter && option_value(recipe->model, "incremental_query") == NULL;
}

static bool
supplies_columns(const Source *source)
{
	const ListCell *cell;

	foreach (cell, source->references)
	{
		if (((Route *) lfirst(cell))->reference->anchor != NIL)
			return true;
	}
	return false;
}

static List *
bounded_sources(const Recipe *recipe, const List *columns, bool with_looked_up)
{
	List *sources = NIL;
	ListCell *cell;

	foreach (cell, sources_for_arrivals(recipe->query->tree, columns))
	{
		Source *source = lfirst(cell);

		source->arrivals_only = true;
		if (source->noted != NIL && (with_looked_up || supplies_columns(source)))
			sources = lappend(sources, source);
	}
	return sources;
}

/* A watermark such as max(updated_at) is no column of one row; the key may be. */
List *
arrival_sources(const Recipe *recipe, List **columns)
{
	const HistoryRecipe *history = recipe->history;
	List *sources;

	*columns = NIL;
	if (!is_plain(recipe))
		return NIL;
	if (history->watermark == NULL)
		return sources_for_whole(recipe->query->tree);

	*columns = list_make1_int(history->watermark->column);
	sources = bounded_sources(recipe, *columns, false);
	if (sources != NIL || history->key == NIL)
		return sources;
	*columns = sources_choose_slice(recipe->query->tree, history->key);
	return bounded_sources(recipe, *columns, true);
}

char *
arrival_why_blind(const Recipe *recipe, const List *sources)
{
	if (!is_plain(recipe))
		return NULL;
	if (recipe->history->watermark == NULL)
		return query_why_unstable(recipe->query);
	return sources == NIL ? pstrdup("its watermark cannot be traced to a table") : NULL;
}
