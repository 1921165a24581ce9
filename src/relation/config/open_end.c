/*
 * open_end.c
 *	  The option valid_to_current: the time at which a snapshot's open versions end.
 */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "analyze/history/compile.h"
#include "relation/config/config_diff.h"
#include "relation/target.h"

/* Its subject is the old end. */
static void
renew_open_ends(const CompiledModel *compiled, ConfigAction *action)
{
	const char *end = quote_identifier(NameStr(compiled->history->meta[META_VALID_TO]->attname));
	const char *time = compiled->model->options.valid_to_current;

	target_run(compiled,
			   psprintf("UPDATE %s SET %s = %s WHERE %s OPERATOR(pg_catalog.=) %s",
						sql_relation_name(compiled->model->relid), end,
						time != NULL ? quote_literal_cstr(time) : "NULL", end,
						quote_literal_cstr(action->subject)),
			   NULL, NULL);
}

/* The open end as a value of its column, which depends on the time zone too; NULL with none. */
static const char *
exact_open_end(const CompiledModel *compiled)
{
	const char *time = compiled->model->options.valid_to_current;
	Oid type = getBaseType(compiled->history->meta[META_VALID_TO]->atttypid);
	const Const *value =
		time != NULL && axis_accepts_type(type) ? watermark_from_text(type, time) : NULL;

	return value != NULL ? watermark_to_text(value) : NULL;
}

/* Versions that were left with an old open end would count as closed, at that time. */
void
open_end_compare(ConfigDiff *diff)
{
	const ManagedObject *old = config_diff_claim(diff, MANAGED_OPEN_END, "");
	const char *wanted = exact_open_end(diff->compiled);
	ConfigAction action = {
		.needed = true, .make = renew_open_ends, .record = {MANAGED_OPEN_END, "", wanted}};

	if (old != NULL && (wanted == NULL || strcmp(old->value, wanted) != 0))
	{
		action.phrase = psprintf("end the open versions with %s", wanted != NULL ? wanted : "NULL");
		action.subject = pstrdup(old->value);
	}
	config_diff_add(diff, old, action);
}
