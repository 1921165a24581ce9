/*
 * stale_keys.c
 *	  The keys of a keyed model that are still to be recomputed.
 *
 * A set is its column types, and then the values of each key as datumSerialize writes them.
 */
#include "postgres.h"

#include "fmgr.h"
#include "utils/datum.h"

#include "catalog/access.h"
#include "catalog/stale_keys.h"
#include "util/compat.h"

List *
stale_keys_list(int32 model_id)
{
	SqlResult *result = catalog_run("SELECT set_id, key_count, error IS NOT NULL"
									" FROM incr.stale_keys WHERE model_id = $1 ORDER BY set_id",
									SQL_ARGS(ARG_INT(model_id)));
	List *sets = NIL;

	for (uint64 row = 0; row < result->count; row++)
	{
		StaleSet *set = palloc(sizeof(StaleSet));

		set->id = DatumGetInt64(sql_datum(result, row, 1));
		set->count = DatumGetInt32(sql_datum(result, row, 2));
		set->failed = DatumGetBool(sql_datum(result, row, 3));
		sets = lappend(sets, set);
	}
	return sets;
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
append_key(TupleTableSlot *key, void *arg)
{
	StringInfo bytes = arg;

	slot_getallattrs(key);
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

int64
stale_keys_add(int32 model_id, const Rows *keys, const char *error)
{
	StringInfoData bytes;
	SqlResult *result;

	initStringInfo(&bytes);
	appendStringInfoSpaces(&bytes, VARHDRSZ);
	append_types(&bytes, keys->desc);
	rows_scan(keys, append_key, &bytes);
	SET_VARSIZE(bytes.data, bytes.len);

	result = catalog_run("INSERT INTO incr.stale_keys (model_id, key_count, keys, error)"
						 " VALUES ($1, $2, $3, $4) RETURNING set_id",
						 SQL_ARGS(ARG_INT(model_id), ARG_INT((int32) rows_count(keys)),
								  ARG(BYTEAOID, PointerGetDatum(bytes.data)), ARG_TEXT(error)));
	pfree(bytes.data);
	return DatumGetInt64(sql_datum(result, 0, 1));
}

Rows *
stale_keys_read(int32 model_id, int64 set_id, TupleDesc desc)
{
	SqlResult *result = catalog_run(
		"SELECT key_count, keys FROM incr.stale_keys WHERE model_id = $1 AND set_id = $2",
		SQL_ARGS(ARG_INT(model_id), ARG_BIGINT(set_id)));
	Rows *keys = rows_create(desc);
	Datum *values = palloc(desc->natts * sizeof(Datum));
	bool *nulls = palloc(desc->natts * sizeof(bool));
	StringInfoData types;
	bytea *bytes;
	char *next;

	if (result->count == 0)
		return keys;
	bytes = DatumGetByteaP(sql_datum(result, 0, 2));
	initStringInfo(&types);
	append_types(&types, desc);
	if ((int) (VARSIZE(bytes) - VARHDRSZ) < types.len ||
		memcmp(VARDATA(bytes), types.data, types.len) != 0)
		ereport(ERROR, (errcode(ERRCODE_DATATYPE_MISMATCH),
						errmsg("the type of the model's key changed during the run"),
						errhint("Run the model again.")));

	next = VARDATA(bytes) + types.len;
	for (int32 left = DatumGetInt32(sql_datum(result, 0, 1)); left > 0; left--)
	{
		for (int i = 0; i < desc->natts; i++)
			values[i] = datumRestore(&next, &nulls[i]);
		tuplestore_putvalues(keys->store, desc, values, nulls);
	}
	return keys;
}

void
stale_keys_remove(int32 model_id, int64 set_id)
{
	catalog_run("DELETE FROM incr.stale_keys WHERE model_id = $1 AND set_id = $2",
				SQL_ARGS(ARG_INT(model_id), ARG_BIGINT(set_id)));
}

void
stale_keys_clear(int32 model_id)
{
	catalog_run("DELETE FROM incr.stale_keys WHERE model_id = $1", SQL_ARGS(ARG_INT(model_id)));
}
