/*
 * macro.c
 *	  Replacing the macros of schema incr by constants, so that the planner can prune by them.
 */
#include "postgres.h"

#include "access/transam.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_coerce.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "analyze/macro.h"
#include "lineage/nodes/query_tree.h"
#include "util/compat.h"

/* These identify our constants. To the server, any negative location means that there is none. */
#define LOCATION_OF_NOW (-2)
#define LOCATION_OF_AS_OF (-3)

static const char *const macro_names[] = {
	[MACRO_IS_INCREMENTAL] = "is_incremental", [MACRO_WINDOW_START] = "window_start",
	[MACRO_WINDOW_END] = "window_end",		   [MACRO_RUN_STARTED_AT] = "run_started_at",
	[MACRO_WATERMARK] = "watermark",		   [MACRO_VAR] = "var",
};

/* Gives what stands for a call, or NULL to leave it. */
typedef Node *(*Replacer)(Macro macro, FuncExpr *call, const void *values);

typedef struct ReplaceMacrosContext
{
	Replacer replacer;
	const void *values;
} ReplaceMacrosContext;

/* The nesting level of the transaction that forbade calls, or 0. */
static int forbidden_at_level;

Macro
macro_of_function(Oid function)
{
	const char *name;

	if (function < FirstNormalObjectId ||
		get_func_namespace(function) != get_namespace_oid("incr", true))
		return MACRO_NONE;
	name = get_func_name(function);
	for (Macro macro = MACRO_IS_INCREMENTAL; macro <= MACRO_VAR; macro++)
	{
		if (strcmp(name, macro_names[macro]) == 0)
			return macro;
	}
	return MACRO_NONE;
}

static Macro
macro_of_node(const Node *node)
{
	return IsA(node, FuncExpr) ? macro_of_function(((const FuncExpr *) node)->funcid) : MACRO_NONE;
}

static Node *
replace_macros(Node *node, void *arg)
{
	const ReplaceMacrosContext *context = arg;
	Macro macro;
	Node *value;

	if (node == NULL)
		return NULL;
	if (IsA(node, Query))
		return (Node *) query_tree_mutator((Query *) node, replace_macros, arg, 0);

	node = expression_tree_mutator(node, replace_macros, arg);
	macro = macro_of_node(node);
	if (macro == MACRO_NONE)
		return node;
	value = context->replacer(macro, (FuncExpr *) node, context->values);
	return value ? value : node;
}

static Query *
replace_in_copy(const Query *tree, Replacer replacer, const void *values)
{
	ReplaceMacrosContext context = {replacer, values};

	return (Query *) replace_macros(copyObjectImpl(tree), &context);
}

/* An argument given by position or by name, or NULL. */
static Node *
call_argument(const FuncExpr *call, int position)
{
	ListCell *cell;

	foreach (cell, call->args)
	{
		NamedArgExpr *named = lfirst(cell);

		if (IsA(named, NamedArgExpr) && named->argnumber == position)
			return (Node *) named->arg;
		if (!IsA(named, NamedArgExpr) && foreach_current_index(cell) == position)
			return lfirst(cell);
	}
	return NULL;
}

static Node *
time_constant(TimestampTz time)
{
	return (Node *) makeConst(TIMESTAMPTZOID, -1, InvalidOid, sizeof(TimestampTz),
							  TimestampTzGetDatum(time), false, FLOAT8PASSBYVAL);
}

static Node *
clock_constant(TimestampTz time, int location)
{
	Node *constant = time_constant(time);

	((Const *) constant)->location = location;
	return constant;
}

static Datum json_to_datum(JsonbValue *value, Oid type);

static Datum
json_to_array(JsonbContainer *array, Oid element_type)
{
	ArrayBuildState *state = initArrayResult(element_type, CurrentMemoryContext, false);

	for (uint32 i = 0; i < JsonContainerSize(array); i++)
	{
		JsonbValue *element = getIthJsonbValueFromContainer(array, i);
		bool isnull = element->type == jbvNull;

		accumArrayResult(state, isnull ? (Datum) 0 : json_to_datum(element, element_type), isnull,
						 element_type, CurrentMemoryContext);
	}
	return makeArrayResult(state, CurrentMemoryContext);
}

static Datum
json_to_datum(JsonbValue *value, Oid type)
{
	Oid element_type = get_element_type(type);
	Oid input;
	Oid parameter;
	char *string;

	check_stack_depth();
	if (OidIsValid(element_type) && value->type == jbvBinary &&
		JsonContainerIsArray(value->val.binary.data))
		return json_to_array(value->val.binary.data, element_type);

	if (value->type == jbvString && type != JSONBOID && type != JSONOID)
		string = pnstrdup(value->val.string.val, value->val.string.len);
	else
		string = JsonbToCString(NULL, &JsonbValueToJsonb(value)->root, 0);
	getTypeInputInfo(type, &input, &parameter);
	return OidInputFunctionCall(input, string, parameter, -1);
}

static void
describe_var(void *name)
{
	errcontext("reading var \"%s\"", (const char *) name);
}

static Node *
var_constant(const FuncExpr *call, char *name, JsonbValue *value)
{
	ErrorContextCallback context = {error_context_stack, describe_var, name};
	Const *constant = makeNullConst(call->funcresulttype, -1, call->funccollid);

	if (value->type == jbvNull)
		return (Node *) constant;
	error_context_stack = &context;
	constant->constvalue = json_to_datum(value, call->funcresulttype);
	constant->constisnull = false;
	error_context_stack = context.previous;
	return (Node *) constant;
}

static char *
var_name(const FuncExpr *call)
{
	Node *argument = call_argument(call, 0);
	const Const *name;

	while (IsA(argument, RelabelType))
		argument = (Node *) ((RelabelType *) argument)->arg;
	name = (Const *) argument;
	if (!IsA(name, Const) || name->constisnull)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("the name of a var must be a string constant"),
						errhint("Write it as in incr.var('region', 'EU').")));
	return TextDatumGetCString(name->constvalue);
}

char *
query_var_name(const Node *node)
{
	return macro_of_node(node) == MACRO_VAR ? var_name((const FuncExpr *) node) : NULL;
}

static Node *
replace_var(Macro macro, FuncExpr *call, const void *values)
{
	Jsonb *vars = ((const MacroValues *) values)->vars;
	JsonbValue *value = NULL;
	char *name;

	if (macro != MACRO_VAR)
		return NULL;
	name = var_name(call);
	if (vars != NULL)
		value = getKeyJsonValueFromContainer(&vars->root, name, (int) strlen(name), NULL);
	if (value != NULL)
		return var_constant(call, name, value);
	if (call_argument(call, 1) == NULL)
		ereport(ERROR,
				(errcode(ERRCODE_UNDEFINED_PARAMETER), errmsg("var \"%s\" has no value", name),
				 errhint("Set it in the vars of the model or the run, or give incr.var a fallback "
						 "as its second argument.")));
	return call_argument(call, 1);
}

static Node *
watermark_value(const FuncExpr *call, const Const *watermark)
{
	Node *value;

	if (watermark == NULL || watermark->constisnull)
		return call_argument(call, 0);
	value = coerce_to_target_type(NULL, copyObjectImpl(watermark), watermark->consttype,
								  call->funcresulttype, -1, COERCION_ASSIGNMENT,
								  COERCE_IMPLICIT_CAST, -1);
	if (value == NULL)
		ereport(ERROR,
				(errcode(ERRCODE_DATATYPE_MISMATCH),
				 errmsg("the fallback of incr.watermark is of type %s, but the watermark "
						"is of type %s",
						format_type_be(call->funcresulttype), format_type_be(watermark->consttype)),
				 errhint("Cast the fallback to the type of the watermark column.")));
	exprSetCollation(value, call->funccollid);
	return value;
}

static Node *
replace_run_macro(Macro macro, FuncExpr *call, const void *values)
{
	const MacroValues *macro_values = values;

	switch (macro)
	{
		case MACRO_IS_INCREMENTAL:
			return makeBoolConst(macro_values->is_incremental, false);
		case MACRO_RUN_STARTED_AT:
			return clock_constant(macro_values->run_started_at, LOCATION_OF_AS_OF);
		case MACRO_WATERMARK:
			return watermark_value(call, macro_values->watermark);
		default:
			return NULL;
	}
}

static Node *
replace_window(Macro macro, FuncExpr *call, const void *values)
{
	const TimestampTz *bounds = values;

	if (macro != MACRO_WINDOW_START && macro != MACRO_WINDOW_END)
		return NULL;
	return time_constant(bounds[macro == MACRO_WINDOW_END]);
}

static bool
record_macro(Node *node, void *arg)
{
	ModelQuery *query = arg;
	Macro macro = macro_of_node(node);

	query->uses_window |= macro == MACRO_WINDOW_START || macro == MACRO_WINDOW_END;
	query->uses_history |= macro == MACRO_IS_INCREMENTAL || macro == MACRO_WATERMARK;
	return false;
}

static bool
is_var(Node *node, void *arg)
{
	return macro_of_node(node) == MACRO_VAR;
}

TimestampTz
macro_now(const MacroValues *macro_values)
{
	return macro_values != NULL && macro_values->now != 0 ? macro_values->now
														  : GetCurrentTransactionStartTimestamp();
}

TimestampTz
macro_as_of(const MacroValues *macro_values)
{
	return macro_values != NULL ? macro_values->run_started_at
								: GetCurrentTransactionStartTimestamp();
}

void
macro_bind(ModelQuery *query, Query *rewritten, const MacroValues *macro_values)
{
	MacroValues defaults = {.run_started_at = macro_as_of(NULL)};

	if (macro_values == NULL)
		macro_values = &defaults;
	query->definition = replace_in_copy(rewritten, replace_var, macro_values);
	query->tree = replace_in_copy(query->definition, replace_run_macro, macro_values);
	query->uses_vars = tree_visit(rewritten, is_var, NULL);
	tree_visit(query->definition, record_macro, query);
}

Query *
query_bind_window(const Query *tree, TimestampTz start, TimestampTz end)
{
	TimestampTz bounds[] = {start, end};

	return replace_in_copy(tree, replace_window, bounds);
}

bool
macro_reads_now(const Node *node)
{
	if (IsA(node, SQLValueFunction))
		return ((const SQLValueFunction *) node)->op <= SVFOP_LOCALTIMESTAMP_N;
	return IsA(node, FuncExpr) && (((const FuncExpr *) node)->funcid == F_NOW ||
								   ((const FuncExpr *) node)->funcid == F_TRANSACTION_TIMESTAMP);
}

static Node *
replace_now(Node *node, void *now)
{
	if (node == NULL)
		return NULL;
	if (IsA(node, Query))
		return (Node *) query_tree_mutator((Query *) node, replace_now, now, 0);
	if (!macro_reads_now(node))
		return expression_tree_mutator(node, replace_now, now);
	return coerce_to_target_type(NULL, clock_constant(*(TimestampTz *) now, LOCATION_OF_NOW),
								 TIMESTAMPTZOID, exprType(node), exprTypmod(node),
								 COERCION_EXPLICIT, COERCE_EXPLICIT_CAST, -1);
}

Query *
macro_bind_now(const Query *tree, TimestampTz now)
{
	return (Query *) replace_now(copyObjectImpl(tree), &now);
}

bool
macro_is_clock(const Node *node)
{
	return IsA(node, Const) && (((const Const *) node)->location == LOCATION_OF_NOW ||
								((const Const *) node)->location == LOCATION_OF_AS_OF);
}

static bool
is_clock(Node *node, void *arg)
{
	return macro_is_clock(node);
}

bool
macro_has_clock(const Node *node)
{
	return tree_visit(node, is_clock, NULL);
}

static bool
set_clock(Node *node, void *arg)
{
	const TimestampTz *times = arg;

	if (macro_is_clock(node))
		((Const *) node)->constvalue =
			TimestampTzGetDatum(times[((Const *) node)->location == LOCATION_OF_AS_OF]);
	return false;
}

Expr *
macro_set_clock(const Expr *expr, TimestampTz now, TimestampTz as_of)
{
	Expr *copy = copyObjectImpl(expr);
	TimestampTz times[] = {now, as_of};

	tree_visit(copy, set_clock, times);
	return copy;
}

static void
allow_at_transaction_end(XactEvent event, void *arg)
{
	forbidden_at_level = 0;
}

static void
allow_at_subtransaction_end(SubXactEvent event, SubTransactionId id, SubTransactionId parent,
							void *arg)
{
	if ((event == SUBXACT_EVENT_COMMIT_SUB || event == SUBXACT_EVENT_ABORT_SUB) &&
		GetCurrentTransactionNestLevel() <= forbidden_at_level)
		forbidden_at_level = 0;
}

void
query_forbid_macro_calls(bool forbid)
{
	static bool registered;

	if (!registered)
	{
		RegisterXactCallback(allow_at_transaction_end, NULL);
		RegisterSubXactCallback(allow_at_subtransaction_end, NULL);
		registered = true;
	}
	if (!forbid)
		forbidden_at_level = 0;
	else if (forbidden_at_level == 0)
		forbidden_at_level = GetCurrentTransactionNestLevel();
}

bool
query_macro_calls_forbidden(void)
{
	return forbidden_at_level != 0;
}
