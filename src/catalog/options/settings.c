/*
 * settings.c
 *	  The settings under which a model's SQL runs.
 *
 * The option "settings" may set only those on a list, which decide how the work is done and not its
 * result.  A list of forbidden ones would miss what a new server or another extension brings, such
 * as a variable that a row policy reads.
 */
#include "postgres.h"

#include <fnmatch.h>

#include "storage/proc.h"

#include "catalog/options/settings.h"
#include "util/json.h"
#include "util/owner_settings.h"

/* These change what a query means or returns, and are the same for every model. */
static const char *const pinned_settings[][2] = {
	{"array_nulls", "on"},
	{"bytea_output", "hex"},
	{"extra_float_digits", "1"},
	{"intervalstyle", "postgres"},
	{"quote_all_identifiers", "off"},
	{"row_security", "on"},
	{"standard_conforming_strings", "on"},
	{"transform_null_equals", "off"},
	{"xmlbinary", "base64"},
	{"xmloption", "content"},
};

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
settings_error_context(void *name)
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

static bool
is_set_by_model(const char *name)
{
	for (size_t i = 0; i < lengthof(pinned_settings); i++)
	{
		if (pg_strcasecmp(name, pinned_settings[i][0]) == 0)
			return true;
	}
	return pg_strcasecmp(name, "search_path") == 0 || pg_strcasecmp(name, "timezone") == 0 ||
		   pg_strcasecmp(name, "datestyle") == 0;
}

static void
apply_option(const Model *model)
{
	ErrorContextCallback context = {error_context_stack, settings_error_context, model->name};
	ListCell *cell;

	error_context_stack = &context;
	foreach (cell, json_members(model->options.settings))
	{
		const JsonMember *setting = lfirst(cell);

		apply(setting->key, json_scalar(setting->value));
	}
	error_context_stack = context.previous;
}

void
model_settings_apply(const Model *model)
{
	/* Named last, the caller's temporary tables hide nothing. */
	scope_set("search_path", model->search_path[0] != '\0'
								 ? psprintf("%s, pg_temp", model->search_path)
								 : "pg_catalog, pg_temp");
	scope_set("timezone", model->options.timezone);
	scope_set("datestyle", model->date_style);
	for (size_t i = 0; i < lengthof(pinned_settings); i++)
		scope_set(pinned_settings[i][0], pinned_settings[i][1]);
	owner_settings_apply(is_set_by_model);
	apply_option(model);
}
