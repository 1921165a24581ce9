/*
 * group_state.c
 *	  The source rows that each stored group of a history was made from.
 */
#include "postgres.h"

#include "utils/array.h"

#include "catalog/access.h"
#include "catalog/state/group_state.h"

/* An array of one of the int64 fields. */
static SqlArg
field_arg(const List *groups, Size offset)
{
	int64 *numbers = palloc(list_length(groups) * sizeof(int64));
	const ListCell *cell;

	foreach (cell, groups)
		memcpy(&numbers[foreach_current_index(cell)], (const char *) lfirst(cell) + offset,
			   sizeof(int64));
	return sql_bigints_arg(numbers, list_length(groups));
}

GroupRecord **
group_state_read(int32 version_id, const List *groups)
{
	GroupRecord **stored = palloc0(list_length(groups) * sizeof(GroupRecord *));
	SqlResult *result = catalog_run(
		"SELECT n, g.* FROM unnest($2) WITH ORDINALITY h (hash, n), LATERAL ("
		" SELECT group_hash, shape, row_count, digest, sample, loss FROM incr.group_state"
		" WHERE version_id = $1 AND group_hash = hash OFFSET 0) g",
		SQL_ARGS(ARG_INT(version_id), field_arg(groups, offsetof(GroupRecord, hash))));

	for (uint64 row = 0; row < result->count; row++)
	{
		GroupRecord *group = palloc(sizeof(GroupRecord));

		*group = (GroupRecord){.hash = DatumGetInt64(sql_datum(result, row, 2)),
							   .shape = DatumGetInt64(sql_datum(result, row, 3)),
							   .row_count = DatumGetInt64(sql_datum(result, row, 4)),
							   .digest = DatumGetInt64(sql_datum(result, row, 5)),
							   .sample = DatumGetByteaP(sql_datum(result, row, 6)),
							   .loss = DatumGetInt16(sql_datum(result, row, 7))};
		stored[DatumGetInt64(sql_datum(result, row, 1)) - 1] = group;
	}
	return stored;
}

void
group_state_write(int32 version_id, const List *groups)
{
	ArrayBuildState *samples = initArrayResult(BYTEAOID, CurrentMemoryContext, false);
	const ListCell *cell;

	foreach (cell, groups)
		accumArrayResult(samples, PointerGetDatum(((GroupRecord *) lfirst(cell))->sample), false,
						 BYTEAOID, CurrentMemoryContext);
	catalog_run("INSERT INTO incr.group_state SELECT $1, *, 0 FROM unnest($2, $3, $4, $5, $6)"
				" ON CONFLICT (version_id, group_hash) DO UPDATE"
				" SET (shape, row_count, digest, sample, loss)"
				" = (excluded.shape, excluded.row_count, excluded.digest, excluded.sample, 0)",
				SQL_ARGS(ARG_INT(version_id), field_arg(groups, offsetof(GroupRecord, hash)),
						 field_arg(groups, offsetof(GroupRecord, shape)),
						 field_arg(groups, offsetof(GroupRecord, row_count)),
						 field_arg(groups, offsetof(GroupRecord, digest)),
						 ARG(BYTEAARRAYOID, makeArrayResult(samples, CurrentMemoryContext))));
}

void
group_state_note_deletes(int32 version_id, const int64 *hashes, int count)
{
	catalog_run("UPDATE incr.group_state SET loss = 2"
				" WHERE version_id = $1 AND group_hash = ANY ($2) AND loss < 2",
				SQL_ARGS(ARG_INT(version_id), sql_bigints_arg(hashes, count)));
}

void
group_state_note_gap(int32 version_id)
{
	catalog_run("UPDATE incr.group_state SET loss = 1 WHERE version_id = $1 AND loss = 0",
				SQL_ARGS(ARG_INT(version_id)));
}
