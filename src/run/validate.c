/*
 * validate.c
 *	  Checking a definition before it is stored.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/partition.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_proc.h"
#include "nodes/nodeFuncs.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"

#include "analyze/history/tracked_sources.h"
#include "analyze/option_sql.h"
#include "catalog/options/options.h"
#include "project/graph.h"
#include "project/refs.h"
#include "project/vars.h"
#include "relation/config/reconcile.h"
#include "relation/distribute.h"
#include "relation/partition/archive.h"
#include "relation/relation.h"
#include "run/datatest/evaluate.h"
#include "run/hooks.h"
#include "run/readiness.h"
#include "run/request.h"
#include "run/validate.h"

typedef struct ValidateContext
{
	const Model *model;
	CompiledModel *compiled;
	const DataTest *test;
} ValidateContext;

static MacroValues *
default_macro_values(const Model *model)
{
	MacroValues *macro_values = palloc(sizeof(MacroValues));

	*macro_values = request_macro_values(&(RunRequest){.now = GetCurrentTimestamp()}, model);
	return macro_values;
}

static void
analyze_only(void *arg)
{
	const ValidateContext *context = arg;

	(void) query_analyze(context->model->query, default_macro_values(context->model));
}

static void
make_compiled(void *arg)
{
	ValidateContext *context = arg;
	SavedContext scope = model_enter(context->model);

	context->compiled = model_compile(context->model, default_macro_values(context->model));
	scope_leave(scope);
}

/* Whether it reads a model whose table is about to get other columns. */
static bool
has_pending_parent(const Model *model)
{
	ListCell *cell;

	foreach (cell, graph_named_relations(model))
	{
		ValidateContext parent = {model_by_relation(lfirst_oid(cell)), NULL};

		if (parent.model != NULL && parent.model->version_id != model->version_id &&
			(try_in_subxact(make_compiled, &parent) != NULL ||
			 !model_relation_fits(parent.compiled)))
			return true;
	}
	return false;
}

/*
 * Whether an error is about a missing relation, in a schema where a model could be.  Its SQLSTATE
 * also stands for a wrong alias, and it has no field for the name.  So the message is searched, but
 * only for a name that the user typed, which any translation has.  A false match only turns the
 * error into a warning; the model's first run raises it again.
 */
static bool
is_about_missing_name(const Model *model, const char *message)
{
	ListCell *cell;

	foreach (cell, refs_names(query_parse(model->query)->stmt))
	{
		RangeVar *name = lfirst(cell);
		char *typed =
			name->schemaname ? psprintf("%s.%s", name->schemaname, name->relname) : name->relname;

		if (strstr(message, typed) != NULL && !OidIsValid(RangeVarGetRelid(name, NoLock, true)) &&
			(name->schemaname == NULL || OidIsValid(get_namespace_oid(name->schemaname, true))))
			return true;
	}
	return false;
}

static void
warn_unchecked(const Model *model, const ErrorData *error)
{
	ereport(WARNING, (errcode(error->sqlerrcode),
					  errmsg("model \"%s\" cannot be checked yet: %s", model->name, error->message),
					  errhint("If that comes from a model that is yet to be defined or run, all is "
							  "well. Otherwise the run will fail.")));
}

/* Whether a relation's having other columns, or other types, can give this error. */
static bool
is_about_columns(const ErrorData *error)
{
	switch (error->sqlerrcode)
	{
		case ERRCODE_AMBIGUOUS_COLUMN:
		case ERRCODE_CANNOT_COERCE:
		case ERRCODE_DATATYPE_MISMATCH:
		case ERRCODE_INVALID_OBJECT_DEFINITION:
		case ERRCODE_INVALID_TEXT_REPRESENTATION:
		case ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE: /* of an ephemeral model */
		case ERRCODE_UNDEFINED_COLUMN:
		case ERRCODE_UNDEFINED_FUNCTION:
			return true;
		default:
			return false;
	}
}

/* Whether the query fails in a way that a parent model, once it is built, may fix. */
static bool
waits_for_parent(const Model *model)
{
	ValidateContext context = {model, NULL};
	ErrorData *error = try_in_subxact(analyze_only, &context);

	if (error == NULL)
		return false;
	if (!(error->sqlerrcode == ERRCODE_UNDEFINED_TABLE &&
		  is_about_missing_name(model, error->message)) &&
		!(is_about_columns(error) && has_pending_parent(model)))
		ReThrowError(error);
	warn_unchecked(model, error);
	return true;
}

static void
try_test(void *arg)
{
	const ValidateContext *context = arg;

	evaluate_check(context->compiled, context->test);
}

/* Whether the test's error may be fixed by a model that is yet to be defined or run. */
static bool
test_waits_for_model(const ValidateContext *context, const ErrorData *error)
{
	return error->sqlerrcode == ERRCODE_UNDEFINED_TABLE ||
		   (error->sqlerrcode == ERRCODE_UNDEFINED_COLUMN &&
			test_refs_models(context->model, context->test) != NIL);
}

/* Whether the one missing relation that the test names is the model's own, yet to be created. */
static bool
misses_only_own_model(const Model *model, const DataTest *test)
{
	List *names = test->sql != NULL	 ? refs_names(query_parse(test->sql)->stmt)
				  : test->to != NULL ? list_make1(model_parse_name(test->to))
									 : NIL;
	bool misses_own = false;
	ListCell *cell;

	foreach (cell, names)
	{
		const RangeVar *name = lfirst(cell);

		if (OidIsValid(RangeVarGetRelid(name, NoLock, true)) ||
			(test->sql != NULL && strcmp(name->relname, "slice") == 0))
			continue;
		if (strcmp(name->relname, model->name) != 0)
			return false;
		misses_own = true;
	}
	return misses_own;
}

/* Returns the errors of those that have to wait for another model. */
static List *
check_tests(CompiledModel *compiled)
{
	List *waiting = NIL;
	ListCell *cell;

	foreach (cell, data_tests_of(compiled->model))
	{
		ValidateContext context = {compiled->model, compiled, lfirst(cell)};
		ErrorData *error;

		(void) test_before_write_columns(compiled, context.test);
		error = try_in_subxact(try_test, &context);
		if (error != NULL && !test_waits_for_model(&context, error))
			ReThrowError(error);
		if (error != NULL && !misses_only_own_model(context.model, context.test))
			waiting = lappend(waiting, error);
	}
	return waiting;
}

static void
warn_of_untracked_inputs(const CompiledModel *compiled)
{
	const Model *model = compiled->model;
	const Tracking *tracking = tracking_assess(compiled);
	ListCell *cell;

	/* These are the user's own choice. */
	if (model->options.track_changes == TRACK_CHANGES_FALSE ||
		(compiled->history != NULL && history_sources(compiled)->unfiltered == NULL))
		return;
	foreach (cell, tracking->untracked)
	{
		const UntrackedInput *input = lfirst(cell);

		ereport(WARNING,
				(errmsg("model \"%s\" cannot track %s", model->name, tracking_describe(input)),
				 !model->strategy->stored ? errdetail("Each run has to repeat its data tests.")
				 : compiled->calendar != NULL && tracking_is_limited_to_recent(model)
					 ? errdetail("A run finds such changes only within lookback and grace.")
				 : model->options.grace != NULL
					 ? errdetail("A run finds late rows only within grace.")
				 : model->options.watermark != NULL
					 ? errdetail("Each run has to read the whole query, to find late rows.")
					 : errdetail("Each run has to recompute the whole result."),
				 input->hint != NULL ? errhint("%s", input->hint) : 0));
	}
}

static void
warn_of_macro(const Model *model, const char *option, const char *piece)
{
	if (piece != NULL && option_sql_calls_macro(piece))
		ereport(WARNING,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("option \"%s\" of model \"%s\" cannot call incr.var or another macro",
						option, model->name),
				 errdetail("A run fails when it comes to that call."),
				 errhint("Call it in the query, and name that column in the option.")));
}

/* A history's writers take these options as text, in which nothing is replaced. */
static void
warn_of_macros(const CompiledModel *compiled)
{
	if (compiled->history == NULL)
		return;
	warn_of_macro(compiled->model, "delete_when", compiled->history->delete_when);
	warn_of_macro(compiled->model, "incremental_predicates", compiled->history->predicate);
	warn_of_macro(compiled->model, "dedup_order_by", compiled->history->order);
}

/* Whether it calls something on a timestamptz, or makes one, that is only stable. */
static bool
is_stable_on_instants(Oid function, void *arg)
{
	Oid *types;
	int count;
	bool touches = get_func_signature(function, &types, &count) == TIMESTAMPTZOID && count > 0;

	for (int i = 0; i < count; i++)
		touches = touches || types[i] == TIMESTAMPTZOID;
	return touches && func_volatile(function) == PROVOLATILE_STABLE &&
		   get_func_namespace(function) == PG_CATALOG_NAMESPACE;
}

static bool
depends_on_zone(Node *node, void *arg)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, depends_on_zone, arg, 0);
	return check_functions_in_node(node, is_stable_on_instants, arg) ||
		   expression_tree_walker(node, depends_on_zone, arg);
}

static void
mention_zone(const CompiledModel *compiled, const char *client_zone)
{
	const char *zone = compiled->model->options.timezone;
	TimestampTz now = GetCurrentTimestamp();
	TimestampTz later = now + 182 * USECS_PER_DAY;

	if (!compiled->model->strategy->stored ||
		(zoned_time_of_instant(now, zone).wall == zoned_time_of_instant(now, client_zone).wall &&
		 zoned_time_of_instant(later, zone).wall ==
			 zoned_time_of_instant(later, client_zone).wall) ||
		!depends_on_zone((Node *) compiled->query->tree, NULL))
		return;
	ereport(NOTICE, (errmsg("model \"%s\" runs in time zone %s, not in your %s",
							compiled->model->name, zone, client_zone),
					 errdetail("The result of its query may depend on the zone."),
					 errhint("The option timezone sets it.")));
}

static void
check_own_partitions(const CompiledModel *compiled)
{
	ListCell *cell;

	foreach (cell, compiled->query->relations)
	{
		if (get_rel_relispartition(lfirst_oid(cell)) &&
			list_member_oid(get_partition_ancestors(lfirst_oid(cell)), compiled->model->relid))
			ereport(ERROR, (errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
							errmsg("the query of model \"%s\" reads its own partition \"%s\"",
								   compiled->model->name, get_rel_name(lfirst_oid(cell))),
							errhint("Read the model's sources.")));
	}
}

List *
validate_model(CompiledModel *compiled)
{
	List *waiting;

	check_own_partitions(compiled);
	readiness_check(compiled->model, compiled->macro_values);
	query_check_privileges(compiled->query);
	waiting = check_tests(compiled);
	distribution_check(compiled);
	configuration_check(compiled);
	archive_check(compiled);
	return waiting;
}

CompiledModel *
validate_definition(const Model *model, const char *client_zone)
{
	CompiledModel *compiled;
	ListCell *cell;

	options_check_strategy(model);
	hooks_check(model);
	vars_check(model->options.vars, list_make1(unconstify(Model *, model)));
	foreach (cell, model->options.run_by)
		(void) get_role_oid(lfirst(cell), false);
	if (waits_for_parent(model))
		return NULL;

	compiled = model_compile(model, default_macro_values(model));
	foreach (cell, validate_model(compiled))
		warn_unchecked(model, lfirst(cell));
	warn_of_macros(compiled);
	warn_of_untracked_inputs(compiled);
	mention_zone(compiled, client_zone);
	return compiled;
}
