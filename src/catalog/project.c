/*
 * project.c
 *	  Saved selectors, deploys, and queries over all models.
 */
#include "postgres.h"

#include "catalog/access.h"
#include "catalog/project.h"
#include "util/guc.h"

#define STATES "incr.status s JOIN incr.visible_model m USING (model)"
#define SELECTOR_KEY(role, name)                                                                   \
	ARG_OID(role), ARG_TEXT(name), ARG_TEXT(settings_sandbox() != NULL ? settings_sandbox() : "")

SavedSelector *
saved_selector_find(Oid role, const char *name)
{
	SqlResult *result =
		catalog_run("SELECT selector, exclude, search_path FROM incr.selector"
					" WHERE role = $1 AND name = $2 AND sandbox IN ($3, '') ORDER BY sandbox DESC",
					SQL_ARGS(SELECTOR_KEY(role, name)));
	SavedSelector *saved;

	if (result->count == 0)
		return NULL;
	saved = palloc(sizeof(SavedSelector));
	*saved =
		(SavedSelector){sql_text(result, 0, 1), sql_text(result, 0, 2), sql_text(result, 0, 3)};
	return saved;
}

void
saved_selector_store(Oid role, const char *name, const SavedSelector *saved)
{
	catalog_run("INSERT INTO incr.selector (role, name, sandbox, selector, exclude, search_path)"
				" VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (role, name, sandbox)"
				" DO UPDATE SET selector = $4, exclude = $5, search_path = $6",
				SQL_ARGS(SELECTOR_KEY(role, name), ARG_TEXT(saved->selector),
						 ARG_TEXT(saved->exclude), ARG_TEXT(saved->search_path)));
}

bool
saved_selector_remove(Oid role, const char *name)
{
	SqlResult *result =
		catalog_run("DELETE FROM incr.selector WHERE role = $1 AND name = $2 AND sandbox = $3",
					SQL_ARGS(SELECTOR_KEY(role, name)));

	return result->count > 0;
}

void
deploy_await(int32 model_id)
{
	catalog_run("INSERT INTO incr.awaited VALUES ($1) ON CONFLICT DO NOTHING",
				SQL_ARGS(ARG_INT(model_id)));
}

void
deploy_arrive(int32 model_id)
{
	catalog_run("DELETE FROM incr.awaited WHERE model_id = $1", SQL_ARGS(ARG_INT(model_id)));
}

static Bitmapset *
model_ids_of(const SqlResult *result)
{
	Bitmapset *model_ids = NULL;

	for (uint64 row = 0; row < result->count; row++)
		model_ids = bms_add_member(model_ids, DatumGetInt32(sql_datum(result, row, 1)));
	return model_ids;
}

Bitmapset *
deploy_awaited_models(void)
{
	return model_ids_of(catalog_run("SELECT model_id FROM incr.awaited", NULL));
}

Bitmapset *
project_stale_models(void)
{
	return model_ids_of(catalog_run(
		"SELECT model_id FROM incr.own_status WHERE state IN ('new', 'stale', 'failed')", NULL));
}

Bitmapset *
project_models_by_result(RunStatus status)
{
	return model_ids_of(
		catalog_run("SELECT m.model_id FROM incr.model m,"
					" LATERAL (SELECT run_id, status FROM incr.run_log WHERE model_id = m.model_id"
					"          ORDER BY run_id DESC LIMIT 1) r"
					" WHERE $1 = CASE WHEN r.status = 'running'"
					"  AND incr.was_interrupted(r.run_id) THEN 'error' ELSE r.status END",
					SQL_ARGS(ARG_TEXT(run_status_name(status)))));
}

static List *
remarks_of(const SqlResult *result)
{
	List *remarks = NIL;

	for (uint64 row = 0; row < result->count; row++)
	{
		Remark *remark = palloc(sizeof(Remark));

		*remark = (Remark){DatumGetInt32(sql_datum(result, row, 1)), sql_text(result, row, 2)};
		remarks = lappend(remarks, remark);
	}
	return remarks;
}

List *
project_states(void)
{
	return remarks_of(catalog_run("SELECT m.model_id, s.state FROM " STATES, NULL));
}

List *
project_gaps(void)
{
	return remarks_of(catalog_run(
		"SELECT m.model_id, g.gap FROM incr.model m JOIN incr.built_definition b"
		" USING (version_id),"
		" LATERAL (SELECT CASE WHEN b.wall_clock THEN 'UTC' ELSE b.config ->> 'timezone' END"
		" AS zone) z,"
		" LATERAL ("
		"  SELECT CASE WHEN m.strategy <> 'microbatch' THEN 'all rows'"
		"   WHEN max(range_end) = 'infinity' AND count(*) = 1 THEN 'the rows without a time'"
		"   ELSE format('%s %s from %s to %s', count(*),"
		"    CASE count(*) WHEN 1 THEN 'batch' ELSE 'batches' END,"
		"    to_char(min(range_start) AT TIME ZONE z.zone, 'YYYY-MM-DD HH24:MI'),"
		"    coalesce(to_char(max(range_end) AT TIME ZONE z.zone, 'YYYY-MM-DD HH24:MI'),"
		"     'the end')) END AS gap"
		"  FROM incr.batch_state WHERE version_id = m.version_id AND status = 'failed'"
		"  HAVING count(*) > 0"
		"  UNION ALL"
		"  SELECT sum(key_count) || CASE sum(key_count) WHEN 1 THEN ' key' ELSE ' keys' END"
		"  FROM incr.stale_keys WHERE version_id = m.version_id AND error IS NOT NULL"
		"  HAVING count(*) > 0) g"
		" WHERE m.version_state = 'live' ORDER BY m.model_id",
		NULL));
}

bool
project_is_built(int32 version_id)
{
	SqlResult *result = catalog_run(
		"SELECT FROM incr.batch_state WHERE version_id = $1"
		" AND (status = 'built' OR row_count > 0 OR status <> 'failed' AND run_id <> 0) LIMIT 1",
		SQL_ARGS(ARG_INT(version_id)));

	return result->count > 0;
}

void
project_forget_model(int32 model_id)
{
	deploy_arrive(model_id);
	catalog_run("DELETE FROM incr.sandbox_model WHERE model_id = $1", SQL_ARGS(ARG_INT(model_id)));
}
