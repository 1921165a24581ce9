/*
 * hooks.c
 *	  The options pre_hook and post_hook, and which models still have to run the second.
 */
#include "postgres.h"

#include "catalog/access.h"
#include "catalog/options/hooks.h"
#include "catalog/options/options.h"
#include "util/json.h"

static JsonbValue *
read_hook(const Option *option, JsonbValue *value, const char *zone)
{
	static const Field fields[] = {{"sql", read_sql, true}, {"min_rows", read_row_number}, {NULL}};

	return read_fields(option, value, fields, zone);
}

JsonbValue *
read_hooks(const Option *option, JsonbValue *value, const char *zone)
{
	return read_each(option, value, zone, read_hook);
}

List *
hooks_of(const Model *model, const char *option)
{
	List *hooks = NIL;
	ListCell *cell;

	foreach (cell, json_items(options_lookup(model, option)))
	{
		Hook *hook = palloc(sizeof(Hook));

		hook->sql = json_scalar(json_get(lfirst(cell), "sql"));
		hook->min_rows = value_row_number(json_get(lfirst(cell), "min_rows"), 0);
		hooks = lappend(hooks, hook);
	}
	return hooks;
}

void
hook_owe(int32 model_id, int64 run_id)
{
	catalog_run("INSERT INTO incr.owed_hook VALUES ($1, $2) ON CONFLICT DO NOTHING",
				SQL_ARGS(ARG_INT(model_id), ARG_BIGINT(run_id)));
}

bool
hook_take_debt(int32 model_id, int64 run_id, int64 *rows)
{
	SqlResult *result =
		catalog_run("DELETE FROM incr.owed_hook WHERE model_id = $1"
					" RETURNING (SELECT sum(inserted + updated + deleted)::bigint FROM incr.run_log"
					"  WHERE model_id = $1 AND run_id >= since_run AND run_id < $2)",
					SQL_ARGS(ARG_INT(model_id), ARG_BIGINT(run_id)));

	*rows = result->count > 0 ? DatumGetInt64(sql_datum(result, 0, 1)) : 0;
	return result->count > 0;
}
