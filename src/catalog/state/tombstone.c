/*
 * tombstone.c
 *	  The rows by which delete_when removed a key from a history.
 */
#include "postgres.h"

#include "utils/jsonb.h"

#include "catalog/access.h"
#include "catalog/state/tombstone.h"

static List *
list_of(const SqlResult *result)
{
	List *rows = NIL;

	for (uint64 row = 0; row < result->count; row++)
		rows = lappend(rows, DatumGetJsonbP(sql_datum(result, row, 1)));
	return rows;
}

List *
tombstone_find(int32 version_id, int64 shape, const int64 *hashes, int count)
{
	return list_of(catalog_run(
		"SELECT t.* FROM unnest($3) h, LATERAL (SELECT row_values FROM incr.tombstone"
		" WHERE version_id = $1 AND key_shape = $2 AND key_hash = h OFFSET 0) t",
		SQL_ARGS(ARG_INT(version_id), ARG_BIGINT(shape), sql_bigints_arg(hashes, count))));
}

List *
tombstone_take_of_other_shape(int32 version_id, int64 shape, int limit)
{
	return list_of(
		catalog_run("DELETE FROM incr.tombstone WHERE ctid = ANY (ARRAY("
					" (SELECT ctid FROM incr.tombstone WHERE version_id = $1 AND key_shape < $2"
					"  ORDER BY key_shape, key_hash LIMIT $3) UNION ALL"
					" (SELECT ctid FROM incr.tombstone WHERE version_id = $1 AND key_shape > $2"
					"  ORDER BY key_shape, key_hash LIMIT $3))) RETURNING row_values",
					SQL_ARGS(ARG_INT(version_id), ARG_BIGINT(shape), ARG_INT(limit))));
}

void
tombstone_store(int32 version_id, int64 shape, const int64 *hashes, const List *rows)
{
	catalog_run("INSERT INTO incr.tombstone AS t SELECT DISTINCT ON (h) $1, $2, h, r::jsonb"
				" FROM unnest($3, $4) n (h, r) ON CONFLICT (version_id, key_shape, key_hash)"
				" DO UPDATE SET row_values = excluded.row_values"
				" WHERE t.row_values <> excluded.row_values",
				SQL_ARGS(ARG_INT(version_id), ARG_BIGINT(shape),
						 sql_bigints_arg(hashes, list_length(rows)), sql_texts_arg(rows)));
}
