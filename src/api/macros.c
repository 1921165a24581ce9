/*
 * macros.c
 *	  What the macros give when they are really called, as when a model's query is tried by hand.
 *
 * A run replaces them by constants, so there a call can only come from inside a function.
 */
#include "postgres.h"

#include "access/xact.h"
#include "fmgr.h"

#include "analyze/query.h"

PG_FUNCTION_INFO_V1(incr_is_incremental);
PG_FUNCTION_INFO_V1(incr_window_start);
PG_FUNCTION_INFO_V1(incr_window_end);
PG_FUNCTION_INFO_V1(incr_run_started_at);
PG_FUNCTION_INFO_V1(incr_watermark);
PG_FUNCTION_INFO_V1(incr_var);

static void
refuse_during_run(const char *name)
{
	if (query_macro_calls_forbidden())
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("cannot call incr.%s from inside a function during a run", name),
				 errdetail("A run replaces it by a constant only in the query and its views."),
				 errhint("Call it in the model's query, and pass its value to the function.")));
}

static Datum
fallback(FunctionCallInfo fcinfo, int position)
{
	fcinfo->isnull = PG_ARGISNULL(position);
	return PG_GETARG_DATUM(position);
}

Datum
incr_is_incremental(PG_FUNCTION_ARGS)
{
	refuse_during_run("is_incremental");
	PG_RETURN_BOOL(false);
}

Datum
incr_window_start(PG_FUNCTION_ARGS)
{
	refuse_during_run("window_start");
	PG_RETURN_TIMESTAMPTZ(DT_NOBEGIN);
}

Datum
incr_window_end(PG_FUNCTION_ARGS)
{
	refuse_during_run("window_end");
	PG_RETURN_TIMESTAMPTZ(DT_NOEND);
}

Datum
incr_run_started_at(PG_FUNCTION_ARGS)
{
	refuse_during_run("run_started_at");
	PG_RETURN_TIMESTAMPTZ(GetCurrentTransactionStartTimestamp());
}

Datum
incr_watermark(PG_FUNCTION_ARGS)
{
	refuse_during_run("watermark");
	return fallback(fcinfo, 0);
}

Datum
incr_var(PG_FUNCTION_ARGS)
{
	refuse_during_run("var");
	return fallback(fcinfo, 1);
}
