/*
 * rewrite.c
 *	  Giving a model's table or partition a new file with the same rows, in nobody's way.
 */
#include "postgres.h"

#include "storage/lmgr.h"
#include "utils/lsyscache.h"

#include "capture/capture.h"
#include "capture/inheritance.h"
#include "capture/write_guard.h"
#include "relation/rewrite.h"
#include "util/yield.h"

static void
run_statements(void *statements)
{
	SavedContext scope = scope_enter_settings();
	ListCell *cell;

	/* For any lock that the server takes besides ours, such as on an index. */
	scope_set("lock_timeout", "1ms");
	foreach (cell, (List *) statements)
		sql_run(lfirst(cell), NULL);
	scope_leave(scope);
}

void
rewrite_table(const Model *model, Oid relid, const List *statements)
{
	const InheritanceMember *before;
	bool vouched;
	ListCell *cell;

	if (!ConditionalLockRelationOid(relid, AccessExclusiveLock) || get_rel_name(relid) == NULL)
		ereport(ERROR, (errcode(ERRCODE_LOCK_NOT_AVAILABLE), errmsg("the table is in use")));
	before = linitial(inheritance_members(relid, false));
	vouched =
		strategy_in(model->strategy, FOR_MIRROR_TABLES) && write_guard_check(model, true) == NULL;

	yield_to_waiters(relid, run_statements, unconstify(List *, statements));
	if (vouched)
		write_guard_protect(model, relid);
	foreach (cell, model_list())
		capture_follow_rewrite(lfirst(cell), before);
}
