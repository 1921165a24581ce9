/*
 * rollback.c
 *	  What becomes of the versions of a model that are not live.
 */
#include "postgres.h"

#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"

#include "capture/capture.h"
#include "catalog/lock.h"
#include "catalog/state/rollback.h"
#include "plan/definition/change.h"
#include "relation/copy_properties.h"
#include "relation/version/create.h"
#include "relation/version/switch.h"
#include "run/maintenance/cold_storage.h"
#include "run/rebuild/only_copy.h"
#include "run/rebuild/rollback.h"
#include "util/locks.h"

#define RETIRING_LOCK_TIMEOUT "2s"

typedef struct VersionCheckContext
{
	const Model *version;
	const MacroValues *macro_values;
	bool wanted;
} VersionCheckContext;

static void
check_version(void *arg)
{
	VersionCheckContext *context = arg;
	const DefinitionChange *change =
		change_assess(model_compile(context->version, context->macro_values), NULL);

	context->wanted = change->differences == NIL && change->ignored == NIL;
}

bool
old_versions_still_wanted(const Model *next, const MacroValues *macro_values)
{
	VersionCheckContext context = {next, macro_values, false};

	return try_in_subxact(check_version, &context) == NULL && context.wanted;
}

void
old_versions_drop(const Model *version)
{
	SavedContext scope;

	if (version == NULL)
		return;
	scope = scope_enter(version->owner);
	version_drop(version);
	scope_leave(scope);
}

void
old_versions_drop_all(int32 model_id)
{
	const Model *retired;

	old_versions_drop(model_by_id(model_id, VERSION_NEXT));
	old_versions_drop(model_by_id(model_id, VERSION_PREVIOUS));
	while ((retired = model_by_id(model_id, VERSION_RETIRED)) != NULL)
		old_versions_drop(retired);
}

/*
 * A source may have lost rows after a rollback, and before the live version read them.  Then the
 * table of the version that was left is moved beside the model's, which saves it from being
 * dropped.
 */
static void
retire(const Model *version, const Model *live)
{
	int64 rows = rollback_has_left(version->version_id) ? only_copy_count(version, live) : 0;
	Oid home = get_rel_namespace(live->relid);

	if (rows > 0 && get_rel_namespace(version->relid) != home)
	{
		List *tables = find_all_inheritors(version->relid, NoLock, NULL);
		ListCell *cell;

		lock_relations(tables, AccessExclusiveLock);
		foreach (cell, tables)
			switch_move_to_schema(lfirst_oid(cell), home);
		ereport(WARNING,
				(errmsg("the previous version of model \"%s\" is kept as table %s", live->name,
						sql_relation_name(version->relid)),
				 errdetail_plural(INT64_FORMAT " of its rows exists nowhere else.",
								  INT64_FORMAT " of its rows exist nowhere else.", rows, rows),
				 errhint("Copy the rows that you need to the model, and drop the table.")));
	}
	old_versions_drop(version);
}

static bool
still_keeps(const Model *keeper, TimestampTz since)
{
	Interval period = keeper->options.keep_previous.value;

	return keeper->options.keep_previous.text != NULL &&
		   GetCurrentTimestamp() < DatumGetTimestampTz(DirectFunctionCall2(
									   timestamptz_pl_interval, TimestampTzGetDatum(since),
									   IntervalPGetDatum(&period)));
}

void
old_versions_retire(const Model *live)
{
	const Model *previous = model_by_id(live->model_id, VERSION_PREVIOUS);
	const Model *retired;
	TimestampTz since;

	Assert(lock_run_is_held(live->model_id));

	/* It needs the sources to itself for a moment, but can wait for another run. */
	scope_set("lock_timeout", RETIRING_LOCK_TIMEOUT);
	while ((retired = model_by_id(live->model_id, VERSION_RETIRED)) != NULL)
		retire(retired, live);
	if (previous == NULL)
		return;
	since = model_changed_at(previous);

	/* After a rollback, it is the version that was left which has the option. */
	if (still_keeps(live->options.keep_previous.text != NULL ? live : previous, since))
		capture_remove(previous->version_id);
	else
		retire(previous, live);
}

static void
take_structure(void *arg)
{
	Model **pair = arg;

	copy_indexes_and_constraints(model_compile(pair[0], NULL), pair[1]->relid);
}

/* Whoever gave the model away did not give away the rows that it had before. */
static void
check_same_owner(const Model *live, const Model *previous)
{
	if (previous->owner != live->owner)
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("the previous version of model \"%s\" belongs to role \"%s\"", live->name,
						GetUserNameFromId(previous->owner, false)),
				 errhint("Give %s, its partitions and its schema to the model's owner as well.",
						 sql_relation_name(previous->relid))));
}

/* They are not copied, since they follow the definition that is being undone. */
static void
check_no_row_is_lost(const Model *live, const Model *previous)
{
	int64 rows = only_copy_count(live, previous);

	if (rows > 0)
		ereport(
			ERROR,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg("cannot roll back model \"%s\", because it would lose rows", live->name),
			 errdetail_plural(
				 INT64_FORMAT " of its rows is neither in its sources nor in the previous version.",
				 INT64_FORMAT
				 " of its rows are neither in its sources nor in the previous version.",
				 rows, rows),
			 errhint("Copy them to %s first, or let them go with discard_rows => true.",
					 sql_relation_name(previous->relid))));
}

void
old_versions_roll_back(const Model *model, bool discard_rows)
{
	Model *live = lock_for_change(model);
	Model *previous = model_by_id(live->model_id, VERSION_PREVIOUS);
	const BuiltDefinition *built = built_definition_read(live);
	Model as_built = built != NULL ? built->model : *live;
	SavedContext scope;
	ErrorData *error;

	if (previous == NULL)
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("model \"%s\" has no previous version", live->name),
				 errhint("With the option keep_previous, a rebuild keeps the old one for that "
						 "long.")));
	check_same_owner(live, previous);
	if (!discard_rows)
		check_no_row_is_lost(live, previous);
	old_versions_drop(model_by_id(live->model_id, VERSION_NEXT));
	cold_storage_step_fill_previous(live, previous);

	/* An index that does not suit the old rows must not stand in the way back. */
	scope = model_enter(&as_built);
	error = try_in_subxact(take_structure, (Model *[]){&as_built, previous});
	if (error != NULL)
		ereport(WARNING, (errmsg("the previous version of model \"%s\" may lack indexes or "
								 "constraints that were added since",
								 live->name),
						  errdetail("%s", error->message)));
	switch_versions(live, previous, SWITCH_RELATIONS);
	scope_leave(scope);
	rollback_mark(live->version_id, !discard_rows);
	rollback_mark(previous->version_id, false);
}
