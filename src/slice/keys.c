/*
 * keys.c
 *	  Collecting keys, and splitting them into sets that one query can take.
 */
#include "postgres.h"

#include "fmgr.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"

#include "slice/keys.h"
#include "util/compat.h"
#include "util/strings.h"

#define SHOWN_VALUE_SIZE 64

static List *
all_columns(TupleDesc desc)
{
	List *columns = NIL;

	for (int i = 1; i <= desc->natts; i++)
		columns = lappend_int(columns, i);
	return columns;
}

TupleDesc
keys_describe(TupleDesc row, const List *columns)
{
	TupleDesc desc = CreateTemplateTupleDesc(list_length(columns));

	for (int i = 0; i < desc->natts; i++)
		TupleDescCopyEntry(desc, (AttrNumber) (i + 1), row, (AttrNumber) list_nth_int(columns, i));
	return desc;
}

Sorter *
keys_create_sorter(TupleDesc desc)
{
	return sorter_create(desc, all_columns(desc));
}

void
keys_add(TupleTableSlot *key, void *sorter)
{
	sorter_fill(sorter, key, NIL);
	sorter_put(sorter);
}

void
keys_add_from(Sorter *sorter, const Rows *rows, const List *columns)
{
	foreach_row (row, rows)
	{
		sorter_fill(sorter, row, columns);
		sorter_put(sorter);
	}
}

void
keys_put(Rows *keys, TupleTableSlot *row, const List *columns)
{
	Datum values[INDEX_MAX_KEYS];
	bool nulls[INDEX_MAX_KEYS];

	for (int i = 0; i < list_length(columns); i++)
		values[i] = slot_getattr(row, list_nth_int(columns, i), &nulls[i]);
	tuplestore_putvalues(keys->store, keys->desc, values, nulls);
}

Sorter *
keys_of(const Rows *rows, const List *columns)
{
	Sorter *sorter = keys_create_sorter(keys_describe(rows->desc, columns));

	keys_add_from(sorter, rows, columns);
	return sorter;
}

Rows *
keys_select(const Rows *rows, const List *columns, Sorter *sorter, bool matching)
{
	Rows *selected = rows_create(rows->desc);
	Sorter *sorted = sorter_create(rows->desc, columns);
	TupleTableSlot *key = sorter_next(sorter);
	TupleTableSlot *row;

	if (key != NULL || !matching)
		keys_add_from(sorted, rows, NIL);
	while ((row = sorter_next(sorted)) != NULL)
	{
		while (key != NULL && sorter_compare_current(sorted, sorter) > 0)
			key = sorter_next(sorter);
		if ((key != NULL && sorter_compare_current(sorted, sorter) == 0) == matching)
			rows_put(selected, row);
	}
	sorter_free(sorted);
	sorter_free(sorter);
	return selected;
}

static void
flush_set(Rows *set, KeySetCallback callback, void *arg)
{
	if (rows_count(set) > 0)
		callback(set, arg);
	tuplestore_clear(set->store);
}

int64
keys_split_into_sets(Sorter *sorter, KeySetCallback callback, void *arg)
{
	TupleDesc desc = sorter->input->tts_tupleDescriptor;
	Rows *whole = rows_create(desc);
	Rows *with_null = rows_create(desc);
	TupleTableSlot *key;
	int64 count = 0;

	while ((key = sorter_next(sorter)) != NULL)
	{
		Rows *set = memchr(key->tts_isnull, true, desc->natts) ? with_null : whole;

		if (sorter_repeats(sorter))
			continue;
		count++;
		tuplestore_puttupleslot(set->store, key);
		if (rows_count(set) == KEYS_IN_A_SET)
			flush_set(set, callback, arg);
	}
	flush_set(whole, callback, arg);
	flush_set(with_null, callback, arg);
	rows_free(whole);
	rows_free(with_null);
	return count;
}

bool
keys_ascend(const Rows *rows, const Sorter *order)
{
	TupleTableSlot *previous = MakeSingleTupleTableSlot(rows->desc, &TTSOpsVirtual);
	bool holds = true;

	foreach_row_with_reset (row, rows)
	{
		if (!holds)
			continue;
		slot_getallattrs(row);
		holds = TupIsNull(previous) || sorter_compare(order, previous, row) < 0;
		ExecCopySlot(previous, row);
	}
	ExecDropSingleTupleTableSlot(previous);
	return holds;
}

Rows *
keys_half(const Rows *keys, bool second)
{
	int64 middle = rows_count(keys) / 2;
	Rows *half = rows_create(keys->desc);
	int64 position = 0;

	foreach_row (key, keys)
	{
		if ((position++ >= middle) == second)
			tuplestore_puttupleslot(half->store, key);
	}
	return half;
}

static void
append_types(StringInfo bytes, TupleDesc desc)
{
	appendBinaryStringInfo(bytes, (const char *) &desc->natts, sizeof(desc->natts));
	for (int i = 0; i < desc->natts; i++)
		appendBinaryStringInfo(bytes, (const char *) &TupleDescAttr(desc, i)->atttypid,
							   sizeof(Oid));
}

static void
append_key(StringInfo bytes, TupleTableSlot *key)
{
	for (int i = 0; i < key->tts_tupleDescriptor->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(key->tts_tupleDescriptor, i);
		Datum value = key->tts_values[i];
		bool isnull = key->tts_isnull[i];
		char *end;

		if (!isnull && column->attlen == -1)
			value = PointerGetDatum(PG_DETOAST_DATUM_PACKED(value));
		enlargeStringInfo(
			bytes, (int) datumEstimateSpace(value, isnull, column->attbyval, column->attlen));
		end = bytes->data + bytes->len;
		datumSerialize(value, isnull, column->attbyval, column->attlen, &end);
		bytes->len = (int) (end - bytes->data);
	}
}

/* The column types, and then the values of each key as datumSerialize writes them. */
bytea *
keys_pack(const Rows *keys)
{
	StringInfoData bytes;

	initStringInfo(&bytes);
	appendStringInfoSpaces(&bytes, VARHDRSZ);
	append_types(&bytes, keys->desc);
	foreach_row (key, keys)
		append_key(&bytes, key);
	SET_VARSIZE(bytes.data, bytes.len);
	return (bytea *) bytes.data;
}

Rows *
keys_unpack(const bytea *bytes, TupleDesc desc)
{
	Rows *keys = rows_create(desc);
	Datum *values = palloc(desc->natts * sizeof(Datum));
	bool *nulls = palloc(desc->natts * sizeof(bool));
	char *next = VARDATA(unconstify(bytea *, bytes));
	const char *end = (const char *) bytes + VARSIZE(bytes);
	StringInfoData types;

	initStringInfo(&types);
	append_types(&types, desc);
	if (end - next < types.len || memcmp(next, types.data, types.len) != 0)
		ereport(ERROR, (errcode(ERRCODE_DATATYPE_MISMATCH),
						errmsg("the type of the model's key changed during the run"),
						errhint("Run the model again.")));

	for (next += types.len; next < end;)
	{
		for (int i = 0; i < desc->natts; i++)
			values[i] = datumRestore(&next, &nulls[i]);
		tuplestore_putvalues(keys->store, desc, values, nulls);
	}
	return keys;
}

char *
keys_show(TupleDesc names, TupleTableSlot *row, const List *columns)
{
	List *labels = NIL;
	List *values = NIL;
	const ListCell *cell;

	slot_getallattrs(row);
	foreach (cell, columns != NIL ? columns : all_columns(names))
	{
		int i = lfirst_int(cell) - 1;
		Form_pg_attribute column = TupleDescAttr(names, i);
		const char *value = "null";
		Oid output;
		bool is_varlena;

		getTypeOutputInfo(column->atttypid, &output, &is_varlena);
		if (!row->tts_isnull[i])
			value = OidOutputFunctionCall(output, row->tts_values[i]);
		labels = lappend(labels, pstrdup(quote_identifier(NameStr(column->attname))));
		values = lappend(values, text_clip(value, SHOWN_VALUE_SIZE));
	}
	return psprintf("(%s)=(%s)", text_join(labels, ", "), text_join(values, ", "));
}
