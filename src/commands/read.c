/*
 * read.c
 *	  Reading a model within its max_staleness.
 *
 * The live query is treated as the query of a security_invoker view.  Its names are looked up
 * as the owner, so it means what it means in a run; privileges, row policies and functions are the
 * reader's.  Unlike a view's it runs in a security-restricted operation, so it leaves the reader's
 * session as it was.
 */
#include "postgres.h"

#include "catalog/objectaddress.h"
#include "miscadmin.h"
#include "tcop/tcopprot.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"

#include "catalog/state/freshness.h"
#include "commands/read.h"
#include "plan/batch_scan.h"
#include "relation/relation.h"
#include "run/maintenance/expire.h"
#include "run/readiness.h"
#include "run/request.h"
#include "util/role.h"
#include "write/cold_rows.h"

static bool
is_fresh_enough(const Model *model)
{
	Interval limit = model->options.max_staleness.value;
	Freshness freshness;

	if (!strategy_is_stored_mirror(model->strategy))
		return !model->strategy->inlined;
	freshness = freshness_read(model);
	if (!freshness.filled || list_member_int(freshness_list_expired(), model->model_id))
		return false;
	return model->options.max_staleness.text == NULL ||
		   freshness.refreshed_at >=
			   DatumGetTimestampTz(DirectFunctionCall2(timestamptz_mi_interval,
													   TimestampTzGetDatum(GetCurrentTimestamp()),
													   IntervalPGetDatum(&limit)));
}

static void
scan_stored(const Model *model, RowCallback callback, void *arg)
{
	const char *sql = psprintf("TABLE %s", sql_relation_name(model->relid));
	List *queries =
		pg_analyze_and_rewrite_fixedparams(linitial(pg_parse_query(sql)), sql, NULL, 0, NULL);

	sql_scan_tree(linitial_node(Query, queries), NULL, callback, arg);
}

static void __attribute__((noreturn)) refuse_live(const Model *model, const char *detail)
{
	ereport(ERROR,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg("model \"%s\" is not fresh, and its query cannot stand in for it", model->name),
			 errdetail("%s", detail), errhint("Run the model.")));
}

static void
scan_windows(const CompiledModel *compiled, ZonedTime now, RowCallback callback, void *arg)
{
	TimeRange windows = batch_scan_windows(compiled, now);
	RangeSet *batches = rangeset_within(rangeset_of(RANGE_ALL), windows);

	if (windows.start == AXIS_END)
		refuse_live(compiled->model, "The query uses a window, and the model has no begin.");
	for (TimeRange batch = {AXIS_START, AXIS_START};
		 calendar_next_batch(compiled->calendar, batches, &batch);)
		sql_scan_tree(compiled_restrict(compiled, (Slice){.ranges = rangeset_of(batch)}), NULL,
					  callback, arg);
}

static void
live_query_error_context(void *name)
{
	errcontext("the query of model \"%s\", which has no fresh rows stored", (const char *) name);
}

static void
scan_live(const Model *model, RowCallback callback, void *arg)
{
	RunRequest request = {.now = GetCurrentTimestamp()};
	MacroValues macro_values = request_macro_values(&request, model);
	Slice slice = {0};
	SavedContext scope;
	CompiledModel *compiled;

	macro_values.reader = GetUserId();
	scope = model_enter(model);
	compiled = model_compile(model, &macro_values);
	if (!model_relation_fits(compiled))
		refuse_live(model, "The query has other columns than the relation.");
	expire_check_sources(compiled);
	readiness_check_inputs(compiled);
	if (compiled->first != AXIS_START)
		slice.ranges = rangeset_of((TimeRange){compiled->first, DT_NOEND});

	(void) role_switch(macro_values.reader);
	query_check_privileges(compiled->query);
	cold_rows_scan(compiled, callback, arg);
	if (compiled->query->uses_window)
		scan_windows(compiled, request_spec(&request, model).as_of, callback, arg);
	else
		sql_scan_tree(compiled_restrict(compiled, slice), NULL, callback, arg);
	scope_leave(scope);
}

void
command_read(const Model *model, RowCallback callback, void *arg)
{
	ErrorContextCallback context = {error_context_stack, live_query_error_context, model->name};
	AclResult right = pg_class_aclcheck(model->relid, GetUserId(), ACL_SELECT);

	if (right != ACLCHECK_OK)
		aclcheck_error(right, get_relkind_objtype(get_rel_relkind(model->relid)), model->name);
	if (is_fresh_enough(model))
	{
		scan_stored(model, callback, arg);
		return;
	}
	if (check_enable_rls(model->relid, InvalidOid, true) == RLS_ENABLED)
		refuse_live(model,
					"Its table has row-level security, which the query's rows would escape.");
	error_context_stack = &context;
	scan_live(model, callback, arg);
	error_context_stack = context.previous;
}
