/*
 * built_definition.c
 *	  The definition that a model's stored rows were computed from.
 */
#include "postgres.h"

#include "utils/guc.h"

#include "catalog/access.h"
#include "catalog/options/options.h"
#include "catalog/state/built_definition.h"

int
built_definition_this_server(void)
{
	return pg_strtoint32(GetConfigOption("server_version_num", false, false));
}

BuiltDefinition *
built_definition_read(const Model *model)
{
	SqlResult *result =
		catalog_run("SELECT strategy, query, search_path, date_style, config, hashes, server,"
					" wall_clock, outdated_at FROM incr.built_definition WHERE version_id = $1",
					SQL_ARGS(ARG_INT(model->version_id)));
	BuiltDefinition *built;

	if (result->count == 0)
		return NULL;
	built = palloc(sizeof(BuiltDefinition));
	built->model = *model;
	built->model.strategy = strategy_by_name(sql_text(result, 0, 1));
	built->model.query = sql_text(result, 0, 2);
	built->model.search_path = sql_text(result, 0, 3);
	built->model.date_style = sql_text(result, 0, 4);
	model_set_config(&built->model, DatumGetJsonbPCopy(sql_datum(result, 0, 5)));
	built->hashes = DatumGetJsonbPCopy(sql_datum(result, 0, 6));
	built->server = DatumGetInt32(sql_datum(result, 0, 7));
	built->wall_clock = DatumGetBool(sql_datum(result, 0, 8));
	built->outdated_at = DatumGetTimestampTz(sql_datum(result, 0, 9));
	return built;
}

/*
 * Every run writes the row, changed or not.  A run under an old snapshot then gets a serialization
 * failure, where it would have missed the rows of another run and stored them twice.
 */
void
built_definition_write(const BuiltDefinition *built, const List *untracked)
{
	const Model *model = &built->model;

	catalog_run("INSERT INTO incr.built_definition"
				" VALUES ($1, clock_timestamp(), $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)"
				" ON CONFLICT (version_id) DO UPDATE SET (checked_at, strategy, query, search_path,"
				" date_style, config, hashes, server, wall_clock, untracked, outdated_at)"
				" = (excluded.checked_at, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)",
				SQL_ARGS(ARG_INT(model->version_id), ARG_TEXT(model->strategy->name),
						 ARG_TEXT(model->query), ARG_TEXT(model->search_path),
						 ARG_TEXT(model->date_style), ARG(JSONBOID, JsonbPGetDatum(model->config)),
						 ARG(JSONBOID, JsonbPGetDatum(built->hashes)), ARG_INT(built->server),
						 ARG_BOOL(built->wall_clock), sql_texts_arg(untracked),
						 {TIMESTAMPTZOID, TimestampTzGetDatum(built->outdated_at),
						  built->outdated_at == 0}));
}

void
built_definition_touch(const Model *model)
{
	catalog_run(
		"UPDATE incr.built_definition SET checked_at = clock_timestamp() WHERE version_id = $1",
		SQL_ARGS(ARG_INT(model->version_id)));
}
