/*
 * stored_cold.c
 *	  What a changed definition would do to rows that are in cold storage, or due for it.
 */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "catalog/state/batch_state.h"
#include "catalog/state/cold.h"
#include "plan/cold_storage.h"
#include "plan/definition/stored_rows.h"
#include "util/json.h"
#include "util/scope.h"
#include "write/diff.h"

/* Comparing the rows that are due with the query that they were built from. */
typedef struct DueRowsState
{
	const DefinitionDiff *diff;
	TimeRange due;
	Form_pg_attribute time; /* the old query's column that dates a row; NULL if it has none */
	bool some_differ;
} DueRowsState;

static bool
removes_partitions(const Model *model)
{
	const char *action = json_scalar(json_get(model->options.cold_storage, "action"));

	return action != NULL && (strcmp(action, "detach") == 0 || strcmp(action, "drop") == 0);
}

/* The time before the first event is no batch. */
static bool
has_batches(const Model *model, const RangeSet *ranges)
{
	return rangeset_overlaps(
		ranges, (TimeRange){batch_state_summarize(model->version_id)->first, AXIS_END});
}

void
stored_cold_describe(const DefinitionDiff *diff, StoredRows *stored)
{
	const CompiledModel *compiled = diff->compiled;
	const Model *model = compiled->model;
	RangeSet *cold;

	if (diff->built == NULL || diff->built->model.strategy->planner != PLANNER_BATCHES)
		return;
	cold = cold_read(model->version_id, COLD_CLOSED);
	rangeset_add_all(cold, cold_read(model->version_id, COLD_REOPENED));
	stored->has_same_batches = cold_storage_has_same_batches(diff->built, compiled);
	if (stored->has_same_batches)
	{
		/* A run closes these before anything else. */
		rangeset_add_all(cold, cold_storage_due(compiled));
		stored->lacks_time_column =
			get_attnum(model->relid, model->options.event_time) == InvalidAttrNumber;
	}
	stored->has_cold_times = cold->count > 0;
	stored->has_cold_rows = cold_row_count(model->version_id, cold) > 0 ||
							(removes_partitions(&diff->built->model) && has_batches(model, cold));
}

static void
check_if_due(DueRowsState *state, TupleTableSlot *row)
{
	TimePoint time = state->due.start;

	if (state->time != NULL)
	{
		bool isnull;
		Datum value = slot_getattr(row, state->time->attnum, &isnull);

		time = axis_from_datum(value, isnull, state->time->atttypid);
	}
	state->some_differ |= time >= state->due.start && time < state->due.end;
}

static void
compare_slice(DueRowsState *state, const CompiledModel *old, Slice slice)
{
	Rows *rows = compiled_compute(old, slice);
	Diff *diff = diff_slice(old, slice, rows, DIFF_TOLERANT);

	foreach_row (row, diff->deletes)
		check_if_due(state, row);
	foreach_row (row, diff->updates)
		check_if_due(state, row);
	diff_free(diff);
	rows_free(rows);
}

static void
compare_batches(DueRowsState *state, const CompiledModel *old)
{
	TimeRange due = {Max(state->due.start, old->first), state->due.end};
	ListCell *cell;

	if (!old->query->uses_window && due.start < due.end)
		compare_slice(state, old, (Slice){.ranges = rangeset_of(due)});
	foreach (cell, old->query->uses_window ? batch_state_lines(old->model->version_id) : NIL)
	{
		const BatchStateLine *line = lfirst(cell);

		if (line->row_count > 0 && line->range.end > due.start && line->range.start < due.end)
			compare_slice(state, old, (Slice){.ranges = rangeset_of(line->range)});
	}
}

static void
compare_due_rows(void *arg)
{
	DueRowsState *state = arg;
	SavedContext scope = model_enter(&state->diff->built->model);
	const CompiledModel *old = stored_rows_old_model(state->diff);

	if (old->calendar != NULL)
		compare_batches(state, old);
	else
	{
		Form_pg_attribute time =
			column_find(old->query->columns, state->diff->compiled->model->options.event_time);

		state->time = time != NULL && axis_accepts_type(time->atttypid) ? time : NULL;
		compare_slice(state, old, (Slice){0});
	}
	scope_leave(scope);
}

/*
 * Rows that are cut into new batches cannot go cold first, but are computed from the sources.  A
 * row that differs there may have been corrected, but it may as well be a sum of fewer rows.
 */
void
stored_cold_read(const DefinitionDiff *diff, StoredRows *stored)
{
	const CompiledModel *compiled = diff->compiled;
	DueRowsState state = {diff};
	ErrorData *error;

	if (diff->built == NULL || !diff->built->model.strategy->stored || compiled->calendar == NULL ||
		stored->has_same_batches)
		return;
	state.due = (TimeRange){compiled->first, cold_storage_edge_of_run(compiled)};
	if (state.due.start >= state.due.end ||
		(diff->built->model.strategy->planner == PLANNER_BATCHES &&
		 batch_state_row_count(compiled->model->version_id, state.due) == 0))
		return;

	error = try_in_subxact(compare_due_rows, &state);
	if (error != NULL && failure_is_contention(error))
		ReThrowError(error);
	if (error != NULL)
		stored->due_rows_lost = psprintf("Its old query fails: %s.", error->message);
	else if (state.some_differ)
		stored->due_rows_lost = "Its old query does not give them as they are stored.";
}
