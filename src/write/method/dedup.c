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
dedup_refuse(const CompiledModel *compiled, const char *key)
{
	ereport(ERROR,
			(errcode(ERRCODE_UNIQUE_VIOLATION),
			 errmsg("key %s occurs more than once in the result of model \"%s\"", key,
					compiled->model->name),
			 compiled->history != NULL && compiled->history->order != NULL
				 ? errdetail("Two of its rows differ, and neither is the later one.")
				 : 0,
			 errhint("Say which row wins with dedup_order_by, remove the duplicate in the source "
					 "or the query, or add columns to unique_key.")));
}

/* The first key that repeats, for a message; or NULL. */
static char *
find_repeat(const CompiledModel *compiled, const Rows *rows)
{
	TupleDesc desc = keys_describe(rows->desc, compiled->history->key);
	Sorter *pile = keys_create_sorter(desc);
	TupleTableSlot *key;
	char *shown = NULL;

	keys_add_from(pile, rows, compiled->history->key);
	while (shown == NULL && (key = sorter_next(pile)) != NULL)
	{
		if (sorter_repeats(pile))
			shown = keys_show(desc, key, NIL);
	}
	sorter_free(pile);
	return shown;
}

static bool
are_copies(const CompiledModel *compiled, TupleTableSlot *a, TupleTableSlot *b)
{
	for (int i = 0; i < a->tts_tupleDescriptor->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(a->tts_tupleDescriptor, i);

		if (bms_is_member(i + 1, compiled->unchecked))
			continue;
		if (a->tts_isnull[i] != b->tts_isnull[i] ||
			(!a->tts_isnull[i] &&
			 !image_equal(a->tts_values[i], b->tts_values[i], column, diff_image_rule(compiled))))
			return false;
	}
	return true;
}

Rows *
dedup_rows(const CompiledModel *compiled, const Rows *rows)
{
	const HistoryInfo *history = compiled->history;
	const char *names = sql_column_names(rows->desc, NIL);
	const char *repeat;
	TupleTableSlot *row;
	Sorter *leaders;
	Rows *winners;

	if (history->key == NIL ||
		(compiled->model->strategy == STRATEGY_DELETE_INSERT && history->order == NULL) ||
		(repeat = find_repeat(compiled, rows)) == NULL)
		return NULL;
	if (history->order == NULL)
		dedup_refuse(compiled, repeat);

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
		else if (!are_copies(compiled, leaders->previous, row))
			dedup_refuse(compiled, keys_show(rows->desc, row, history->key));
	}
	sorter_free(leaders);
	return winners;
}
