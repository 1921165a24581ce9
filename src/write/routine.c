/*
 * routine.c
 *	  Choosing a model's write routine, and what all routines share.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "relation/distribute.h"
#include "write/routine.h"

static RowCounts
write_nothing(const CompiledModel *compiled, WriteContext *context)
{
	return (RowCounts){0};
}

static const WriteRoutine view_routine = {write_nothing, .runs_query = true};

static const WriteRoutine *const routines[] = {
	[WRITE_NONE] = &view_routine,
	[WRITE_REPLACE] = &replace_routine,
	[WRITE_REFRESH] = &matview_routine,
	[WRITE_MERGE] = &merge_routine,
	[WRITE_APPEND] = &append_routine,
	[WRITE_DELETE_INSERT] = &delete_insert_routine,
	[WRITE_INSERT_OVERWRITE] = &insert_overwrite_routine,
	[WRITE_SNAPSHOT] = &snapshot_routine,
};

const WriteRoutine *
write_routine(const Model *model)
{
	return distribution_wanted(model) ? &citus_routine : routines[model->strategy->write_method];
}

char *
write_is_current(const CompiledModel *compiled)
{
	const WriteRoutine *routine = write_routine(compiled->model);

	return routine->is_current != NULL ? routine->is_current(compiled) : NULL;
}

void
write_test_rows(const WriteContext *context, Slice slice, const Rows *rows)
{
	if (context->test != NULL)
		context->test(slice, rows, context->test_arg);
}

void
write_count_in_batch(const CompiledModel *compiled, WriteContext *context, TimePoint time,
					 int64 change)
{
	TimeRange batch = calendar_batch(compiled->calendar, time);
	BatchRowCount *count;
	bool found;

	/* The current memory context may last for only one row. */
	if (context->batch_counts == NULL)
		context->batch_counts = hash_create("incrmodel batch counts", 16,
											&(HASHCTL){.keysize = sizeof(TimeRange),
													   .entrysize = sizeof(BatchRowCount),
													   .hcxt = CurTransactionContext},
											HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	count = hash_search(context->batch_counts, &batch, HASH_ENTER, &found);
	count->change = (found ? count->change : 0) + change;
}

CompareSpec
write_compare_spec(const CompiledModel *compiled, const WriteContext *context)
{
	return (CompareSpec){compiled->key, context->renews_audit_columns ? NULL : compiled->unchecked};
}
