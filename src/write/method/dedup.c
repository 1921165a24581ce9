/*
 * dedup.c
 *	  Keeping one of a history's new rows for each key.
 */
#include "postgres.h"

#include "relation/target.h"
#include "slice/keys.h"
#include "write/diff.h"
#include "write/method/dedup.h"

void
dedup_refuse(const Recipe *recipe, const char *key)
{
	ereport(ERROR,
			(errcode(ERRCODE_UNIQUE_VIOLATION),
			 errmsg("key %s occurs more than once in the result of model \"%s\"", key,
					recipe->model->name),
			 recipe->history != NULL && recipe->history->order != NULL
				 ? errdetail("Two of its rows differ, and neither is the later one.")
				 : 0,
			 errhint("Say which row wins with dedup_order_by, remove the duplicate in the source "
					 "or the query, or add columns to unique_key.")));
}

/* The first key that repeats, for a message; or NULL. */
static char *
find_repeat(const Recipe *recipe, const Rows *rows)
{
	TupleDesc desc = keys_describe(rows->desc, recipe->history->key);
	Sorter *pile = keys_create_pile(desc);
	TupleTableSlot *key;
	char *shown = NULL;

	keys_add_from(pile, rows, recipe->history->key);
	while (shown == NULL && (key = sorter_next(pile)) != NULL)
	{
		if (sorter_repeats(pile))
			shown = keys_show(desc, key, NIL);
	}
	sorter_free(pile);
	return shown;
}

static bool
are_copies(const Recipe *recipe, TupleTableSlot *a, TupleTableSlot *b)
{
	for (int i = 0; i < a->tts_tupleDescriptor->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(a->tts_tupleDescriptor, i);

		if (bms_is_member(i + 1, recipe->unchecked))
			continue;
		if (a->tts_isnull[i] != b->tts_isnull[i] ||
			(!a->tts_isnull[i] &&
			 !image_equal(a->tts_values[i], b->tts_values[i], column, diff_image_rule(recipe))))
			return false;
	}
	return true;
}

Rows *
dedup_rows(const Recipe *recipe, const Rows *rows)
{
	const HistoryRecipe *history = recipe->history;
	const char *names = sql_column_names(rows->desc, NIL);
	const char *repeat;
	TupleTableSlot *row;
	Sorter *leaders;
	Rows *winners;

	if (history->key == NIL ||
		(recipe->model->strategy == STRATEGY_DELETE_INSERT && history->order == NULL) ||
		(repeat = find_repeat(recipe, rows)) == NULL)
		return NULL;
	if (history->order == NULL)
		dedup_refuse(recipe, repeat);

	leaders = sorter_create(rows->desc, history->key);
	sql_scan_tree(
		target_analyze(psprintf("SELECT %s FROM (SELECT *, pg_catalog.rank() OVER"
								" (PARTITION BY %s ORDER BY %s) AS \"incr rank\""
								" FROM incr_rows) r"
								" WHERE \"incr rank\" OPERATOR(pg_catalog.=) 1",
								names, sql_column_names(rows->desc, history->key), history->order),
					   rows),
		SQL_TABLES({"incr_rows", rows}), keys_add, leaders);

	winners = rows_create(rows->desc);
	while ((row = sorter_next(leaders)) != NULL)
	{
		if (!sorter_repeats(leaders))
			tuplestore_puttupleslot(winners->store, row);
		else if (!are_copies(recipe, leaders->previous, row))
			dedup_refuse(recipe, keys_show(rows->desc, row, history->key));
	}
	sorter_free(leaders);
	return winners;
}
