/*
 * private_errors.c
 *	  Keeping what a model's code reports from a caller who may run the model, but does not own it.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/guc.h"

#include "run/private_errors.h"

#define ONLY_FOR_OWNER "The error may quote the model's sources, so only its owner sees it"

typedef struct SqlCallContext
{
	PGFunction body;
	FunctionCallInfo fcinfo;
	Datum result;
} SqlCallContext;

static char *
hidden_message(const char *model, int sqlerrcode)
{
	return psprintf("model \"%s\" failed with SQLSTATE %s", model, unpack_sql_state(sqlerrcode));
}

/* Until the abort, the current user is still the one under which the error was raised. */
static void
raise_hidden(const char *model, Oid caller)
{
	ErrorData *error = CopyErrorData();

	FlushErrorState();
	if (GetUserId() != caller && error->sqlerrcode != ERRCODE_QUERY_CANCELED)
		ereport(ERROR, (errcode(error->sqlerrcode),
						errmsg_internal("%s", hidden_message(model, error->sqlerrcode)),
						errhint(ONLY_FOR_OWNER ".")));
	error->context = error->internalquery = NULL;
	ThrowErrorData(error);
}

void
private_errors_call(bool for_owner, const char *model, void (*function)(void *arg), void *arg)
{
	MemoryContext context = CurrentMemoryContext;
	int client_level = client_min_messages;
	Oid caller = GetUserId();

	if (for_owner)
	{
		function(arg);
		return;
	}

	/* A setting would not last through a worker's commits. */
	client_min_messages = ERROR;
	PG_TRY();
	{
		function(arg);
	}
	PG_CATCH();
	{
		client_min_messages = client_level;
		MemoryContextSwitchTo(context);
		raise_hidden(model, caller);
	}
	PG_END_TRY();
	client_min_messages = client_level;
}

static void
call_body(void *arg)
{
	SqlCallContext *call = arg;

	call->result = call->body(call->fcinfo);
}

Datum
private_errors_call_sql(const Model *model, PGFunction body, FunctionCallInfo fcinfo)
{
	SqlCallContext call = {body, fcinfo};

	private_errors_call(has_privs_of_role(GetUserId(), model->owner), model->name, call_body,
						&call);
	return call.result;
}

void
private_errors_hide_errors(RunResult *result, const char *model)
{
	if (result->sqlerrcode == 0)
		return;
	strlcpy(result->message, hidden_message(model, result->sqlerrcode), RESULT_MESSAGE_SIZE);
	strlcpy(result->hint, ONLY_FOR_OWNER ", in the view incr.runs.", RESULT_HINT_SIZE);
	result->headline_size = (int) strlen(result->message);
}
