/*
 * replace.c
 *	  Making a slice of a mirror's table equal its rows.
 */
#include "postgres.h"

#include "catalog/lock.h"
#include "relation/partition/partition.h"
#include "write/apply.h"
#include "write/method/moved_keys.h"

#define RECOMPUTING_ROUND 2
#define MAX_ROUNDS 4

typedef struct ReplaceState
{
	const CompiledModel *compiled;
	WriteContext *context;
	Diff *diff;
	RowCounts counts;
} ReplaceState;

/* In place, so that the caller has the rows that were written. */
static void
compute_again(const CompiledModel *compiled, const WriteContext *context)
{
	tuplestore_clear(context->rows->store);
	sql_scan_tree(compiled_restrict(compiled, context->slice), NULL, rows_add,
				  unconstify(Rows *, context->rows));
	write_test_rows(context, context->slice, context->rows);
}

static Diff *
make_diff(const CompiledModel *compiled, const WriteContext *context)
{
	return diff_slice_by(compiled, write_compare_spec(compiled, context), context->slice,
						 context->rows, DIFF_EXACT);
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
	ReplaceState *state = arg;
	const CompiledModel *compiled = state->compiled;

	for (int round = 0; round < MAX_ROUNDS; round++)
	{
		if (round == RECOMPUTING_ROUND)
			compute_again(compiled, state->context);
		state->diff = make_diff(compiled, state->context);
		if (!moved_keys_settle(compiled, state->context, state->diff, &state->counts))
			return;
		diff_free(state->diff);
	}
	ereport(
		ERROR,
		(errcode(ERRCODE_DATA_EXCEPTION),
		 errmsg("could not settle where the keys of model \"%s\" belong", compiled->model->name),
		 errdetail("Its query puts them in another slice each time that it runs."),
		 errhint("Make its event_time or slice_by columns depend only on the sources.")));
}

static RowCounts
replace_write(const CompiledModel *compiled, WriteContext *context)
{
	ReplaceState state = {compiled, context};
	Slice slice = context->slice;

	partition_take_turn(compiled, slice);
	if ((slice.ranges != NULL || slice.keys != NULL) && compiled_rows_move(compiled))
	{
		/* A key that two workers each took for new would be stored twice. */
		lock_write(compiled->model->version_id);
		sql_at_one_snapshot(diff_after_moves, &state);
	}
	else
		state.diff = make_diff(compiled, context);

	row_counts_add(&state.counts, diff_counts(state.diff));
	max_delete_check(compiled->model, context->limit, state.counts.deleted - state.counts.inserted);
	moved_keys_count(compiled, context, slice, context->rows, state.diff);
	apply_slice(compiled, slice, context->rows, state.diff);
	context->slice_rows = rows_count(context->rows);

	diff_free(state.diff);
	return state.counts;
}

const WriteRoutine replace_routine = {replace_write};
