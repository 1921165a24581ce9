/*
 * vars.c
 *	  Checking the vars that a user gives against the calls of incr.var that would read them.
 *
 * The calls are found in the text of a model's SQL, and not in its analyzed trees: a hook may name
 * tables that it has yet to make, and a query may read a parent that has no columns yet.  Only the
 * call itself is analyzed, for its type.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_policy.h"
#include "catalog/pg_rewrite.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_expr.h"
#include "parser/parser.h"
#include "rewrite/rewriteSupport.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "analyze/query.h"
#include "catalog/data_test.h"
#include "catalog/hook.h"
#include "catalog/options.h"
#include "plan/reads.h"
#include "plan/vars.h"
#include "slice/moment.h"
#include "util/duration.h"
#include "util/json.h"
#include "util/text.h"

typedef struct VarSearch
{
	List *names; /* of char *: one for each call */
	List *types; /* beside them: what the value is read as; InvalidOid if that is unknown */
	List *visited_relations;
	bool is_partial; /* a query reads a relation that is not there yet, and may be a view */
} VarSearch;

typedef struct TextContext
{
	VarSearch *search;
	const char *sql;
} TextContext;

typedef struct TypeContext
{
	Node *expr;
	Oid type;
} TypeContext;

static void search_relation(VarSearch *search, Oid relid);

static void
add_call(VarSearch *search, char *name, Oid type)
{
	search->names = lappend(search->names, name);
	search->types = lappend_oid(search->types, type);
}

/* NULL unless the raw node is a call of incr.var. */
static char *
raw_var_name(Node *node)
{
	const FuncCall *call = (FuncCall *) node;
	Node *name = NULL;
	ListCell *cell;

	if (!IsA(node, FuncCall) || strcmp(strVal(llast(call->funcname)), "var") != 0)
		return NULL;
	foreach (cell, call->args)
	{
		NamedArgExpr *named = lfirst(cell);

		if (IsA(named, NamedArgExpr) && strcmp(named->name, "name") == 0)
			name = (Node *) named->arg;
		else if (foreach_current_index(cell) == 0)
			name = lfirst(cell);
	}
	while (name != NULL && IsA(name, TypeCast))
		name = ((TypeCast *) name)->arg;
	return name != NULL && IsA(name, A_Const) && IsA(&((A_Const *) name)->val, String)
			   ? ((A_Const *) name)->val.sval.sval
			   : NULL;
}

static void
find_type(void *arg)
{
	TypeContext *context = arg;

	context->type = exprType(
		transformExpr(make_parsestate(NULL), copyObjectImpl(context->expr), EXPR_KIND_OTHER));
}

/* InvalidOid for an expression that cannot stand alone, as one that names a column. */
static Oid
raw_type(Node *expr)
{
	TypeContext context = {expr, InvalidOid};

	(void) scope_attempt(find_type, &context);
	return context.type;
}

static bool
search_raw(Node *node, void *search)
{
	Node *call;

	if (node == NULL)
		return false;
	if (IsA(node, RangeVar))
		search_relation(search, RangeVarGetRelid((RangeVar *) node, NoLock, true));

	/* A var of type text that is cast is read as the type of the cast. */
	call = IsA(node, TypeCast) ? ((TypeCast *) node)->arg : node;
	if (raw_var_name(call) != NULL && (call == node || raw_type(call) == TEXTOID))
		add_call(search, raw_var_name(call), raw_type(node));
	return raw_expression_tree_walker(node, search_raw, search);
}

/* These are the statements in which a run replaces the macros. */
static void
search_statements(void *arg)
{
	const TextContext *context = arg;
	ListCell *cell;

	foreach (cell, raw_parser(context->sql, RAW_PARSE_DEFAULT))
	{
		Node *node = lfirst_node(RawStmt, cell)->stmt;

		if (IsA(node, CreateTableAsStmt))
			node = ((CreateTableAsStmt *) node)->query;
		else if (IsA(node, CallStmt))
			node = (Node *) ((CallStmt *) node)->funccall;
		if (IsA(node, SelectStmt) || IsA(node, InsertStmt) || IsA(node, UpdateStmt) ||
			IsA(node, DeleteStmt) || IsA(node, MergeStmt) || IsA(node, FuncCall))
			(void) search_raw(node, context->search);
	}
}

/* What is wrong with the text is reported where it is used. */
static void
search_text(VarSearch *search, const char *sql)
{
	if (sql != NULL && scope_attempt(search_statements, &(TextContext){search, sql}) != NULL)
		search->is_partial = true;
}

static void
note_missing_relations(void *arg)
{
	const TextContext *context = arg;
	ListCell *cell;

	foreach (cell, reads_names(query_parse(context->sql)->stmt))
		context->search->is_partial |=
			!OidIsValid(RangeVarGetRelid(lfirst_node(RangeVar, cell), NoLock, true));
}

static void
search_query(VarSearch *search, const char *sql)
{
	search_text(search, sql);
	(void) scope_attempt(note_missing_relations, &(TextContext){search, sql});
}

static bool
search_tree(Node *node, void *search)
{
	Node *call;
	char *name;

	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, search_tree, search, QTW_EXAMINE_RTES_BEFORE);
	if (IsA(node, RangeTblEntry))
	{
		search_relation(search, ((RangeTblEntry *) node)->relid);
		return false;
	}
	call = IsA(node, CoerceViaIO) ? (Node *) ((CoerceViaIO *) node)->arg : node;
	name = query_var_name(call);
	if (name != NULL)
		add_call(search, name, exprType(node));
	return expression_tree_walker(node, search_tree, search);
}

/* The rule is read from the catalog, so as not to wait for a lock on the view. */
static void
search_view(VarSearch *search, Oid view)
{
	HeapTuple rule =
		SearchSysCache2(RULERELNAME, ObjectIdGetDatum(view), CStringGetDatum(ViewSelectRuleName));
	bool isnull;
	char *action;

	if (!HeapTupleIsValid(rule))
		return;
	action =
		TextDatumGetCString(SysCacheGetAttr(RULERELNAME, rule, Anum_pg_rewrite_ev_action, &isnull));
	ReleaseSysCache(rule);
	(void) search_tree(stringToNode(action), search);
}

static void
search_policies(VarSearch *search, Oid table)
{
	Relation policies = table_open(PolicyRelationId, AccessShareLock);
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&key, Anum_pg_policy_polrelid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(table));
	scan = systable_beginscan(policies, PolicyPolrelidPolnameIndexId, true, NULL, 1, &key);
	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		bool isnull;
		Datum condition =
			heap_getattr(tuple, Anum_pg_policy_polqual, RelationGetDescr(policies), &isnull);

		if (!isnull)
			(void) search_tree(stringToNode(TextDatumGetCString(condition)), search);
	}
	systable_endscan(scan);
	table_close(policies, AccessShareLock);
}

/* The relation of a view model may not hold its query yet, and that of an ephemeral never does. */
static void
search_relation(VarSearch *search, Oid relid)
{
	const Model *model;

	check_stack_depth();
	if (!OidIsValid(relid) || list_member_oid(search->visited_relations, relid))
		return;
	search->visited_relations = lappend_oid(search->visited_relations, relid);
	if (get_rel_relkind(relid) == RELKIND_VIEW)
		search_view(search, relid);
	else
		search_policies(search, relid);

	model = model_by_relation(relid);
	if (model != NULL && !strategy_in(model->strategy, FOR_STORED))
	{
		Scope scope = model_enter(model);

		search_query(search, model->query);
		scope_leave(scope);
	}
}

static void
search_model(VarSearch *search, const Model *model)
{
	Scope scope = model_enter(model);
	ListCell *cell;

	search_query(search, model->query);
	search_text(search, option_text(model, "incremental_query"));
	search_text(search, option_text(model, "ready_when"));
	foreach (cell, list_concat(hooks_of(model, "pre_hook"), hooks_of(model, "post_hook")))
		search_text(search, ((Hook *) lfirst(cell))->sql);
	foreach (cell, data_tests_of(model))
	{
		const DataTest *test = lfirst(cell);

		search_text(search, test->sql);
		if (test->where != NULL)
			search_text(search, psprintf("SELECT (%s\n)", test->where));
	}
	scope_leave(scope);
}

typedef struct ModelsContext
{
	VarSearch search;
	const List *models;
} ModelsContext;

/* A view holds its query as it is, and is given no vars. */
static void
search_models(void *arg)
{
	ModelsContext *context = arg;
	const ListCell *cell;

	foreach (cell, context->models)
	{
		CHECK_FOR_INTERRUPTS();
		if (strategy_in(((Model *) lfirst(cell))->strategy, FOR_TABLES))
			search_model(&context->search, lfirst(cell));
	}
}

/* The type of the members of an array or a range; InvalidOid for any other type. */
static Oid
member_type(Oid type)
{
	if (type_is_range(type))
		return get_range_subtype(type);
	return type_is_multirange(type) ? get_multirange_range(type) : get_element_type(type);
}

/* For a var of unknown type, which may as well be a number or a version. */
static bool
looks_like_date(const char *text)
{
	return strpbrk(text, "/-") != NULL ||
		   (strchr(text, '.') != strrchr(text, '.') && strlen(text) >= strlen("31.01.26"));
}

static void
check_text(const char *name, const char *text, Oid type)
{
	const char *ambiguity;

	if (!OidIsValid(type) && !looks_like_date(text))
		return;
	type = OidIsValid(type) ? getBaseType(type) : TIMESTAMPOID;
	if (type == DATEOID || type == TIMESTAMPOID || type == TIMESTAMPTZOID)
		moment_refuse_ambiguous(text, psprintf("var \"%s\"", name));
	else if (type == INTERVALOID && (ambiguity = duration_ambiguity(text, MINUTES_IN_WORDS)))
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_DATETIME_FORMAT),
				 errmsg("var \"%s\" is ambiguous: \"%s\"", name, text), errdetail("%s", ambiguity),
				 errhint("Write it as \"6 months\" or \"30 minutes\".")));
	else if (OidIsValid(member_type(type)))
	{
		while (*text != '\0')
		{
			size_t length = strcspn(text, "{}[](),\"");

			check_text(name, pnstrdup(text, length), member_type(type));
			text += length + (text[length] != '\0');
		}
	}
}

static void
check_value(const char *name, JsonbValue *value, Oid type)
{
	Oid element = OidIsValid(type) ? get_base_element_type(type) : InvalidOid;
	ListCell *cell;

	if (json_scalar(value) != NULL)
		check_text(name, json_scalar(value), type);
	else if (json_is_array(value) && OidIsValid(element))
	{
		foreach (cell, json_items(value))
			check_value(name, lfirst(cell), element);
	}
}

static void
refuse_unread(const char *name, const VarSearch *search, const List *models)
{
	const char *nearest = text_nearest(name, search->names);

	if (search->is_partial && nearest == NULL)
		return;
	ereport(ERROR, (errcode(ERRCODE_UNDEFINED_PARAMETER),
					list_length(models) == 1 ? errmsg("model \"%s\" does not read var \"%s\"",
													  ((Model *) linitial(models))->name, name)
											 : errmsg("no selected model reads var \"%s\"", name),
					errdetail("A var is read by a call of incr.var in the query, hooks, tests or "
							  "ready_when of a model that is a table, or in a view beneath those."),
					nearest != NULL ? errhint("Perhaps you meant \"%s\".", nearest)
									: errhint("Leave it out of vars.")));
}

void
vars_check(Jsonb *vars, const List *models)
{
	List *members = json_members(json_root(vars));
	ModelsContext context = {.models = models};
	ErrorData *error;
	ListCell *cell;

	if (members == NIL || models == NIL)
		return;
	error = scope_rehearse(search_models, &context);
	if (error != NULL)
		ReThrowError(error);

	foreach (cell, members)
	{
		const JsonMember *var = lfirst(cell);
		bool is_read = false;

		for (int i = 0; i < list_length(context.search.names); i++)
		{
			if (strcmp(list_nth(context.search.names, i), var->key) != 0)
				continue;
			is_read = true;
			check_value(var->key, var->value, list_nth_oid(context.search.types, i));
		}
		if (!is_read)
			refuse_unread(var->key, &context.search, models);
	}
}
