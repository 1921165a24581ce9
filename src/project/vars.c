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
#include "catalog/options/hooks.h"
#include "catalog/options/tests.h"
#include "project/refs.h"
#include "project/vars.h"
#include "slice/timestamp.h"
#include "util/duration.h"
#include "util/json.h"
#include "util/strings.h"

typedef struct VarSearch
{
	List *names; /* of char *: one for each call */
	List *types; /* beside them: what the value is read as; InvalidOid if that is unknown */
	List *visited_relations;
	List *outputs;	   /* of ResTarget: the outputs that have a name */
	List *conversions; /* of Conversion */
	bool is_partial;   /* a query reads a relation that is not there yet, and may be a view */
} VarSearch;

/* Text that is converted to a time or an interval, and may be made from a var. */
typedef struct Conversion
{
	char *name; /* of the var, or of a column */
	bool is_column;
	Oid type;
} Conversion;

typedef struct ConversionContext
{
	VarSearch *search;
	Oid type;
} ConversionContext;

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

	(void) try_in_subxact(find_type, &context);
	return context.type;
}

static bool
is_time_type(Oid type)
{
	type = OidIsValid(type) ? getBaseType(type) : InvalidOid;
	return type == DATEOID || type == TIMESTAMPOID || type == TIMESTAMPTZOID || type == INTERVALOID;
}

/* These are given the format of their text, or take it apart. */
static bool
reads_by_format(const char *function)
{
	return function != NULL &&
		   (strcmp(function, "to_date") == 0 || strcmp(function, "to_timestamp") == 0 ||
			strcmp(function, "split_part") == 0 || strncmp(function, "substr", 6) == 0);
}

static void
add_conversion(const ConversionContext *context, char *name, bool is_column)
{
	Conversion *conversion;
	ListCell *cell;

	foreach (cell, context->search->conversions)
	{
		conversion = lfirst(cell);
		if (conversion->is_column == is_column && conversion->type == context->type &&
			strcmp(conversion->name, name) == 0)
			return;
	}
	conversion = palloc(sizeof(Conversion));
	*conversion = (Conversion){name, is_column, context->type};
	context->search->conversions = lappend(context->search->conversions, conversion);
}

static bool
find_converted_raw(Node *node, void *context)
{
	if (node == NULL ||
		(IsA(node, FuncCall) && reads_by_format(strVal(llast(((FuncCall *) node)->funcname)))))
		return false;
	if (raw_var_name(node) != NULL)
		add_conversion(context, raw_var_name(node), false);
	else if (IsA(node, ColumnRef) && IsA(llast(((ColumnRef *) node)->fields), String))
		add_conversion(context, strVal(llast(((ColumnRef *) node)->fields)), true);
	return raw_expression_tree_walker(node, find_converted_raw, context);
}

/* A conversion is a cast, or a call such as date(x). */
static void
search_raw_conversion(VarSearch *search, Node *node)
{
	ConversionContext context = {search, InvalidOid};
	Node *input = NULL;

	if (IsA(node, TypeCast))
	{
		context.type = TypenameGetTypid(strVal(llast(((TypeCast *) node)->typeName->names)));
		input = ((TypeCast *) node)->arg;
	}
	else if (IsA(node, FuncCall) && list_length(((FuncCall *) node)->args) == 1)
	{
		context.type = TypenameGetTypid(strVal(llast(((FuncCall *) node)->funcname)));
		input = linitial(((FuncCall *) node)->args);
	}
	if (is_time_type(context.type))
		(void) find_converted_raw(input, &context);
}

/* A column that is converted may be the output of a subquery.  The list grows meanwhile. */
static void
follow_converted_columns(VarSearch *search)
{
	for (int i = 0; i < list_length(search->conversions); i++)
	{
		const Conversion *conversion = list_nth(search->conversions, i);
		ListCell *cell;

		foreach (cell, conversion->is_column ? search->outputs : NIL)
		{
			const ResTarget *output = lfirst(cell);

			if (strcmp(output->name, conversion->name) == 0)
				(void) find_converted_raw(output->val,
										  &(ConversionContext){search, conversion->type});
		}
	}
}

static bool
search_raw(Node *node, void *arg)
{
	VarSearch *search = arg;
	Node *call;

	if (node == NULL)
		return false;
	if (IsA(node, RangeVar))
		search_relation(search, RangeVarGetRelid((RangeVar *) node, NoLock, true));
	if (IsA(node, ResTarget) && ((ResTarget *) node)->name != NULL)
		search->outputs = lappend(search->outputs, node);
	search_raw_conversion(search, node);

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
	if (sql != NULL && try_in_subxact(search_statements, &(TextContext){search, sql}) != NULL)
		search->is_partial = true;
}

static void
note_missing_relations(void *arg)
{
	const TextContext *context = arg;
	ListCell *cell;

	foreach (cell, refs_names(query_parse(context->sql)->stmt))
		context->search->is_partial |=
			!OidIsValid(RangeVarGetRelid(lfirst_node(RangeVar, cell), NoLock, true));
}

static void
search_query(VarSearch *search, const char *sql)
{
	search_text(search, sql);
	(void) try_in_subxact(note_missing_relations, &(TextContext){search, sql});
}

static bool
find_converted_tree(Node *node, void *context)
{
	if (node == NULL ||
		(IsA(node, FuncExpr) && reads_by_format(get_func_name(((FuncExpr *) node)->funcid))))
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, find_converted_tree, context, 0);
	if (query_var_name(node) != NULL)
		add_conversion(context, query_var_name(node), false);
	return expression_tree_walker(node, find_converted_tree, context);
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
	if (IsA(node, CoerceViaIO) && is_time_type(exprType(node)))
		(void) find_converted_tree(node, &(ConversionContext){search, exprType(node)});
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
	if (model != NULL && !model->strategy->stored)
	{
		SavedContext scope = model_enter(model);

		search_query(search, model->query);
		scope_leave(scope);
	}
}

static void
search_model(VarSearch *search, const Model *model)
{
	SavedContext scope = model_enter(model);
	ListCell *cell;

	search_query(search, model->query);
	search_text(search, model->options.incremental_query);
	search_text(search, model->options.ready_when);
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
		if (strategy_has_table(((Model *) lfirst(cell))->strategy))
			search_model(&context->search, lfirst(cell));
	}
	follow_converted_columns(&context->search);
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
		zoned_time_refuse_ambiguous(text, psprintf("var \"%s\"", name));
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

/* The text may be only a part of what is converted, as a number to which the query adds a unit. */
static void
check_converted(const VarSearch *search, const char *name, const char *text)
{
	ListCell *cell;

	foreach (cell, text != NULL ? search->conversions : NIL)
	{
		const Conversion *conversion = lfirst(cell);
		bool is_whole = getBaseType(conversion->type) == INTERVALOID
							? isdigit((unsigned char) text[0]) && strpbrk(text, "mM") != NULL
							: looks_like_date(text);

		if (is_whole && !conversion->is_column && strcmp(conversion->name, name) == 0)
			check_text(name, text, conversion->type);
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
	error = dry_run_in_subxact(search_models, &context);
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
			if (list_nth_oid(context.search.types, i) == TEXTOID)
				check_converted(&context.search, var->key, json_scalar(var->value));
		}
		if (!is_read)
			refuse_unread(var->key, &context.search, models);
	}
}
