/*
 * schedule.c
 *	  The stored schedules.
 */
#include "postgres.h"

#include "catalog/access.h"
#include "catalog/schedule.h"

#define SELECT_SCHEDULES                                                                           \
	"SELECT role::oid, name, selector, s.model_id, s.search_path, cron, options,"                  \
	"       s.model_id IS NOT NULL AND m.relation IS NULL, s.by_owner"                             \
	" FROM incr.schedule s"                                                                        \
	" LEFT JOIN incr.model m ON m.model_id = s.model_id AND m.version_state = 'live'"

static Schedule *
schedule_from_row(const SqlResult *result, uint64 row)
{
	Schedule *schedule = palloc(sizeof(Schedule));

	schedule->role = DatumGetObjectId(sql_datum(result, row, 1));
	schedule->name = sql_text(result, row, 2);
	schedule->selector = sql_text(result, row, 3);
	schedule->model_id = DatumGetInt32(sql_datum(result, row, 4));
	schedule->search_path = sql_text(result, row, 5);
	schedule->cron = sql_text(result, row, 6);
	schedule->options = DatumGetJsonbP(sql_datum(result, row, 7));
	schedule->model_gone = DatumGetBool(sql_datum(result, row, 8));
	schedule->by_owner = DatumGetBool(sql_datum(result, row, 9));
	return schedule;
}

bool
schedule_catalog_exists(void)
{
	return OidIsValid(catalog_relation("schedule"));
}

Schedule *
schedule_find(Oid role, const char *name)
{
	SqlResult *result = catalog_run(SELECT_SCHEDULES " WHERE role = $1 AND name = $2",
									SQL_ARGS(ARG_OID(role), ARG_TEXT(name)));

	return result->count > 0 ? schedule_from_row(result, 0) : NULL;
}

static List *
schedules_from_rows(const SqlResult *result)
{
	List *schedules = NIL;

	for (uint64 row = 0; row < result->count; row++)
		schedules = lappend(schedules, schedule_from_row(result, row));
	return schedules;
}

List *
schedule_list_for_model(int32 model_id)
{
	return schedules_from_rows(
		catalog_run(SELECT_SCHEDULES " WHERE s.model_id = $1", SQL_ARGS(ARG_INT(model_id))));
}

List *
schedule_list_for_role(Oid role)
{
	return schedules_from_rows(
		catalog_run(SELECT_SCHEDULES " WHERE role = $1 ORDER BY name", SQL_ARGS(ARG_OID(role))));
}

List *
schedule_list_left_behind(void)
{
	return schedules_from_rows(
		catalog_run(SELECT_SCHEDULES " LEFT JOIN pg_class c ON c.oid = m.relation"
									 " WHERE s.by_owner AND c.relowner <> s.role"
									 " OR NOT EXISTS (SELECT FROM pg_roles r WHERE r.oid = s.role)",
					NULL));
}

void
schedule_store(const Schedule *schedule)
{
	catalog_run(
		"INSERT INTO incr.schedule"
		" (role, name, selector, model_id, search_path, cron, options, changed_at, by_owner)"
		" VALUES ($1, $2, $3, nullif($4, 0), $5, $6, $7, now(), EXISTS ("
		"  SELECT FROM incr.model m JOIN pg_class c ON c.oid = m.relation"
		"  WHERE m.model_id = $4 AND m.version_state = 'live' AND c.relowner = $1))"
		" ON CONFLICT (role, name) DO UPDATE"
		" SET (selector, model_id, search_path, cron, options, changed_at, by_owner)"
		"   = ($3, nullif($4, 0), $5, $6, $7, now(), excluded.by_owner)",
		SQL_ARGS(ARG_OID(schedule->role), ARG_TEXT(schedule->name), ARG_TEXT(schedule->selector),
				 ARG_INT(schedule->model_id), ARG_TEXT(schedule->search_path),
				 ARG_TEXT(schedule->cron), ARG(JSONBOID, JsonbPGetDatum(schedule->options))));
}

bool
schedule_delete(Oid role, const char *name)
{
	SqlResult *result = catalog_run("DELETE FROM incr.schedule WHERE role = $1 AND name = $2",
									SQL_ARGS(ARG_OID(role), ARG_TEXT(name)));

	return result->count > 0;
}
