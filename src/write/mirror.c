/*
 * mirror.c
 *	  Making a slice of a mirror's table equal its rows.
 */
#include "postgres.h"

#include "catalog/lock.h"
#include "catalog/options.h"
#include "write/apply.h"
#include "write/mirror.h"
#include "write/moves.h"

#define SMALL_TABLE_ROWS 10000
#define MAX_ROUNDS 5

bool
mirror_may_remove(const Model *model, RemovalLimit limit, int64 more)
{
	double share = option_number(model, "max_delete");

	return limit.table_rows <= SMALL_TABLE_ROWS || share >= 1 || more <= 0 ||
		   (double) (limit.removed + more) <= share * (double) limit.table_rows;
}

void
mirror_check_removal(const Model *model, RemovalLimit limit, int64 more)
{
	if (mirror_may_remove(model, limit, more))
		return;
	ereport(ERROR,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg("the run would remove " INT64_FORMAT " of the " INT64_FORMAT
					" rows of model \"%s\", more than its max_delete of %s",
					limit.removed + more, limit.table_rows, model->name,
					option_text(model, "max_delete")),
			 errdetail("A source may have been emptied by a load that failed."),
			 errhint("If the rows should go, call incr.alter_model(%s, '{\"max_delete\": 1}'), run "
					 "again, and then set it back.",
					 quote_literal_cstr(sql_relation_name(model->relid)))));
}

/*
 * The diff of a slice that no key enters from another slice, or leaves for one.  Such keys are
 * settled first, from the sources as they are by then.  If that contradicts the rows, the sources
 * have changed since those were computed.
 */
static Diff *
diff_after_moves(const Recipe *recipe, Slice slice, const Rows *rows, RowCounts *counts,
				 Rows **recomputed)
{
	/* A key that two workers each took for new would be stored twice. */
	lock_write(recipe->model->id);

	for (int round = 0; round < MAX_ROUNDS; round++)
	{
		Diff *diff = diff_slice(recipe, slice, rows, DIFF_EXACT);

		if (!moves_settle(recipe, diff, counts))
			return diff;
		diff_free(diff);
		if (round > 0)
		{
			if (*recomputed != NULL)
				rows_free(*recomputed);
			rows = *recomputed = recipe_compute(recipe, slice);
		}
	}
	ereport(ERROR,
			(errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
			 errmsg("could not settle where the keys of model \"%s\" belong", recipe->model->name),
			 errdetail("Rows kept moving in and out of the slice while it was written."),
			 errhint("Run the model again.")));
}

RowCounts
mirror_write(const Recipe *recipe, Slice slice, const Rows *rows, RemovalLimit limit)
{
	bool is_whole = slice.ranges == NULL && slice.keys == NULL;
	RowCounts counts = {0};
	Rows *recomputed = NULL;
	Diff *diff = !is_whole && recipe_rows_move(recipe)
					 ? diff_after_moves(recipe, slice, rows, &counts, &recomputed)
					 : diff_slice(recipe, slice, rows, DIFF_EXACT);

	row_counts_add(&counts, diff_counts(diff));
	mirror_check_removal(recipe->model, limit, counts.deleted - counts.inserted);
	apply_diff(recipe, diff);

	diff_free(diff);
	if (recomputed != NULL)
		rows_free(recomputed);
	return counts;
}
