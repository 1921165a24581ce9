/*
 * pending_work.c
 *	  What the extension's tables say is left for a model's next run.
 */
#include "postgres.h"

#include "catalog/access.h"
#include "catalog/state/pending_work.h"

PendingWork
pending_work_read(const Model *model)
{
	SqlResult *result = catalog_run(
		"SELECT m.changed_at > b.checked_at, n.version_id IS NOT NULL, r.status = 'skipped',"
		" r.message,"
		" EXISTS (SELECT FROM incr.invalidation WHERE version_id = $1)"
		"  OR EXISTS (SELECT FROM incr.invalidation WHERE model_id = m.model_id),"
		" (SELECT sum(key_count) FROM incr.stale_keys WHERE version_id = $1),"
		" (SELECT sum(greatest(batches, 1))::bigint FROM incr.batch_state"
		"  WHERE version_id = $1 AND status <> 'built'),"
		" (SELECT complete FROM incr.run_log"
		"  WHERE model_id = m.model_id AND command = 'run' AND status <> 'skipped'"
		"  ORDER BY run_id DESC LIMIT 1) IS NOT TRUE,"
		" (SELECT held FROM incr.history_state WHERE version_id = $1)"
		" FROM incr.model m LEFT JOIN incr.built_definition b USING (version_id)"
		" LEFT JOIN incr.model n ON n.model_id = m.model_id AND n.version_state = 'next'"
		" LEFT JOIN LATERAL (SELECT status, message FROM incr.run_log WHERE model_id = m.model_id"
		"                    ORDER BY run_id DESC LIMIT 1) r ON true"
		" WHERE m.version_id = $1",
		SQL_ARGS(ARG_INT(model->version_id)));

	if (result->count == 0)
		return (PendingWork){0};
	return (PendingWork){.redefined = DatumGetBool(sql_datum(result, 0, 1)),
						 .rebuilding = DatumGetBool(sql_datum(result, 0, 2)),
						 .skipped = DatumGetBool(sql_datum(result, 0, 3)),
						 .skip_message = sql_text(result, 0, 4),
						 .invalidated = DatumGetBool(sql_datum(result, 0, 5)),
						 .keys = DatumGetInt64(sql_datum(result, 0, 6)),
						 .batches = DatumGetInt64(sql_datum(result, 0, 7)),
						 .incomplete = DatumGetBool(sql_datum(result, 0, 8)),
						 .held = sql_text(result, 0, 9)};
}
