/*
 * arguments.c
 *	  Reading the arguments of SQL-callable functions.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "api/arguments.h"
#include "util/json.h"
#include "util/strings.h"

static char *
datum_text(Datum value, Oid type)
{
	SavedContext scope = scope_enter_settings();
	Oid output;
	bool is_varlena;
	char *text;

	scope_set("datestyle", "ISO");
	scope_set("intervalstyle", "postgres");
	getTypeOutputInfo(type, &output, &is_varlena);
	text = OidOutputFunctionCall(output, value);
	scope_leave(scope);
	return text;
}

char *
argument_text(FunctionCallInfo fcinfo, int n)
{
	if (PG_ARGISNULL(n))
		return NULL;
	return datum_text(PG_GETARG_DATUM(n), get_fn_expr_argtype(fcinfo->flinfo, n));
}

JsonbValue *
argument_json(FunctionCallInfo fcinfo, int n)
{
	Oid type = get_fn_expr_argtype(fcinfo->flinfo, n);
	const char *text = argument_text(fcinfo, n);
	List *items = NIL;
	ArrayIterator iterator;
	Datum item;
	bool isnull;

	if (text == NULL)
		return NULL;
	if (type == JSONBOID || type == JSONOID)
		return json_literal(text);

	/* A bare literal has no type, but may be an array as SQL or JSON writes it. */
	if (!type_is_array(type) && text_trim(text)[0] == '[')
		return json_literal(text);
	if (!type_is_array(type) && text_trim(text)[0] != '{')
		return json_string(text);

	type = type_is_array(type) ? get_element_type(type) : TEXTOID;
	item = OidInputFunctionCall(F_ARRAY_IN, unconstify(char *, text), type, -1);
	iterator = array_create_iterator(DatumGetArrayTypeP(item), 0, NULL);
	while (array_iterate(iterator, &item, &isnull))
		items = lappend(items, isnull ? json_null() : json_string(datum_text(item, type)));
	return json_array_of(items);
}

Jsonb *
argument_object(FunctionCallInfo fcinfo, int n, const char *what)
{
	Jsonb *object = PG_ARGISNULL(n) ? NULL : PG_GETARG_JSONB_P(n);

	if (object != NULL && !JB_ROOT_IS_OBJECT(object))
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("%s must be a JSON object", what),
				 errhint("Write it as '{\"name\": \"value\"}'.")));
	return object;
}

bool
argument_flag(FunctionCallInfo fcinfo, int n)
{
	return !PG_ARGISNULL(n) && PG_GETARG_BOOL(n);
}

char *
argument_required(FunctionCallInfo fcinfo, int n, const char *what)
{
	if (PG_ARGISNULL(n))
		ereport(ERROR,
				(errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("%s cannot be null", what)));
	return text_to_cstring(PG_GETARG_TEXT_PP(n));
}

Model *
argument_model(FunctionCallInfo fcinfo, int n)
{
	return model_by_name(argument_required(fcinfo, n, "the model's name"));
}

void
argument_range(FunctionCallInfo fcinfo, int n, RunRequest *request)
{
	request_set_time(request->start, argument_text(fcinfo, n), "event_time_start");
	request_set_time(request->end, argument_text(fcinfo, n + 1), "event_time_end");
}

bool
argument_returns_errors(const char *on_error)
{
	const char *word = on_error != NULL ? text_fold(on_error) : "raise";

	if (strcmp(word, "raise") != 0 && strcmp(word, "return") != 0)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("invalid value for on_error: \"%s\"", on_error),
						errhint("It is 'raise' or 'return'.")));
	return strcmp(word, "return") == 0;
}

int
argument_threads(FunctionCallInfo fcinfo, int n)
{
	return PG_ARGISNULL(n) ? 1 : PG_GETARG_INT32(n);
}

void
argument_run_options(FunctionCallInfo fcinfo, int n, RunRequest *request)
{
	request->threads = argument_threads(fcinfo, n);
	request->vars = argument_object(fcinfo, n + 1, "vars");
	request_set_time(request->as_of, argument_text(fcinfo, n + 2), "as_of");
	request->return_errors = argument_returns_errors(argument_text(fcinfo, n + 3));
}

RunRequest *
argument_run_request(FunctionCallInfo fcinfo)
{
	RunRequest *request = palloc0(sizeof(RunRequest));

	request->full_refresh = argument_flag(fcinfo, 1);
	argument_range(fcinfo, 2, request);
	request->command = request->start[0] || request->end[0] ? COMMAND_BACKFILL : COMMAND_RUN;
	argument_run_options(fcinfo, 4, request);
	return request;
}

char *
argument_search_path(void)
{
	List *names = NIL;
	ListCell *cell;

	foreach (cell, fetch_search_path(false))
	{
		char *name = get_namespace_name(lfirst_oid(cell));

		if (name != NULL && !isAnyTempNamespace(lfirst_oid(cell)))
			names = lappend(names, pstrdup(quote_identifier(name)));
	}
	return text_join(names, ", ");
}

char *
argument_date_style(void)
{
	return DateOrder == DATEORDER_DMY ? DATES_DAY_FIRST : "ISO, MDY";
}
