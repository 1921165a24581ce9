/*
 * watermark.c
 *	  How far each history has read, and what it knows of the rows below that.
 */
#include "postgres.h"

#include "catalog/access.h"
#include "catalog/state/watermark.h"

HighWaterMark *
high_water_mark_read(int32 version_id)
{
	SqlResult *result = catalog_run("SELECT adopted, has_rows, high_mark, column_name,"
									" column_type FROM incr.watermark_state"
									" WHERE version_id = $1 AND (has_rows OR NOT adopted)",
									SQL_ARGS(ARG_INT(version_id)));
	HighWaterMark *mark;

	if (result->count == 0)
		return NULL;
	mark = palloc(sizeof(HighWaterMark));
	*mark = (HighWaterMark){.adopted = DatumGetBool(sql_datum(result, 0, 1)),
							.has_rows = DatumGetBool(sql_datum(result, 0, 2)),
							.value = sql_text(result, 0, 3),
							.column = sql_text(result, 0, 4),
							.type = DatumGetObjectId(sql_datum(result, 0, 5))};
	return mark;
}

bool
high_water_mark_is_adoption(int32 version_id)
{
	SqlResult *result =
		catalog_run("SELECT FROM incr.watermark_state WHERE version_id = $1 AND adopted",
					SQL_ARGS(ARG_INT(version_id)));

	return result->count > 0;
}

void
high_water_mark_write(int32 version_id, const HighWaterMark *mark)
{
	catalog_run(
		"INSERT INTO incr.watermark_state (version_id, adopted, has_rows, column_name, column_type,"
		" high_mark) VALUES ($1, $2, $3, $4, $5, $6)"
		" ON CONFLICT (version_id) DO UPDATE SET adopted = $2, has_rows = $3,"
		" column_name = $4, column_type = $5, high_mark = $6",
		SQL_ARGS(ARG_INT(version_id), ARG_BOOL(mark->adopted), ARG_BOOL(mark->has_rows),
				 ARG_TEXT(mark->value != NULL ? mark->column : NULL),
				 (SqlArg){REGTYPEOID, ObjectIdGetDatum(mark->type), mark->value == NULL},
				 ARG_TEXT(mark->value)));
}

void
high_water_mark_remove(int32 version_id)
{
	catalog_run("DELETE FROM incr.watermark_state WHERE version_id = $1",
				SQL_ARGS(ARG_INT(version_id)));
}

#define COLUMNS "complete_at, column_name, purged_to, dismissed_to, held_from, held_to, held"

HistoryState
history_state_read(int32 version_id)
{
	SqlResult *result =
		catalog_run("SELECT " COLUMNS " FROM incr.history_state WHERE version_id = $1",
					SQL_ARGS(ARG_INT(version_id)));

	if (result->count == 0)
		return (HistoryState){0};
	return (HistoryState){.complete_at = DatumGetTimestampTz(sql_datum(result, 0, 1)),
						  .column = sql_text(result, 0, 2),
						  .purged_to = sql_text(result, 0, 3),
						  .dismissed_to = sql_text(result, 0, 4),
						  .held_from = sql_text(result, 0, 5),
						  .held_to = sql_text(result, 0, 6),
						  .held = sql_text(result, 0, 7)};
}

void
history_state_write(int32 version_id, const HistoryState *state)
{
	catalog_run(
		"INSERT INTO incr.history_state SELECT $1, $2, $3, $4, $5, $6, $7, $8"
		" WHERE NOT EXISTS (SELECT FROM incr.history_state WHERE version_id = $1"
		"  AND (" COLUMNS ") IS NOT DISTINCT FROM ($2, $3, $4, $5, $6, $7, $8))"
		" ON CONFLICT (version_id) DO UPDATE SET (" COLUMNS ") = ($2, $3, $4, $5, $6, $7, $8)",
		SQL_ARGS(ARG_INT(version_id),
				 {TIMESTAMPTZOID, TimestampTzGetDatum(state->complete_at), state->complete_at == 0},
				 ARG_TEXT(state->column), ARG_TEXT(state->purged_to), ARG_TEXT(state->dismissed_to),
				 ARG_TEXT(state->held_from), ARG_TEXT(state->held_to), ARG_TEXT(state->held)));
}

void
history_state_remove(int32 version_id)
{
	catalog_run("WITH groups AS (DELETE FROM incr.group_state WHERE version_id = $1),"
				" tombstones AS (DELETE FROM incr.tombstone WHERE version_id = $1)"
				" DELETE FROM incr.history_state WHERE version_id = $1",
				SQL_ARGS(ARG_INT(version_id)));
}
