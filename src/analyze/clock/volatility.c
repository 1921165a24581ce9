/*
 * volatility.c
 *	  Whether a query's result can change while the tables that it names do not.
 *
 * The server's own stable functions depend only on their arguments and on settings that a run
 * fixes, such as the time zone, except for those listed.  Of a user's functions only an immutable
 * one can pass, and only if its body agrees.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_proc.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "analyze/clock/clock_use.h"
#include "analyze/hidden_reads.h"
#include "analyze/json_casts.h"
#include "analyze/macro.h"
#include "lineage/nodes/query_tree.h"
#include "lineage/pushdown/pushdown.h"

/* Parts of the names of built-in functions that read the session, settings or the catalog. */
static const char *const state_reading_prefixes[] = {
	"current_",
	"session_",
	"system_",
	"getpgusername",
	"getdatabaseencoding",
	"inet_client_",
	"inet_server_",
	"pg_",
	"has_",
	"txid_",
	"mxid_",
	"to_reg",
	"regclass",
	"regproc",
	"regrole",
	"regtype",
	"row_security_",
	"format_type",
	"version",
	"obj_description",
	"col_description",
	"shobj_description",
	"enum_first",
	"enum_last",
	"enum_range",
	"table_to_xml",
	"schema_to_xml",
	"database_to_xml",
};

/* The words for which the input of a time reads the clock. */
static const char *const clock_words[] = {"now", "today", "tomorrow", "yesterday"};

static bool
reads_clock(Oid function)
{
	switch (function)
	{
		case F_NOW:
		case F_TRANSACTION_TIMESTAMP:
		case F_STATEMENT_TIMESTAMP:
		case F_CLOCK_TIMESTAMP:
		case F_TIMEOFDAY:
		case F_AGE_TIMESTAMP:
		case F_AGE_TIMESTAMPTZ:
		case F_AGE_XID:
		case F_TIMEZONE_TEXT_TIMETZ:
		case F_TIMETZ_TIME:
			return true;
		default:
			return macro_of_function(function) == MACRO_RUN_STARTED_AT;
	}
}

static bool
reads_state(const char *name)
{
	for (size_t i = 0; i < lengthof(state_reading_prefixes); i++)
	{
		if (strncmp(name, state_reading_prefixes[i], strlen(state_reading_prefixes[i])) == 0)
			return true;
	}
	return false;
}

char *
function_why_declared_unstable(Oid function)
{
	char volatility = func_volatile(function);
	char *name;

	if (volatility == PROVOLATILE_IMMUTABLE)
		return NULL;
	if (reads_clock(function))
		return pstrdup(READS_CLOCK);
	if (macro_of_function(function) != MACRO_NONE)
		return NULL;

	name = get_func_name(function);
	if (volatility == PROVOLATILE_VOLATILE)
		return psprintf("it calls the volatile function %s()", name);
	if (function >= FirstUnpinnedObjectId)
		return psprintf("it calls %s(), which is not immutable and may read tables", name);
	if (reads_state(name) && function != F_PG_TYPEOF)
		return psprintf("it calls %s(), which reads the state of the session or the server", name);
	return NULL;
}

static char *
why_function_unstable(Oid function)
{
	char *reason = function_why_declared_unstable(function);
	HiddenReads reads;

	if (reason != NULL || function < FirstNormalObjectId)
		return reason;
	reads = hidden_reads_of_function(function);
	return reads.tables != NULL ? reads.tables : reads.state;
}

static bool
check_function(Oid function, void *arg)
{
	char **reason = arg;
	ListCell *cell;

	*reason = why_function_unstable(function);

	/* An aggregate counts as immutable, whatever it is made of. */
	foreach (cell, tree_aggregate_parts(function))
	{
		if (*reason == NULL)
			*reason = why_function_unstable(lfirst_oid(cell));
	}
	return *reason != NULL;
}

/* The current user is the model's owner, whom the fingerprint covers. */
static char *
why_value_unstable(const SQLValueFunction *value)
{
	if (tree_is_current_user((const Node *) value))
		return NULL;
	return pstrdup(macro_reads_now((const Node *) value) ? READS_CLOCK
														 : "it reads the state of the session");
}

static bool
has_clock_word(Node *node, void *arg)
{
	const Const *constant = (Const *) node;
	const char *rest;

	if (!IsA(node, Const) || constant->constisnull || constant->constlen != -1 ||
		TypeCategory(constant->consttype) != TYPCATEGORY_STRING)
		return false;
	for (rest = TextDatumGetCString(constant->constvalue); *rest != '\0';)
	{
		size_t length = 0;

		while (isalpha((unsigned char) rest[length]))
			length++;
		for (size_t i = 0; i < lengthof(clock_words); i++)
		{
			if (length == strlen(clock_words[i]) &&
				pg_strncasecmp(rest, clock_words[i], length) == 0)
				return true;
		}
		rest += Max(length, 1);
	}
	return false;
}

/* Such as 'now'::text::date, which is how old servers print current_date. */
static bool
parses_clock(const CoerceViaIO *cast)
{
	TYPCATEGORY category = TypeCategory(cast->resulttype);

	return (category == TYPCATEGORY_DATETIME || category == TYPCATEGORY_RANGE) &&
		   tree_visit(cast->arg, has_clock_word, NULL);
}

/* The arguments that a call leaves out, which only the planner adds; NULLs stand for the others. */
static List *
default_arguments(const FuncExpr *call)
{
	FuncExpr *bare;
	HeapTuple function;
	List *arguments;
	ListCell *cell;

	if (list_length(call->args) >= get_func_nargs(call->funcid))
		return NIL;
	bare = copyObjectImpl(call);
	foreach (cell, bare->args)
	{
		Node **given = IsA(lfirst(cell), NamedArgExpr)
						   ? (Node **) &((NamedArgExpr *) lfirst(cell))->arg
						   : (Node **) &lfirst(cell);

		*given =
			(Node *) makeNullConst(exprType(*given), exprTypmod(*given), exprCollation(*given));
	}
	function = SearchSysCache1(PROCOID, ObjectIdGetDatum(call->funcid));
	if (!HeapTupleIsValid(function))
		elog(ERROR, "cache lookup failed for function %u", call->funcid);
	arguments = expand_function_arguments(bare->args, false, call->funcresulttype, function);
	ReleaseSysCache(function);
	return arguments;
}

static bool
find_instability(Node *node, void *arg)
{
	char **reason = arg;

	if (IsA(node, SQLValueFunction))
		*reason = why_value_unstable((SQLValueFunction *) node);
	else if (IsA(node, TableSampleClause))
		*reason = pstrdup("it samples a table");
	else if (IsA(node, CoerceViaIO) && parses_clock((CoerceViaIO *) node))
		*reason = pstrdup(READS_CLOCK);
	else if (!check_functions_in_node(node, check_function, arg) && IsA(node, FuncExpr))
		tree_visit(default_arguments((FuncExpr *) node), find_instability, arg);
	return *reason != NULL;
}

static bool
is_time_or_random_function(Oid function, void *arg)
{
	return reads_clock(function) ||
		   (function < FirstUnpinnedObjectId && get_func_nargs(function) == 0 &&
			func_volatile(function) == PROVOLATILE_VOLATILE);
}

bool
node_is_time_or_random(Node *node)
{
	return macro_reads_now(node) || check_functions_in_node(node, is_time_or_random_function, NULL);
}

char *
tree_why_unstable(const Query *tree)
{
	char *reason = NULL;
	ListCell *cell;

	tree_visit(tree, find_instability, &reason);
	foreach (cell, json_casts_of_tree(tree))
	{
		if (reason == NULL)
			reason = why_function_unstable(lfirst_oid(cell));
	}
	return reason;
}

char *
query_why_unstable(const ModelQuery *query)
{
	return tree_why_unstable(used_columns_prune(query->definition));
}
