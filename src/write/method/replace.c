/*
 * replace.c
 *	  Making a slice of a mirror's table equal its rows.
 */
#include "postgres.h"

#include "catalog/lock.h"
#include "relation/partition/partition.h"
#include "relation/test_requirements.h"
#include "write/apply.h"
#include "write/method/moved_keys.h"
#include "write/method/replace.h"

#define SMALL_TABLE_ROWS 10000
#define RECOMPUTING_ROUND 2
#define MAX_ROUNDS 4

typedef struct Writing
{
	const CompiledModel *compiled;
	Slice slice;
	const Rows *rows;
	Diff *diff;
	RowCounts counts;
} Writing;

static const char *
max_delete_of(const Model *model)
{
	return model->max_delete != NULL ? model->max_delete : model->options.max_delete;
}

bool
replace_may_remove(const Model *model, RemovalLimit limit, int64 more)
{
	double share = strtod(max_delete_of(model), NULL);

	return limit.table_rows <= SMALL_TABLE_ROWS || share >= 1 || more <= 0 ||
		   (double) (limit.removed + more) <= share * (double) limit.table_rows;
}

void
replace_check_removal(const Model *model, RemovalLimit limit, int64 more)
{
	if (replace_may_remove(model, limit, more))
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
replace_may_remove_all(const Model *model)
{
	return model->max_delete != NULL && strtod(model->max_delete, NULL) >= 1;
}

/* In place, so that the caller counts the rows that are written. */
static void
compute_again(const Writing *writing)
{
	tuplestore_clear(writing->rows->store);
	sql_scan_tree(compiled_restrict(writing->compiled, writing->slice), NULL, rows_add,
				  unconstify(Rows *, writing->rows));
	test_before_write_rows(writing->compiled, writing->slice, writing->rows);
}

/*
 * Find the diff that is left once the keys that enter the slice from another, or leave it for one,
 * are settled.  They are settled from the sources as they are by now.  If that contradicts the
 * rows, those are out of date and are computed again, and then one snapshot cannot contradict
 * itself.
 */
static void
diff_after_moves(void *arg)
{
	Writing *writing = arg;
	const CompiledModel *compiled = writing->compiled;

	for (int round = 0; round < MAX_ROUNDS; round++)
	{
		if (round == RECOMPUTING_ROUND)
			compute_again(writing);
		writing->diff = diff_slice(compiled, writing->slice, writing->rows, DIFF_EXACT);
		if (!moved_keys_settle(compiled, writing->diff, &writing->counts))
			return;
		diff_free(writing->diff);
	}
	ereport(
		ERROR,
		(errcode(ERRCODE_DATA_EXCEPTION),
		 errmsg("could not settle where the keys of model \"%s\" belong", compiled->model->name),
		 errdetail("Its query puts them in another slice each time that it runs."),
		 errhint("Make its event_time or slice_by columns depend only on the sources.")));
}

RowCounts
replace_write(const CompiledModel *compiled, Slice slice, const Rows *rows, RemovalLimit limit)
{
	Writing writing = {compiled, slice, rows};

	partition_take_turn(compiled, slice);
	if ((slice.ranges != NULL || slice.keys != NULL) && compiled_rows_move(compiled))
	{
		/* A key that two workers each took for new would be stored twice. */
		lock_write(compiled->model->id);
		sql_at_one_snapshot(diff_after_moves, &writing);
	}
	else
		writing.diff = diff_slice(compiled, slice, rows, DIFF_EXACT);

	row_counts_add(&writing.counts, diff_counts(writing.diff));
	replace_check_removal(compiled->model, limit, writing.counts.deleted - writing.counts.inserted);
	recount_batches(compiled, slice, rows, writing.diff);
	apply_slice(compiled, slice, rows, writing.diff);

	diff_free(writing.diff);
	return writing.counts;
}
