/*
 * tuning.c
 *	  The option settings.
 *
 * Only settings that decide how the work is done are allowed.  A list of those to refuse would miss
 * what a new server or another extension brings, such as a variable that a row policy reads.
 */
#include "postgres.h"

#include <fnmatch.h>

#include "storage/proc.h"

#include "catalog/options.h"
#include "catalog/tuning.h"
#include "util/json.h"

static const char *const allowed[] = {
	/* Memory and disk */
	"work_mem",
	"maintenance_work_mem",
	"hash_mem_multiplier",
	"temp_file_limit",
	"temp_tablespaces",
	"backend_flush_after",
	"default_toast_compression",
	"wal_compression",
	"gin_pending_list_limit",
	"io_combine_limit",
	"*_io_concurrency",
	/* Planning */
	"enable_*",
	"*_cost",
	"*_collapse_limit",
	"geqo*",
	"jit*",
	"constraint_exclusion",
	"default_statistics_target",
	"effective_cache_size",
	"plan_cache_mode",
	"recursive_worktable_factor",
	/* Parallel query */
	"max_parallel_*",
	"min_parallel_*",
	"parallel_leader_participation",
	/* Waiting */
	"lock_timeout",
	"deadlock_timeout",
};

static bool
is_allowed(const char *name)
{
	for (size_t i = 0; strchr(name, '.') == NULL && i < lengthof(allowed); i++)
	{
		if (fnmatch(allowed[i], name, 0) == 0)
			return true;
	}
	return false;
}

static void
name_option(void *name)
{
	errcontext("option settings of model \"%s\"", (const char *) name);
}

static void
apply(const char *name, const char *value)
{
	if (!is_allowed(name))
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("a model cannot set \"%s\"", name),
				 errdetail("It may only set what cannot change its result or its rights: memory, "
						   "planning, JIT, parallel query, compression and lock_timeout."),
				 errhint("The option timezone sets its zone, and vars gives it values.")));
	scope_set(name, value);
	if (strcmp(name, "lock_timeout") == 0 && LockTimeout == 0)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("a model cannot turn lock_timeout off"),
						errdetail("Nothing else ends a deadlock between a worker and its caller."),
						errhint("Give it a long time, such as \"1h\".")));
}

void
tuning_apply(const Model *model)
{
	ErrorContextCallback context = {error_context_stack, name_option, model->name};
	ListCell *cell;

	error_context_stack = &context;
	foreach (cell, json_members(option_value(model, "settings")))
	{
		const JsonMember *setting = lfirst(cell);

		apply(setting->key, json_scalar(setting->value));
	}
	error_context_stack = context.previous;
}
