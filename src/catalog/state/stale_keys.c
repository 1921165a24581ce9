/*
 * stale_keys.c
 *	  The keys of a keyed model that are still to be recomputed.
 */
#include "postgres.h"

#include "fmgr.h"

#include "catalog/access.h"
#include "catalog/state/stale_keys.h"
#include "slice/keys.h"

List *
stale_keys_list(int32 version_id)
{
	SqlResult *result = catalog_run("SELECT set_id, key_count, error IS NOT NULL"
									" FROM incr.stale_keys WHERE version_id = $1 ORDER BY set_id",
									SQL_ARGS(ARG_INT(version_id)));
	List *sets = NIL;

	for (uint64 row = 0; row < result->count; row++)
	{
		StoredKeySet *set = palloc(sizeof(StoredKeySet));

		set->id = DatumGetInt64(sql_datum(result, row, 1));
		set->count = DatumGetInt32(sql_datum(result, row, 2));
		set->failed = DatumGetBool(sql_datum(result, row, 3));
		sets = lappend(sets, set);
	}
	return sets;
}

int64
stale_keys_add(int32 version_id, const bytea *packed, int32 count, const char *error)
{
	SqlResult *result =
		catalog_run("INSERT INTO incr.stale_keys (version_id, key_count, keys, error)"
					" VALUES ($1, $2, $3, $4) RETURNING set_id",
					SQL_ARGS(ARG_INT(version_id), ARG_INT(count),
							 ARG(BYTEAOID, PointerGetDatum(packed)), ARG_TEXT(error)));

	return DatumGetInt64(sql_datum(result, 0, 1));
}

Rows *
stale_keys_read(int32 version_id, int64 set_id, TupleDesc desc)
{
	SqlResult *result =
		catalog_run("SELECT keys FROM incr.stale_keys WHERE version_id = $1 AND set_id = $2",
					SQL_ARGS(ARG_INT(version_id), ARG_BIGINT(set_id)));

	return result->count > 0 ? keys_unpack(DatumGetByteaP(sql_datum(result, 0, 1)), desc)
							 : rows_create(desc);
}

void
stale_keys_remove(int32 version_id, int64 set_id)
{
	catalog_run("DELETE FROM incr.stale_keys WHERE version_id = $1 AND set_id = $2",
				SQL_ARGS(ARG_INT(version_id), ARG_BIGINT(set_id)));
}

void
stale_keys_clear(int32 version_id)
{
	catalog_run("DELETE FROM incr.stale_keys WHERE version_id = $1", SQL_ARGS(ARG_INT(version_id)));
}
