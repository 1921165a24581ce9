/*
 * hidden_reads.c
 *	  What functions read besides their arguments, whatever they are declared as.
 *
 * IMMUTABLE is often declared only to get past the check of an index, so bodies are followed.  A
 * body that is a string does not say which of several functions of one name it means, and all of
 * them count.  Only a function in C, which has no body, is trusted to be as it is declared.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/transam.h"
#include "catalog/namespace.h"
#include "catalog/pg_cast.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "analyze/caller.h"
#include "analyze/clock/clock_use.h"
#include "analyze/function_body.h"
#include "analyze/hidden_reads.h"
#include "analyze/json_casts.h"
#include "analyze/macro.h"
#include "lineage/nodes/column_types.h"
#include "lineage/nodes/query_tree.h"
#include "lineage/pushdown/pushdown.h"

typedef struct ReadsContext
{
	HiddenReads reads;
	const char *called; /* the function that the query itself calls */
	Oid defaults_known; /* a function whose default arguments the caller has looked at */
	List *path;			/* OIDs of the schemas in which a body finds a bare name */
	List *functions;	/* OIDs of those already followed */
	List *types;		/* of the users' types that they take or give */
} ReadsContext;

/* The start of a language's name, and what a body in it must have to reach the database. */
static const char *const database_access[][2] = {
	{"plpython", "plpy"}, {"plperl", "spi_"}, {"pltcl", "spi_"}, {"plv8", "plv8"}};

static const char *const clock_keywords[] = {"current_date", "current_time", "current_timestamp",
											 "localtime", "localtimestamp"};

static bool follow_function(Oid function, void *arg);

static void
set_reason(const ReadsContext *context, char **reason, const char *what)
{
	if (*reason == NULL)
		*reason = psprintf("it calls %s(), which %s", context->called, what);
}

static void
found_session_user(ReadsContext *context)
{
	set_reason(context, &context->reads.state, "reads the state of the session");
	context->reads.session_user = pstrdup(context->called);
}

/* NULL if the column is. */
static char *
column_text(HeapTuple function, AttrNumber column)
{
	bool isnull;
	Datum value = SysCacheGetAttr(PROCOID, function, column, &isnull);

	return isnull ? NULL : TextDatumGetCString(value);
}

static void
check_value_function(ReadsContext *context, const Node *node)
{
	if (((const SQLValueFunction *) node)->op == SVFOP_SESSION_USER)
		found_session_user(context);
	set_reason(context, &context->reads.state,
			   macro_reads_now(node) ? "reads the clock" : "reads the state of the session");
}

static bool
follow_node(Node *node, void *arg)
{
	ReadsContext *context = arg;

	if (IsA(node, RangeTblEntry) && ((RangeTblEntry *) node)->rtekind == RTE_RELATION)
		set_reason(
			context, &context->reads.tables,
			psprintf("reads %s", quote_identifier(get_rel_name(((RangeTblEntry *) node)->relid))));
	if (IsA(node, SQLValueFunction))
		check_value_function(context, node);
	return check_functions_in_node(node, follow_function, context);
}

static void
follow_stored_tree(ReadsContext *context, const char *text)
{
	Node *tree = text != NULL ? stringToNode(text) : NULL;

	context->reads.settings = list_concat(context->reads.settings, caller_settings_read(tree));
	tree_visit(tree, follow_node, context);
}

static bool
has_body(Form_pg_proc function)
{
	return function->prokind == PROKIND_AGGREGATE ||
		   (function->prolang != ClanguageId && function->prolang != INTERNALlanguageId);
}

static bool
takes_arguments(Form_pg_proc function, int count)
{
	if (count < 0)
		return function->pronargs > 0 && type_is_rowtype(function->proargtypes.values[0]);
	return count >= function->pronargs - function->pronargdefaults &&
		   (count <= function->pronargs || OidIsValid(function->provariadic) ||
			function->prokind == PROKIND_PROCEDURE);
}

/* Of built-in overloads, such as those of timezone(), one that is harmless stands for all. */
static void
follow_call(ReadsContext *context, const BodyCall *call)
{
	CatCList *candidates = SearchSysCacheList1(PROCNAMEARGSNSP, CStringGetDatum(call->name));
	const List *schemas = call->schema != NULL
							  ? list_make1_oid(get_namespace_oid(call->schema, true))
							  : context->path;
	Oid builtin = InvalidOid;

	for (int i = 0; i < candidates->n_members; i++)
	{
		Form_pg_proc function = (Form_pg_proc) GETSTRUCT(&candidates->members[i]->tuple);

		if (!list_member_oid(schemas, function->pronamespace) ||
			!takes_arguments(function, call->argument_count))
			continue;
		if (function->oid >= FirstNormalObjectId)
			follow_function(function->oid, context);
		else if (!OidIsValid(builtin) || function_why_declared_unstable(function->oid) == NULL)
			builtin = function->oid;
	}
	ReleaseCatCacheList(candidates);
	if (OidIsValid(builtin))
		follow_function(builtin, context);
}

/*
 * Skip functions in C, or a body that divides numbers would be charged with pg_trgm's stable "%".
 */
static void
follow_if_has_body(ReadsContext *context, Oid function)
{
	HeapTuple row = function >= FirstNormalObjectId
						? SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(function))
						: NULL;

	if (row != NULL && has_body((Form_pg_proc) GETSTRUCT(row)))
		follow_function(function, context);
}

static bool
may_have_type(const ReadsContext *context, Oid type, const List *words)
{
	HeapTuple row = SearchSysCacheCopy1(TYPEOID, ObjectIdGetDatum(type));

	return type >= FirstNormalObjectId && row != NULL &&
		   (list_member_oid(context->types, type) ||
			list_member(words, makeString(NameStr(((Form_pg_type) GETSTRUCT(row))->typname))));
}

/* A cast need not be written, so each one of a user's counts whose type the body may meet. */
static void
follow_casts(ReadsContext *context, const List *words)
{
	Relation catalog = table_open(CastRelationId, AccessShareLock);
	List *functions = NIL;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple row;
	ListCell *cell;

	ScanKeyInit(&key, Anum_pg_cast_oid, BTGreaterEqualStrategyNumber, F_OIDGE,
				ObjectIdGetDatum(FirstNormalObjectId));
	scan = systable_beginscan(catalog, CastOidIndexId, true, NULL, 1, &key);
	while ((row = systable_getnext(scan)) != NULL)
	{
		Form_pg_cast cast = (Form_pg_cast) GETSTRUCT(row);

		if (Max(cast->castsource, cast->casttarget) < FirstNormalObjectId ||
			may_have_type(context, cast->castsource, words) ||
			may_have_type(context, cast->casttarget, words))
			functions = lappend_oid(functions, cast->castfunc);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	foreach (cell, functions)
		follow_if_has_body(context, lfirst_oid(cell));
}

static bool
has_word(const FunctionBody *body, const char *word)
{
	return list_member(body->words, makeString(unconstify(char *, word)));
}

static void
follow_text(ReadsContext *context, const char *text)
{
	const FunctionBody *body = function_body_scan(text);
	bool reads_clock = body != NULL && body->reads_clock;
	ListCell *cell;

	if (body == NULL || body->is_dynamic)
		set_reason(context, &context->reads.tables,
				   body == NULL ? "may read tables" : "runs dynamic SQL, and may read tables");
	if (body == NULL)
		return;
	if (body->relation != NULL)
		set_reason(context, &context->reads.tables,
				   psprintf("reads %s", quote_identifier(body->relation)));
	for (size_t i = 0; i < lengthof(clock_keywords); i++)
		reads_clock |= has_word(body, clock_keywords[i]);
	if (reads_clock)
		set_reason(context, &context->reads.state, "reads the clock");
	if (has_word(body, "session_user"))
		found_session_user(context);
	if (has_word(body, "current_user") || has_word(body, "current_role"))
		set_reason(context, &context->reads.state, "reads the state of the session");
	context->reads.settings = list_concat(context->reads.settings, body->settings);

	foreach (cell, body->calls)
		follow_call(context, lfirst(cell));
	foreach (cell, function_body_operators(body, context->path))
		follow_if_has_body(context, get_opcode(lfirst_oid(cell)));
	follow_casts(context, body->words);
}

static bool
may_reach_database(const char *language, const char *text)
{
	for (size_t i = 0; i < lengthof(database_access); i++)
	{
		if (strncmp(language, database_access[i][0], strlen(database_access[i][0])) == 0)
			return strstr(text, database_access[i][1]) != NULL;
	}
	return true;
}

static void
follow_body(ReadsContext *context, HeapTuple row)
{
	Form_pg_proc function = (Form_pg_proc) GETSTRUCT(row);
	const char *language = get_language_name(function->prolang, false);
	const char *tree = column_text(row, Anum_pg_proc_prosqlbody);
	const char *text = column_text(row, Anum_pg_proc_prosrc);
	List *callers_path = context->path;

	context->path = function_body_path(row, callers_path);
	if (tree != NULL)
		follow_stored_tree(context, tree);
	else if (function->prolang == SQLlanguageId || strcmp(language, "plpgsql") == 0)
		follow_text(context, text);
	else if (may_reach_database(language, text))
		set_reason(context, &context->reads.tables, "may read tables");
	context->path = callers_path;
}

/*
 * A function in C.  Of the server's own, few run a query.  Wrapping unaccent(), which only looks up
 * its dictionary, is the usual way to index it.
 */
static void
follow_declaration(ReadsContext *context, Oid function, const char *name)
{
	bool is_builtin = function < FirstNormalObjectId;
	bool runs_query = strstr(name, "_to_xml") != NULL || strncmp(name, "ts_", 3) == 0 ||
					  strncmp(name, "lo_", 3) == 0;

	if (function_why_declared_unstable(function) == NULL || strcmp(name, "unaccent") == 0)
		return;
	if (function == F_SESSION_USER)
		found_session_user(context);
	if (is_builtin ? runs_query : get_func_nargs(function) > 0)
		set_reason(context, &context->reads.tables, "may read tables");
	else
		set_reason(context, &context->reads.state, psprintf("depends on %s()", name));
}

static bool
follow_function(Oid function, void *arg)
{
	ReadsContext *context = arg;
	HeapTuple row;
	Form_pg_proc form;
	ListCell *cell;

	check_stack_depth();
	if (list_member_oid(context->functions, function) || macro_of_function(function) != MACRO_NONE)
		return false;
	context->functions = lappend_oid(context->functions, function);
	row = SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(function));
	if (row == NULL)
		return false;
	form = (Form_pg_proc) GETSTRUCT(row);
	if (function < FirstNormalObjectId || !has_body(form))
	{
		follow_declaration(context, function, NameStr(form->proname));
		return false;
	}

	context->types = column_types_collect(context->types, form->prorettype);
	for (int i = 0; i < form->pronargs; i++)
		context->types = column_types_collect(context->types, form->proargtypes.values[i]);
	foreach (cell, tree_aggregate_parts(function))
		follow_function(lfirst_oid(cell), context);
	if (function != context->defaults_known)
		follow_stored_tree(context, column_text(row, Anum_pg_proc_proargdefaults));
	if (form->prokind != PROKIND_AGGREGATE)
		follow_body(context, row);
	return false;
}

static bool
follow_called(Oid function, void *arg)
{
	ReadsContext *context = arg;

	context->called = get_func_name(function);
	return follow_function(function, context);
}

HiddenReads
hidden_reads_of_function(Oid function)
{
	ReadsContext context = {.defaults_known = function, .path = fetch_search_path(true)};

	follow_called(function, &context);
	return context.reads;
}

static bool
follow_calls(Node *node, void *context)
{
	return check_functions_in_node(node, follow_called, context);
}

HiddenReads
hidden_reads_of_tree(const Query *tree)
{
	ReadsContext context = {.path = fetch_search_path(true)};
	ListCell *cell;

	tree_visit(tree, follow_calls, &context);
	foreach (cell, json_casts_of_tree(tree))
		follow_called(lfirst_oid(cell), &context);
	return context.reads;
}

char *
query_why_reads_tables(const ModelQuery *query)
{
	return hidden_reads_of_tree(used_columns_prune(query->definition)).tables;
}
