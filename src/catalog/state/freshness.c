/*
 * freshness.c
 *	  How old a model's rows are.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "catalog/access.h"
#include "catalog/state/freshness.h"

#define COLUMN_MODEL_ID 1
#define COLUMN_EXPIRED 4

#define HAS_NEXT_VERSION                                                                           \
	"EXISTS (SELECT FROM incr.model WHERE model_id = m.model_id AND version_state = 'next')"

Freshness
freshness_read(const Model *model)
{
	SqlResult *result = catalog_run(
		"SELECT coalesce(CASE WHEN f.version = version_id THEN f.refreshed_at END, '-infinity'),"
		"  NOT f.expired, b.version_id IS NULL OR m.changed_at > b.checked_at OR " HAS_NEXT_VERSION
		" FROM incr.model m LEFT JOIN incr.built_definition b USING (version_id)"
		" LEFT JOIN incr.freshness f USING (model_id) WHERE version_id = $1",
		SQL_ARGS(ARG_INT(model->version_id)));

	if (result->count == 0)
		return (Freshness){DT_NOBEGIN, false, true};
	return (Freshness){DatumGetTimestampTz(sql_datum(result, 0, 1)),
					   DatumGetBool(sql_datum(result, 0, 2)),
					   DatumGetBool(sql_datum(result, 0, 3))};
}

void
freshness_record(int32 model_id, TimestampTz refreshed_at)
{
	catalog_run("INSERT INTO incr.freshness AS f"
				" SELECT model_id, version_id, nullif($2, '-infinity'), false"
				" FROM incr.model WHERE model_id = $1 AND version_state = 'live'"
				" ON CONFLICT (model_id) DO UPDATE SET version = excluded.version, expired = false,"
				" refreshed_at = coalesce(excluded.refreshed_at,"
				"  CASE WHEN f.version = excluded.version THEN f.refreshed_at END)",
				SQL_ARGS(ARG_INT(model_id), ARG_TIME(refreshed_at)));
}

/*
 * While a change of strategy is pending, the rows may still be those of a history.  A model that
 * was defined before its source may have cold_storage too, and rows that are due to move there.
 */
List *
freshness_list_due(void)
{
	SqlResult *result = catalog_run(
		"SELECT version_id FROM incr.model m JOIN incr.built_definition b USING (version_id)"
		" WHERE version_state = 'live' AND m.config ? 'expires_after' AND b.strategy = m.strategy"
		" AND NOT m.config ? 'cold_storage'"
		" AND NOT EXISTS (SELECT FROM incr.cold c WHERE c.version_id = m.version_id)"
		" AND NOT " HAS_NEXT_VERSION
		" AND greatest(b.checked_at, (SELECT coalesce(finished_at, started_at) FROM incr.run_log"
		"   WHERE model_id = m.model_id ORDER BY run_id DESC LIMIT 1))"
		"  + (m.config ->> 'expires_after')::interval < clock_timestamp() ORDER BY version_id",
		NULL);
	List *ids = NIL;

	for (uint64 row = 0; row < result->count; row++)
		ids = lappend_int(ids, DatumGetInt32(sql_datum(result, row, 1)));
	return ids;
}

void
freshness_record_expiry(const Model *model)
{
	catalog_run("WITH built AS (DELETE FROM incr.built_definition WHERE version_id = $2),"
				" batches AS (DELETE FROM incr.batch_state WHERE version_id = $2),"
				" keys AS (DELETE FROM incr.stale_keys WHERE version_id = $2)"
				" INSERT INTO incr.freshness VALUES ($1, $2, NULL, true)"
				" ON CONFLICT (model_id) DO UPDATE SET refreshed_at = NULL, expired = true",
				SQL_ARGS(ARG_INT(model->model_id), ARG_INT(model->version_id)));
}

void
freshness_forget(int32 model_id)
{
	catalog_run("DELETE FROM incr.freshness WHERE model_id = $1", SQL_ARGS(ARG_INT(model_id)));
}

static List *
add_expired(List *ids, Relation table, Snapshot snapshot)
{
	SysScanDesc scan =
		systable_beginscan(table, catalog_relation("freshness_expired"), true, snapshot, 0, NULL);
	TupleDesc desc = RelationGetDescr(table);
	HeapTuple row;
	bool isnull;

	while ((row = systable_getnext(scan)) != NULL)
	{
		if (DatumGetBool(heap_getattr(row, COLUMN_EXPIRED, desc, &isnull)))
			ids = list_append_unique_int(
				ids, DatumGetInt32(heap_getattr(row, COLUMN_MODEL_ID, desc, &isnull)));
	}
	systable_endscan(scan);
	return ids;
}

/*
 * A truncated table is empty to an older snapshot too, and one that was filled again since the
 * snapshot is still empty to it.
 */
List *
freshness_list_expired(void)
{
	Relation table = direct_open("freshness", AccessShareLock);
	Snapshot snapshot = RegisterSnapshot(GetTransactionSnapshot());
	List *ids = add_expired(add_expired(NIL, table, SnapshotSelf), table, snapshot);

	UnregisterSnapshot(snapshot);
	table_close(table, NoLock);
	return ids;
}
