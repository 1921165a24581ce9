/*
 * succession.c
 *	  What becomes of the versions of a model that are not live.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/fmgrprotos.h"

#include "capture/capture.h"
#include "catalog/lock.h"
#include "catalog/options.h"
#include "plan/change.h"
#include "run/retention.h"
#include "run/succession.h"
#include "write/heir.h"
#include "write/switch.h"
#include "write/version.h"

#define RETIRING_LOCK_TIMEOUT "2s"

typedef struct Review
{
	const Model *version;
	const Bindings *bindings;
	bool wanted;
} Review;

static void
review_version(void *arg)
{
	Review *review = arg;
	const Change *change = change_assess(recipe_make(review->version, review->bindings), NULL);

	review->wanted = change->differences == NIL && change->ignored == NIL;
}

bool
succession_still_wanted(const Model *next, const Bindings *bindings)
{
	Review review = {next, bindings, false};

	return scope_attempt(review_version, &review) == NULL && review.wanted;
}

void
succession_drop(const Model *version)
{
	Scope scope;

	if (version == NULL)
		return;
	scope = scope_enter(version->owner);
	version_drop(version);
	scope_leave(scope);
}

static void
drop_retired(int32 identity)
{
	const Model *retired;

	while ((retired = model_by_identity(identity, STANDING_RETIRED)) != NULL)
		succession_drop(retired);
}

void
succession_drop_all(int32 identity)
{
	succession_drop(model_by_identity(identity, STANDING_NEXT));
	succession_drop(model_by_identity(identity, STANDING_PREVIOUS));
	drop_retired(identity);
}

static bool
still_keeps(const Model *keeper, TimestampTz since)
{
	Interval period = option_interval(keeper, "keep_previous");

	return option_value(keeper, "keep_previous") != NULL &&
		   GetCurrentTimestamp() < DatumGetTimestampTz(DirectFunctionCall2(
									   timestamptz_pl_interval, TimestampTzGetDatum(since),
									   IntervalPGetDatum(&period)));
}

void
succession_retire(const Model *live)
{
	const Model *previous = model_by_identity(live->identity, STANDING_PREVIOUS);
	TimestampTz since;

	/* It needs the sources to itself for a moment, but can wait for another run. */
	scope_set("lock_timeout", RETIRING_LOCK_TIMEOUT);
	drop_retired(live->identity);
	if (previous == NULL)
		return;
	since = model_changed_at(previous);

	/* After a rollback, it is the version that was left which has the option. */
	if (still_keeps(option_value(live, "keep_previous") != NULL ? live : previous, since))
		capture_remove(previous->id);
	else
		succession_drop(previous);
}

static void
take_structure(void *arg)
{
	Model **pair = arg;

	heir_take_structure(recipe_make(pair[0], NULL), pair[1]->relid);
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

void
succession_roll_back(const Model *model)
{
	Model *live = lock_for_change(model);
	Model *previous = model_by_identity(live->identity, STANDING_PREVIOUS);
	const Build *built = build_read(live);
	Model as_built = built != NULL ? built->model : *live;
	Scope scope;
	ErrorData *error;

	if (previous == NULL)
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("model \"%s\" has no previous version", live->name),
				 errhint("With the option keep_previous, a rebuild keeps the old one for that "
						 "long.")));
	check_same_owner(live, previous);
	succession_drop(model_by_identity(live->identity, STANDING_NEXT));
	retention_fill_previous(live, previous);

	/* An index that does not suit the old rows must not stand in the way back. */
	scope = model_enter(&as_built);
	error = scope_attempt(take_structure, (Model *[]){&as_built, previous});
	if (error != NULL)
		ereport(WARNING, (errmsg("the previous version of model \"%s\" may lack indexes or "
								 "constraints that were added since",
								 live->name),
						  errdetail("%s", error->message)));
	switch_versions(live, previous, false);
	scope_leave(scope);
	if (strategy_in(live->strategy, FOR_HISTORIES))
		ereport(WARNING,
				(errmsg("rows that model \"%s\" gained since its last switch are only in %s",
						live->name, sql_relation_name(live->relid)),
				 errhint("Copy those that its sources no longer have, before keep_previous "
						 "runs out.")));
}
