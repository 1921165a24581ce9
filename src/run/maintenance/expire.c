/*
 * expire.c
 *	  Dropping the rows of a mirror that has not been run for its expires_after.
 *
 * A child checks its sources once, as its run begins.  That is enough because a parent expires only
 * under the run locks of all its children.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"

#include "capture/capture.h"
#include "capture/write_guard.h"
#include "catalog/lock.h"
#include "catalog/state/freshness.h"
#include "project/graph.h"
#include "run/maintenance/expire.h"
#include "util/scope.h"

static void
raise_in_use(void)
{
	ereport(ERROR, (errcode(ERRCODE_LOCK_NOT_AVAILABLE), errmsg("the model is in use")));
}

/* The relation is locked before the children are listed, so that no new one slips through. */
static void
lock_out_users(const Model *model)
{
	ListCell *cell;

	if (!lock_run(model, false, false))
		raise_in_use();
	foreach (cell, find_all_inheritors(model->relid, NoLock, NULL))
	{
		if (!ConditionalLockRelationOid(lfirst_oid(cell), AccessExclusiveLock))
			raise_in_use();
	}
	foreach (cell, model_list())
	{
		const Model *other = lfirst(cell);

		if (list_member_oid(graph_relations(other), model->relid) && !lock_run(other, false, false))
			raise_in_use();
	}
}

static void
empty_relation(const Model *model)
{
	const char *name = sql_relation_name(model->relid);

	if (get_rel_relkind(model->relid) == RELKIND_MATVIEW)
	{
		sql_run(psprintf("REFRESH MATERIALIZED VIEW %s WITH NO DATA", name), NULL);
		return;
	}
	write_guard_open(model);
	sql_run(psprintf("TRUNCATE %s", name), NULL);
	write_guard_close();
	write_guard_repair(model);
}

/* Its triggers go too, so that the change log stops growing for a model that nobody runs. */
static void
expire(void *arg)
{
	const Model *model = arg;
	SavedContext scope = model_enter(model);

	scope_set("lock_timeout", "100ms");
	lock_out_users(model);

	/* A run may have ended meanwhile. */
	if (list_member_int(freshness_list_due(), model->version_id))
	{
		capture_remove(model->version_id);
		empty_relation(model);
		freshness_record_expiry(model);
		ereport(NOTICE, (errmsg("model \"%s\" has expired, and its rows are dropped", model->name),
						 errdetail("It was not run for %s. Its next run builds it again.",
								   model->options.expires_after.text)));
	}
	scope_leave(scope);
}

static bool
is_among(const Model *model, const List *models)
{
	const ListCell *cell;

	foreach (cell, models)
	{
		if (((Model *) lfirst(cell))->model_id == model->model_id)
			return true;
	}
	return false;
}

void
expire_sweep(const List *spared)
{
	ListCell *cell;

	foreach (cell, freshness_list_due())
	{
		Model *model = model_by_version(lfirst_int(cell));
		const ErrorData *error;

		if (model == NULL || !has_privs_of_role(GetUserId(), model->owner) ||
			is_among(model, spared))
			continue;
		error = try_in_subxact(expire, model);
		if (error != NULL && error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE)
			ereport(WARNING,
					(errcode(error->sqlerrcode),
					 errmsg("could not drop the rows of expired model \"%s\"", model->name),
					 errdetail("%s", failure_text(error))));
	}
}

void
expire_check_sources(const CompiledModel *compiled)
{
	ListCell *cell;

	if (!compiled->model->strategy->stored)
		return;
	foreach (cell, freshness_list_expired())
	{
		const Model *parent = model_by_id(lfirst_int(cell), VERSION_LIVE);
		ListCell *member;

		if (parent == NULL || parent->model_id == compiled->model->model_id)
			continue;
		foreach (member, find_all_inheritors(parent->relid, NoLock, NULL))
		{
			if (list_member_oid(compiled->query->relations, lfirst_oid(member)))
				ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
								errmsg("model \"%s\" reads model \"%s\", which has expired",
									   compiled->model->name, parent->name),
								errhint("Run \"%s\" first, to build it again.", parent->name)));
		}
	}
}
