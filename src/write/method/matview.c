/*
 * matview.c
 *	  Refreshing a model that is a materialized view.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "analyze/query.h"
#include "util/locks.h"
#include "util/sql.h"
#include "write/routine.h"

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

static RowCounts
matview_write(const CompiledModel *compiled, WriteContext *context)
{
	const Model *model = compiled->model;
	bool concurrently = context->may_create_temp && can_be_concurrent(model);
	int64 before = count_rows(model);
	int64 inserted = rows_inserted(model);
	int64 after;
	SavedContext scope;

	lock_without_queueing(model->relid, concurrently ? ExclusiveLock : AccessExclusiveLock);

	/*
	 * CONCURRENTLY creates a temporary table, which a security-restricted operation may not do.
	 * Lifting the restriction is safe.  It is the run's own, since may_create_temp is false if the
	 * caller was under one.  And REFRESH imposes it again before it runs any code of the owner, as
	 * it does when a superuser types that command.
	 */
	scope = scope_enter_settings();
	if (concurrently)
		SetUserIdAndSecContext(scope.user, scope.security_context & ~SECURITY_RESTRICTED_OPERATION);

	/* The view's query calls the macros, as it would for a reader of a plain view. */
	query_forbid_macro_calls(false);
	sql_run(psprintf("REFRESH MATERIALIZED VIEW %s%s", concurrently ? "CONCURRENTLY " : "",
					 sql_relation_name(model->relid)),
			NULL);
	query_forbid_macro_calls(true);
	scope_leave(scope);

	context->slice_rows = after = count_rows(model);
	inserted = concurrently ? Max(rows_inserted(model) - inserted, after - before) : after;
	return (RowCounts){.inserted = inserted, .deleted = before + inserted - after};
}

const WriteRoutine matview_routine = {matview_write, .runs_query = true};
