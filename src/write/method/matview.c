/*
 * matview.c
 *	  Refreshing a model that is a materialized view.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "analyze/query.h"
#include "util/locks.h"
#include "util/sql.h"
#include "write/method/matview.h"

static SqlResult *
ask(const char *sql, const Model *model)
{
	SavedContext scope = scope_enter(model->owner);
	SqlResult *result = sql_run(sql, SQL_ARGS(ARG_OID(model->relid)));

	scope_leave(scope);
	return result;
}

static bool
can_be_concurrent(const Model *model)
{
	return ask("SELECT FROM pg_class c JOIN pg_index ON indrelid = c.oid"
			   " WHERE c.oid = $1 AND relispopulated AND indisunique AND indimmediate AND "
			   "indisvalid"
			   " AND indpred IS NULL AND indexprs IS NULL"
			   " AND has_database_privilege(current_database(), 'TEMPORARY')",
			   model)
			   ->count > 0;
}

static int64
count_rows(const Model *model)
{
	bool populated =
		ask("SELECT FROM pg_class WHERE oid = $1 AND relispopulated", model)->count > 0;

	return populated ? DatumGetInt64(sql_datum(
						   ask(psprintf("SELECT count(*) FROM %s", sql_relation_name(model->relid)),
							   model),
						   0, 1))
					 : 0;
}

static int64
rows_inserted(const Model *model)
{
	return DatumGetInt64(
		sql_datum(ask("SELECT pg_stat_get_xact_tuples_inserted($1)", model), 0, 1));
}

int64
refresh_materialized_view(const Model *model, bool may_create_temp, RowCounts *counts)
{
	bool concurrently = may_create_temp && can_be_concurrent(model);
	int64 before = count_rows(model);
	int64 inserted = rows_inserted(model);
	int64 after;
	SavedContext scope;

	lock_without_queueing(model->relid, concurrently ? ExclusiveLock : AccessExclusiveLock);

	/* REFRESH restricts itself around the query, which calls the macros as a view's reader does. */
	scope = scope_enter_settings();
	if (concurrently)
		SetUserIdAndSecContext(scope.user, scope.security_context & ~SECURITY_RESTRICTED_OPERATION);
	query_forbid_macro_calls(false);
	sql_run(psprintf("REFRESH MATERIALIZED VIEW %s%s", concurrently ? "CONCURRENTLY " : "",
					 sql_relation_name(model->relid)),
			NULL);
	query_forbid_macro_calls(true);
	scope_leave(scope);

	after = count_rows(model);
	counts->inserted = concurrently ? Max(rows_inserted(model) - inserted, after - before) : after;
	counts->deleted = before + counts->inserted - after;
	return after;
}
