/*
 * increment_missed.c
 *	  The rows below a history's mark that it lacks, where no note tells of them.
 *
 * A dump has no notes, so after a restore only a comparison can find the rows that were pending.
 * But a history may differ from its query for good reasons: its source was purged, its rows were
 * corrected or deleted by hand, a table that it looks up has changed.  So a difference counts only
 * where an arrival explains it, and where writing it takes nothing away from the table.
 */
#include "postgres.h"

#include "analyze/source.h"
#include "catalog/options.h"
#include "plan/increment.h"
#include "slice/keys.h"
#include "write/diff.h"
#include "write/distribution.h"
#include "write/match.h"
#include "write/target.h"

typedef struct Search
{
	const Recipe *recipe;
	List *columns; /* those that notes would have led to */
	const Const *start;
	Rows *found;
} Search;

/* Otherwise it was not these runs that filled the table, or some rows were taken out on purpose. */
static bool
has_all_that_it_read(const Recipe *recipe, int64 table_rows)
{
	const Model *model = recipe->model;

	return !option_flag(model, "adopt") && recipe->history->delete_when == NULL &&
		   build_read(model)->outdated_at == 0 && target_count(recipe, (Slice){0}) == table_rows;
}

/* A table that is only looked up, the clock or a var may also bring an old row into the result. */
static bool
only_arrivals_add_rows(const Recipe *recipe, const List *watched)
{
	return list_length(watched) == list_length(sources_for_whole(recipe->query->tree)) &&
		   history_rows_are_stable(recipe);
}

static bool
query_gives_all_stored_rows(const Recipe *recipe)
{
	Rows *rows = recipe_compute(recipe, (Slice){0});
	Diff *diff = diff_slice(recipe, (Slice){0}, rows, DIFF_TOLERANT);
	RowCounts counts = diff_counts(diff);

	diff_free(diff);
	rows_free(rows);
	return counts.deleted + counts.updated == 0;
}

/* Whether a key's greatest stored watermark is that of the latest source row that was read. */
static bool
keeps_latest_row(const Search *search)
{
	const Model *model = search->recipe->model;
	const HistoryRecipe *history = search->recipe->history;

	return equal(search->columns, list_make1_int(history->watermark->column)) &&
		   option_value(model, "dedup_order_by") == NULL &&
		   (model->strategy == STRATEGY_SNAPSHOT ||
			list_member_int(history->updated, history->watermark->column));
}

/* The rows whose key is not stored, or only with older rows. */
static void
find_by_keys(const Search *search, const Rows *below)
{
	const Recipe *recipe = search->recipe;
	const char *name = quote_identifier(recipe->history->watermark->name);
	const char *is_as_new =
		keeps_latest_row(search)
			? psprintf("(t.%s OPERATOR(pg_catalog.<) s.%s) IS NOT TRUE", name, name)
			: "true";
	ListCell *cell;

	foreach (cell, match_groups(recipe, below))
	{
		const KeyGroup *group = lfirst(cell);
		Rows *missed =
			target_collect(psprintf("SELECT * FROM incr_rows s WHERE %s"
									" AND NOT EXISTS (SELECT FROM %s t WHERE %s AND %s)",
									group->filter, sql_relation_name(recipe->model->relid),
									group->join, is_as_new),
						   below);

		rows_scan(missed, rows_add, search->found);
		rows_free(missed);
	}
}

/* With no key, a row that differs is no new one.  A watermark that more rows have is as a note. */
static void
find_by_counts(const Search *search, const Rows *below)
{
	const Recipe *recipe = search->recipe;
	const char *name = quote_identifier(recipe->history->watermark->name);
	Rows *values = target_collect(psprintf("SELECT %s FROM incr_rows EXCEPT ALL SELECT %s FROM %s",
										   name, name, sql_relation_name(recipe->model->relid)),
								  below);
	Sorter *pile = keys_create_pile(keys_describe(recipe->query->columns, search->columns));

	rows_scan(values, keys_add, pile);
	rows_free(values);
	increment_add_keys(recipe, pile, search->columns, search->start, search->found);
}

void
increment_find_missed(const Recipe *recipe, const Const *start, int64 table_rows, Rows *rows)
{
	Search search = {recipe, .start = start, .found = rows};
	const List *watched = arrival_sources(recipe, &search.columns);
	Rows *below;

	if (distribution_wanted(recipe->model) || !only_arrivals_add_rows(recipe, watched) ||
		!has_all_that_it_read(recipe, table_rows))
		return;

	/* Its partitions are made anew from what the source still has. */
	if (recipe->model->strategy == STRATEGY_INSERT_OVERWRITE &&
		!query_gives_all_stored_rows(recipe))
		return;

	below = sql_collect_tree(
		watermark_restrict_range(recipe->history->watermark, recipe->query->tree, NULL, start),
		NULL);
	if (recipe->history->key != NIL)
		find_by_keys(&search, below);
	else
		find_by_counts(&search, below);
	rows_free(below);
}
