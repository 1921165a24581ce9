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

#include "analyze/history/compile.h"
#include "analyze/history/tracked_sources.h"
#include "analyze/option_sql.h"
#include "catalog/options/options.h"
#include "plan/invalidation.h"
#include "project/graph.h"
#include "project/references.h"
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

typedef struct Trial
{
	const Model *model;
	Recipe *recipe;
	const DataTest *test;
} Trial;

static Bindings *
default_bindings(const Model *model)
{
	Bindings *bindings = palloc(sizeof(Bindings));

	*bindings = request_bindings(&(Request){.now = GetCurrentTimestamp()}, model);
	return bindings;
}

static void
analyze_only(void *arg)
{
	const Trial *trial = arg;

	(void) query_analyze(trial->model->query, default_bindings(trial->model));
}

static void
make_recipe(void *arg)
{
	Trial *trial = arg;
	Scope scope = model_enter(trial->model);

	trial->recipe = recipe_make(trial->model, default_bindings(trial->model));
	scope_leave(scope);
}

/* Whether it reads a model whose table is about to get other columns. */
static bool
has_pending_parent(const Model *model)
{
	ListCell *cell;

	foreach (cell, graph_named_relations(model))
	{
		Trial parent = {model_by_relation(lfirst_oid(cell)), NULL};

		if (parent.model != NULL && parent.model->id != model->id &&
			(scope_attempt(make_recipe, &parent) != NULL || !shape_fits(parent.recipe)))
			return true;
	}
	return false;
}

/* Whether an error message is about a missing relation, in a schema where a model could be. */
static bool
is_about_missing_name(const Model *model, const char *message)
{
	ListCell *cell;

	foreach (cell, reads_names(query_parse(model->query)->stmt))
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

/* Whether the query fails in a way that a parent model, once it is built, may mend. */
static bool
waits_for_parent(const Model *model)
{
	Trial trial = {model, NULL};
	ErrorData *error = scope_attempt(analyze_only, &trial);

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
	const Trial *trial = arg;

	probe_check(trial->recipe, trial->test);
}

/* Whether the test's error may be mended by a model that is yet to be defined or run. */
static bool
test_waits_for_model(const Trial *trial, const ErrorData *error)
{
	return error->sqlerrcode == ERRCODE_UNDEFINED_TABLE ||
		   (error->sqlerrcode == ERRCODE_UNDEFINED_COLUMN &&
			references_models(trial->model, trial->test) != NIL);
}

/* Whether the one missing relation that the test names is the model's own, yet to be created. */
static bool
misses_only_own_model(const Model *model, const DataTest *test)
{
	List *names = test->sql != NULL	 ? reads_names(query_parse(test->sql)->stmt)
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
check_tests(Recipe *recipe)
{
	List *waiting = NIL;
	ListCell *cell;

	foreach (cell, data_tests_of(recipe->model))
	{
		Trial trial = {recipe->model, recipe, lfirst(cell)};
		ErrorData *error;

		(void) screen_columns(recipe, trial.test);
		error = scope_attempt(try_test, &trial);
		if (error != NULL && !test_waits_for_model(&trial, error))
			ReThrowError(error);
		if (error != NULL && !misses_only_own_model(trial.model, trial.test))
			waiting = lappend(waiting, error);
	}
	return waiting;
}

static void
warn_of_blind_spots(const Recipe *recipe)
{
	const Model *model = recipe->model;
	const Tracking *tracking = tracking_assess(recipe);
	ListCell *cell;

	/* These are the user's own choice. */
	if (option_is(model, "track_changes", "false") ||
		(recipe->history != NULL && arrival_sources(recipe)->unfiltered == NULL))
		return;
	foreach (cell, tracking->blind_spots)
	{
		const BlindSpot *spot = lfirst(cell);

		ereport(WARNING,
				(errmsg("model \"%s\" cannot track %s", model->name, tracking_describe(spot)),
				 !strategy_in(model->strategy, FOR_STORED)
					 ? errdetail("Each run has to repeat its data tests.")
				 : recipe->calendar != NULL && tracking_is_limited_to_recent(model)
					 ? errdetail("A run finds such changes only within lookback and grace.")
				 : option_value(model, "grace") != NULL
					 ? errdetail("A run finds late rows only within grace.")
				 : option_value(model, "watermark") != NULL
					 ? errdetail("Each run has to read the whole query, to find late rows.")
					 : errdetail("Each run has to recompute the whole result."),
				 spot->hint != NULL ? errhint("%s", spot->hint) : 0));
	}
}

static void
warn_of_macro(const Model *model, const char *option, const char *piece)
{
	if (piece != NULL && clause_calls_macro(piece))
		ereport(WARNING,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("option \"%s\" of model \"%s\" cannot call incr.var or another macro",
						option, model->name),
				 errdetail("A run fails when it comes to that call."),
				 errhint("Call it in the query, and name that column in the option.")));
}

/* A history's writers take these options as text, in which nothing is replaced. */
static void
warn_of_macros(const Recipe *recipe)
{
	if (recipe->history == NULL)
		return;
	warn_of_macro(recipe->model, "delete_when", recipe->history->delete_when);
	warn_of_macro(recipe->model, "incremental_predicates", recipe->history->predicate);
	warn_of_macro(recipe->model, "dedup_order_by", recipe->history->order);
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
mention_zone(const Recipe *recipe, const char *client_zone)
{
	const char *zone = option_text(recipe->model, "timezone");
	TimestampTz now = GetCurrentTimestamp();
	TimestampTz later = now + 182 * USECS_PER_DAY;

	if (!strategy_in(recipe->model->strategy, FOR_STORED) ||
		(moment_of_instant(now, zone).wall == moment_of_instant(now, client_zone).wall &&
		 moment_of_instant(later, zone).wall == moment_of_instant(later, client_zone).wall) ||
		!depends_on_zone((Node *) recipe->query->tree, NULL))
		return;
	ereport(NOTICE, (errmsg("model \"%s\" runs in time zone %s, not in your %s",
							recipe->model->name, zone, client_zone),
					 errdetail("The result of its query may depend on the zone."),
					 errhint("The option timezone sets it.")));
}

static void
check_own_partitions(const Recipe *recipe)
{
	ListCell *cell;

	foreach (cell, recipe->query->relations)
	{
		if (get_rel_relispartition(lfirst_oid(cell)) &&
			list_member_oid(get_partition_ancestors(lfirst_oid(cell)), recipe->model->relid))
			ereport(ERROR, (errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
							errmsg("the query of model \"%s\" reads its own partition \"%s\"",
								   recipe->model->name, get_rel_name(lfirst_oid(cell))),
							errhint("Read the model's sources.")));
	}
}

List *
vet_validate(Recipe *recipe)
{
	List *waiting;

	check_own_partitions(recipe);
	readiness_check(recipe->model, recipe->bindings);
	query_check_privileges(recipe->query);
	waiting = check_tests(recipe);
	distribution_check(recipe);
	configuration_check(recipe);
	archive_check(recipe);
	return waiting;
}

Recipe *
vet_definition(const Model *model, const char *client_zone)
{
	Recipe *recipe;
	ListCell *cell;

	options_check_strategy(model);
	hooks_check(model);
	vars_check(option_object(model, "vars"), list_make1(unconstify(Model *, model)));
	foreach (cell, option_names(model, "run_by"))
		(void) get_role_oid(lfirst(cell), false);
	if (waits_for_parent(model))
		return NULL;

	recipe = recipe_make(model, default_bindings(model));
	foreach (cell, vet_validate(recipe))
		warn_unchecked(model, lfirst(cell));
	warn_of_macros(recipe);
	warn_of_blind_spots(recipe);
	mention_zone(recipe, client_zone);
	return recipe;
}
