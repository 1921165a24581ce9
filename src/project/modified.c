/*
 * modified.c
 *	  Whether a model's definition differs from what was last built.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "analyze/compile.h"
#include "catalog/lock.h"
#include "catalog/options/options.h"
#include "catalog/options/tests.h"
#include "catalog/project.h"
#include "plan/definition/change.h"
#include "project/modified.h"
#include "project/sandbox.h"
#include "relation/config/reconcile.h"
#include "util/failure.h"

typedef struct Comparison
{
	const Model *model;
	const SandboxModel *trial;
	bool same;
} Comparison;

bool
model_is_new(const Model *model, const SandboxModel *trial)
{
	return trial != NULL ? sandbox_model_production(model) == NULL : !project_is_built(model->id);
}

/* As the model's owner. */
static CompiledModel *
plain_compiled(const Model *model)
{
	MacroValues *macro_values = palloc0(sizeof(MacroValues));

	macro_values->run_started_at = GetCurrentTimestamp();
	macro_values->vars = option_object(model, "vars");
	return model_compile(model, macro_values);
}

static bool
same_as_built(const Model *model)
{
	SavedContext scope = model_enter(model);
	const CompiledModel *compiled = plain_compiled(model);
	const DefinitionChange *change = change_assess(compiled, NULL);
	bool same = (change->method == METHOD_NONE || change->aspects == ASPECT_SERVER) &&
				configuration_differences(compiled) == NIL && change->built != NULL &&
				data_tests_equal(&change->built->model, model);

	scope_leave(scope);
	return same;
}

static char *
meaning_of(const Model *model)
{
	SavedContext scope = model_enter(model);
	const CompiledModel *compiled = plain_compiled(model);
	uint64 objects;
	char *meaning = query_fingerprint(compiled->declared, &objects);

	scope_leave(scope);
	return psprintf("%s " UINT64_FORMAT " %s", meaning, objects,
					model_relation_column_list(compiled->given));
}

/* Both are read against production, so that a changed parent does not change its child. */
static bool
same_as_twin(const Model *model, const SandboxModel *trial)
{
	const Model *given = sandbox_bind(model, trial, InvalidOid, PREFER_NONE);
	Model *twin = sandbox_model_production(model);

	if (twin == NULL || !model_may_read(twin, GetUserId()))
		return false;
	twin->config = sandbox_confine(twin->config);
	return compareJsonbContainers(&given->config->root, &twin->config->root) == 0 &&
		   strcmp(meaning_of(given), meaning_of(twin)) == 0;
}

static void
compare(void *arg)
{
	Comparison *comparison = arg;

	comparison->same = comparison->trial != NULL
						   ? same_as_twin(comparison->model, comparison->trial)
						   : same_as_built(lock_live_version(comparison->model));
}

bool
model_is_modified(const Model *model, const SandboxModel *trial)
{
	Comparison comparison = {model, trial, false};
	ErrorData *error;

	if (model_is_new(model, trial))
		return true;

	/* A worker of this caller may need stronger locks than the comparison takes. */
	error = dry_run_in_subxact(compare, &comparison);
	if (error != NULL && failure_is_contention(error))
		ReThrowError(error);
	return !comparison.same;
}
