/*
 * history_state.c
 *	  What a history knows of the rows below its high-water mark.
 */
#include "postgres.h"

#include "catalog/access.h"
#include "catalog/state/history_state.h"

#define COLUMNS "complete_at, column_name, purged_to, dismissed_to, held_from, held_to, held"

HistoryState
history_state_read(int32 model_id)
{
	SqlResult *result =
		catalog_run("SELECT " COLUMNS " FROM incr.history_state WHERE model_id = $1",
					SQL_ARGS(ARG_INT(model_id)));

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
history_state_write(int32 model_id, const HistoryState *state)
{
	catalog_run(
		"INSERT INTO incr.history_state SELECT $1, $2, $3, $4, $5, $6, $7, $8"
		" WHERE NOT EXISTS (SELECT FROM incr.history_state WHERE model_id = $1"
		"  AND (" COLUMNS ") IS NOT DISTINCT FROM ($2, $3, $4, $5, $6, $7, $8))"
		" ON CONFLICT (model_id) DO UPDATE SET (" COLUMNS ") = ($2, $3, $4, $5, $6, $7, $8)",
		SQL_ARGS(ARG_INT(model_id),
				 {TIMESTAMPTZOID, TimestampTzGetDatum(state->complete_at), state->complete_at == 0},
				 ARG_TEXT(state->column), ARG_TEXT(state->purged_to), ARG_TEXT(state->dismissed_to),
				 ARG_TEXT(state->held_from), ARG_TEXT(state->held_to), ARG_TEXT(state->held)));
}

void
history_state_remove(int32 model_id)
{
	catalog_run("WITH groups AS (DELETE FROM incr.group_state WHERE model_id = $1),"
				" tombstones AS (DELETE FROM incr.tombstone WHERE model_id = $1)"
				" DELETE FROM incr.history_state WHERE model_id = $1",
				SQL_ARGS(ARG_INT(model_id)));
}
