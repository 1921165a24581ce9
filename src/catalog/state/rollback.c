/*
 * rollback.c
 *	  Which versions of a model a rollback has left, with no permission to discard their rows.
 */
#include "postgres.h"

#include "catalog/access.h"
#include "catalog/state/rollback.h"

void
rollback_mark(int32 version_id, bool is_left)
{
	catalog_run(is_left ? "INSERT INTO incr.rolled_back VALUES ($1) ON CONFLICT DO NOTHING"
						: "DELETE FROM incr.rolled_back WHERE version_id = $1",
				SQL_ARGS(ARG_INT(version_id)));
}

bool
rollback_has_left(int32 version_id)
{
	return catalog_run("SELECT 1 FROM incr.rolled_back WHERE version_id = $1",
					   SQL_ARGS(ARG_INT(version_id)))
			   ->count > 0;
}
