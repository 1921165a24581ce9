/*
 * max_delete.c
 *	  The limit on the share of a table's rows that one run may remove.
 */
#include "postgres.h"

#include "write/max_delete.h"

/* A table of up to this many rows has no limit. */
#define SMALL_TABLE_ROWS 10000

static const char *
max_delete_of(const Model *model)
{
	return model->max_delete != NULL ? model->max_delete : model->options.max_delete;
}

bool
max_delete_allows(const Model *model, DeleteLimit limit, int64 more)
{
	double share = strtod(max_delete_of(model), NULL);

	return limit.table_rows <= SMALL_TABLE_ROWS || share >= 1 || more <= 0 ||
		   (double) (limit.removed + more) <= share * (double) limit.table_rows;
}

void
max_delete_check(const Model *model, DeleteLimit limit, int64 more)
{
	if (max_delete_allows(model, limit, more))
		return;
	ereport(ERROR,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg("the run would remove " INT64_FORMAT " of the " INT64_FORMAT
					" rows of model \"%s\", more than its max_delete of %s",
					limit.removed + more, limit.table_rows, model->name, max_delete_of(model)),
			 errdetail("A source may have been emptied by a load that failed."),
			 errhint("If the rows should go, run it once with the argument max_delete => 1.")));
}

bool
max_delete_is_lifted(const Model *model)
{
	return model->max_delete != NULL && strtod(model->max_delete, NULL) >= 1;
}
