/*
 * modified.c
 *	  Whether a model's definition differs from what was last built.
 */
#include "postgres.h"

#include "analyze/recipe.h"
#include "catalog/ledger.h"
#include "catalog/options.h"
#include "catalog/project.h"
#include "plan/change.h"
#include "plan/modified.h"
#include "write/configuration.h"

typedef struct Comparison
{
	const Model *model;
	bool same;
} Comparison;

bool
model_is_new(const Model *model)
{
	return !project_is_built(model->id);
}

/* As the model's owner. */
static Recipe *
plain_recipe(const Model *model)
{
	JsonbValue *vars = option_value(model, "vars");
	Bindings *bindings = palloc0(sizeof(Bindings));

	bindings->run_started_at = GetCurrentTimestamp();
	bindings->vars = vars != NULL ? JsonbValueToJsonb(vars) : NULL;
	return recipe_make(model, bindings);
}

static bool
same_as_built(const Model *model)
{
	Scope scope = model_enter(model);
	const Recipe *recipe = plain_recipe(model);
	bool same = change_assess(recipe, NULL)->remedy == REMEDY_NONE &&
				configuration_differences(recipe) == NIL;

	scope_leave(scope);
	return same;
}

/* Only an abort gives the locks back, and a worker of this caller may need stronger ones. */
static void
compare_and_abort(void *arg)
{
	Comparison *comparison = arg;

	comparison->same = same_as_built(comparison->model);
	elog(ERROR, "the comparison is over");
}

bool
model_is_modified(const Model *model)
{
	Comparison comparison = {model, false};
	ErrorData *error;

	if (model_is_new(model))
		return true;
	error = scope_attempt(compare_and_abort, &comparison);
	if (error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE ||
		error->sqlerrcode == ERRCODE_T_R_DEADLOCK_DETECTED)
		ReThrowError(error);
	return !comparison.same;
}
