/*
 * fingerprint_objects.c
 *	  What decides a query's result and does not show in its deparsed text.
 *
 * The text names types, operators, collations and text search configurations without saying what
 * they are, has the columns of a view under the names that they were made with, and ends at a
 * function body that is a string.  Only objects that users made are described.  Saying too much
 * costs one comparison when the object changes, and is never taken for a change of logic.
 *
 * This file finds the objects, through the tree and the bodies of its functions.
 * fingerprint_types.c describes those that are not functions or operators.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/namespace.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_cast.h"
#include "catalog/pg_language.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_proc.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "parser/scansup.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "analyze/fingerprint_objects.h"
#include "analyze/function_body.h"
#include "analyze/macro.h"
#include "lineage/nodes/query_tree.h"
#include "util/compat.h"

static bool describe_node(Node *node, void *arg);
static bool follow_function(Oid function, void *arg);

char *
referenced_objects_text(int cache, Oid key, AttrNumber column)
{
	HeapTuple row = SearchSysCacheCopy1(cache, ObjectIdGetDatum(key));
	bool isnull = true;
	Datum value = row != NULL ? SysCacheGetAttr(cache, row, column, &isnull) : 0;

	return isnull ? NULL : TextDatumGetCString(value);
}

/* Only for a rewritten tree, in which the views are subqueries, and are locked. */
static bool
describe_renamed_columns(Node *node, void *context)
{
	const RangeTblEntry *rte = (RangeTblEntry *) node;
	Oid view = IsA(node, RangeTblEntry) ? rte_expanded_view(rte) : InvalidOid;
	ListCell *cell;

	foreach (cell, OidIsValid(view) ? tree_outputs(rte->subquery) : NIL)
	{
		const TargetEntry *output = lfirst(cell);
		const char *name = get_attname(view, output->resno, false);

		if (strcmp(name, output->resname) != 0)
			objects_add_text(context,
							 psprintf("%s.%d %s", get_rel_name(view), output->resno, name));
	}
	return false;
}

/* A user's function in C belongs to an extension, and comes and goes with its types. */
static bool
is_users_in_c(Oid function)
{
	HeapTuple row =
		is_user_object(function) ? SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(function)) : NULL;
	Oid language = row != NULL ? ((Form_pg_proc) GETSTRUCT(row))->prolang : InvalidOid;

	return language == ClanguageId || language == INTERNALlanguageId;
}

static void
follow_implied_function(ObjectsContext *context, const char *use, Oid function)
{
	if (!is_user_object(function) || is_users_in_c(function))
		return;
	objects_add_text(context, psprintf("%s %s", use, objects_name(ProcedureRelationId, function)));
	follow_function(function, context);
}

/* Sorting a value and turning it into json call functions that the query does not name. */
void
objects_follow_type(ObjectsContext *context, Oid type)
{
	HeapTuple cast;

	check_stack_depth();
	if (!is_user_object(type) || list_member_oid(context->value_types, type))
		return;
	context->value_types = lappend_oid(context->value_types, type);
	cast = SearchSysCacheCopy2(CASTSOURCETARGET, ObjectIdGetDatum(type), ObjectIdGetDatum(JSONOID));
	if (cast != NULL)
		follow_implied_function(context, "json", ((Form_pg_cast) GETSTRUCT(cast))->castfunc);
	follow_implied_function(context, "order",
							lookup_type_cache(type, TYPECACHE_CMP_PROC)->cmp_proc);

	objects_follow_type(context, getBaseType(type));
	objects_follow_type(context, get_element_type(type));
	if (get_typtype(type) == TYPTYPE_COMPOSITE)
	{
		TupleDesc fields = lookup_rowtype_tupdesc_copy(type, -1);

		for (int i = 0; i < fields->natts; i++)
			objects_follow_type(context, TupleDescAttr(fields, i)->atttypid);
	}
}

static void
describe_arguments(ObjectsContext *context, const FuncExpr *call)
{
	const Node *first = call->args != NIL ? linitial(call->args) : NULL;

	if (first != NULL && !IsA(first, Const) && exprType(first) == REGCONFIGOID)
		objects_add_all_text_search(context);
}

/* The text has the label of an enum's constant, so a new label is no reason to compare. */
static void
describe_constant(ObjectsContext *context, const Const *constant)
{
	Oid type = constant->consttype;

	if (type == REGCONFIGOID && is_user_object(DatumGetObjectId(constant->constvalue)))
		objects_add_text_search(context, DatumGetObjectId(constant->constvalue));
	else if (type == REGDICTIONARYOID)
		objects_add_dictionary(context, DatumGetObjectId(constant->constvalue));
	else if (is_user_object(type) && !type_is_enum(type) && !type_is_enum(get_element_type(type)))
		objects_add_type(context, type);
}

/* A function of a user's is described as any other that the query calls. */
static void
describe_operator(ObjectsContext *context, Oid operator)
{
	if (is_user_object(operator) && !is_user_object(get_opcode(operator)))
		objects_add_text(context, psprintf("%s %u", objects_name(OperatorRelationId, operator),
										   get_opcode(operator)));
}

static void
follow_functions_named(ObjectsContext *context, const char *name, const List *schemas)
{
	CatCList *candidates = SearchSysCacheList1(PROCNAMEARGSNSP, CStringGetDatum(name));

	for (int i = 0; i < candidates->n_members; i++)
	{
		Form_pg_proc function = (Form_pg_proc) GETSTRUCT(&candidates->members[i]->tuple);

		if (list_member_oid(schemas, function->pronamespace))
			follow_function(function->oid, context);
	}
	ReleaseCatCacheList(candidates);
}

static bool
is_in_word(char c)
{
	return isalnum((unsigned char) c) || c == '_' || c == '$' || IS_HIGHBIT_SET(c);
}

static const char *
skip_space_back(const char *text, const char *end)
{
	while (end > text && scanner_isspace(end[-1]))
		end--;
	return end;
}

/* The name that ends before a place in a text, or an empty one.  The place moves to before it. */
static char *
name_before(const char *text, const char **place)
{
	const char *end = skip_space_back(text, *place);
	bool quoted = end > text && end[-1] == '"';
	const char *start;
	char *name;

	end -= quoted;
	for (start = end; start > text && (quoted ? start[-1] != '"' : is_in_word(start[-1]));)
		start--;
	*place = skip_space_back(text, start - (quoted && start > text));
	if (!quoted)
		return downcase_truncate_identifier(start, (int) (end - start), false);
	name = pnstrdup(start, end - start);
	truncate_identifier(name, (int) (end - start), false);
	return name;
}

/*
 * Whatever its language, a body may use any object whose name it has, and call any function whose
 * name it has before a parenthesis.  This goes by characters: core_yylex cannot read Python or
 * Perl, and does not look into the strings that hold dynamic SQL or 'a_name'::regconfig.
 */
static void
follow_names_in_text(ObjectsContext *context, const char *body)
{
	for (const char *end = body + 1; end[-1] != '\0'; end++)
	{
		const char *place = end;
		const char *name;
		Oid schema = InvalidOid;
		const List *schemas;
		const ListCell *cell;

		CHECK_FOR_INTERRUPTS();
		if (*end != '(' && end[-1] != '"' && (!is_in_word(end[-1]) || is_in_word(*end)))
			continue;
		name = name_before(body, &place);
		if (place > body && *--place == '.')
			schema = get_namespace_oid(name_before(body, &place), true);
		schemas = OidIsValid(schema) ? list_make1_oid(schema) : context->path;
		if (*end == '(')
			follow_functions_named(context, name, schemas);
		foreach (cell, schemas)
			objects_add_named(context, name, lfirst_oid(cell));
	}
}

static void
follow_operators(ObjectsContext *context, const FunctionBody *body)
{
	const ListCell *cell;

	foreach (cell, body != NULL ? function_body_operators(body, context->path) : NIL)
	{
		Oid operator= lfirst_oid(cell);

		describe_operator(context, operator);
		follow_implied_function(context, get_opname(operator), get_opcode(operator));
	}
}

static void
follow_stored_tree(ObjectsContext *context, Oid function, AttrNumber column)
{
	const char *tree = referenced_objects_text(PROCOID, function, column);

	if (tree != NULL)
		tree_visit(stringToNode(tree), describe_node, context);
}

static void
describe_aggregate(ObjectsContext *context, Oid function)
{
	const char *initial = referenced_objects_text(AGGFNOID, function, Anum_pg_aggregate_agginitval);
	const char *text =
		psprintf("%s %s", objects_name(ProcedureRelationId, function), initial ? initial : "");
	ListCell *cell;

	foreach (cell, tree_aggregate_parts(function))
	{
		text = psprintf("%s %s", text, objects_name(ProcedureRelationId, lfirst_oid(cell)));
		follow_function(lfirst_oid(cell), context);
	}
	objects_add_text(context, text);
}

static void
follow_body(ObjectsContext *context, Oid function, HeapTuple row)
{
	const char *body = referenced_objects_text(PROCOID, function, Anum_pg_proc_prosrc);
	List *callers_path = context->path;

	follow_stored_tree(context, function, Anum_pg_proc_proargdefaults);
	context->path = function_body_path(row, callers_path);
	follow_stored_tree(context, function, Anum_pg_proc_prosqlbody);
	if (body != NULL && *body != '\0' && !is_users_in_c(function))
	{
		follow_names_in_text(context, body);
		follow_operators(context, function_body_scan(body));
	}
	context->path = callers_path;
}

static bool
follow_function(Oid function, void *arg)
{
	ObjectsContext *context = arg;
	HeapTuple row;

	check_stack_depth();
	if (!is_user_object(function) || list_member_oid(context->functions, function) ||
		macro_of_function(function) != MACRO_NONE)
		return false;
	context->functions = lappend_oid(context->functions, function);
	row = SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(function));
	if (row == NULL)
		return false;

	if (((Form_pg_proc) GETSTRUCT(row))->prokind == PROKIND_AGGREGATE)
		describe_aggregate(context, function);
	else if (context->as_stored)
		objects_add_row(context, ProcedureRelationId, row);
	else if (!list_member_oid(context->described, function))
		objects_add_text(context, TextDatumGetCString(DirectFunctionCall1(
									  pg_get_functiondef, ObjectIdGetDatum(function))));
	objects_add_type(context, ((Form_pg_proc) GETSTRUCT(row))->prorettype);
	follow_body(context, function, row);
	return false;
}

/* Only types of values that the query makes count here. The source state covers its sources'. */
static bool
describe_node(Node *node, void *arg)
{
	ObjectsContext *context = arg;
	ListCell *cell;

	switch (nodeTag(node))
	{
		case T_RangeTblFunction:
			foreach (cell, ((RangeTblFunction *) node)->funccoltypes)
				objects_add_type(context, lfirst_oid(cell));
			break;
		case T_Var:
			objects_follow_type(context, ((Var *) node)->vartype);
			break;
		case T_FuncExpr:
			describe_arguments(context, (FuncExpr *) node);
			break;
		case T_Const:
			objects_follow_type(context, ((Const *) node)->consttype);
			describe_constant(context, (Const *) node);
			break;
		case T_RowExpr:
		case T_CoerceViaIO:
		case T_CoerceToDomain:
			objects_add_type(context, exprType(node));
			break;
		case T_CollateExpr:
			objects_add_collation(context, ((CollateExpr *) node)->collOid);
			break;
		case T_OpExpr:
			describe_operator(context, ((OpExpr *) node)->opno);
			break;
		case T_ScalarArrayOpExpr:
			describe_operator(context, ((ScalarArrayOpExpr *) node)->opno);
			break;
		default:
			break;
	}
	return check_functions_in_node(node, follow_function, context);
}

List *
referenced_objects_path(void)
{
	int count = fetch_search_path_array(NULL, 0);
	Oid *schemas = palloc(count * sizeof(Oid));
	List *path = NIL;

	(void) fetch_search_path_array(schemas, count);
	for (int i = 0; i < count; i++)
		path = lappend_oid(path, schemas[i]);
	return path;
}

uint64
referenced_objects_digest(const Query *tree, List *path, const List *described)
{
	ObjectsContext context = {.described = described, .path = path};

	tree_visit(tree, describe_renamed_columns, &context);
	tree_visit(tree, describe_node, &context);
	return context.digest;
}

uint64
referenced_objects_as_stored(const Query *tree)
{
	ObjectsContext context = {.as_stored = true, .path = referenced_objects_path()};

	tree_visit(tree, describe_node, &context);
	return context.digest;
}

uint64
referenced_objects_of_expression(const Node *expression)
{
	ObjectsContext context = {.path = referenced_objects_path()};

	tree_visit(expression, describe_node, &context);
	return context.digest;
}
