/*
 * batch_keys.c
 *	  Choosing the changed batches in which only some keys need be recomputed.
 *
 * The keys are kept nowhere but in the plan.  Their batches are stored as changed all the same,
 * so if the run does not get to them, the next one recomputes them whole.
 */
#include "postgres.h"

#include "fmgr.h"
#include "utils/lsyscache.h"

#include "lineage/batch_keys.h"
#include "plan/batch_keys.h"
#include "relation/test_requirements.h"
#include "slice/keys.h"

/* Past this share of the rows, reading them all is cheaper than looking each key up. */
#define KEYS_SHARE 0.25
#define MAX_KEYS 20000

/* Where each query scans a source whole, more ranges than this are better done by one scan. */
#define RANGES_WORTH_SCANS (8 * RANGES_IN_A_QUERY)

typedef struct BatchKeysState
{
	const CompiledModel *compiled;
	const List *detailed; /* of SourceChanges */
	List *candidates;	  /* of BatchStateLine, in order */
	int64 *counts;		  /* how many changes each candidate has */
	RangeSet *chosen;
	int64 rows; /* that those hold */
	Sorter *sorter;
	BatchKeys *keys;

	/* While the details of one source are read. */
	const Source *source;
	bool matters;
} BatchKeysState;

/* The batches of a set that hold rows, and were right by the present definition until now. */
static List *
find_candidates(const StaleSet *stale, const RangeSet *batches)
{
	const Model *model = stale->compiled->model;
	const DefinitionChange *change = stale->tracking->change;
	List *candidates = NIL;
	ListCell *cell;

	if (batches->count == 0 || change->built == NULL || change->method != METHOD_NONE)
		return NIL;
	foreach (cell, batch_state_lines(model->version_id))
	{
		BatchStateLine *line = lfirst(cell);

		if (line->status == BATCH_BUILT && line->batches == 1 && line->row_count > 0 &&
			line->finished_at >= change->built->outdated_at &&
			rangeset_contains(batches, line->range.start))
			candidates = lappend(candidates, line);
	}
	return candidates;
}

static int
compare_time_to_batch(const void *time, const void *cell)
{
	TimePoint point = *(const TimePoint *) time;
	TimeRange batch = ((const BatchStateLine *) lfirst((const ListCell *) cell))->range;

	return (point >= batch.end) - (point < batch.start);
}

static void
follow_time(BatchKeysState *state, TupleTableSlot *record, RangeCallback callback)
{
	Oid type = getBaseType(TupleDescAttr(record->tts_tupleDescriptor, 0)->atttypid);
	bool isnull;
	Datum value = slot_getattr(record, 1, &isnull);
	TimePoint time = axis_from_datum(value, isnull, type);

	/* What an undated time touches depends on which it is. */
	if (time == AXIS_END)
		callback(RANGE_ALL, state);
	else
		source_touched_by_range(state->source, (TimeRange){time, time + 1}, callback, state);
}

static void
count_range(TimeRange range, void *arg)
{
	const BatchKeysState *state = arg;
	const List *candidates = state->candidates;
	const ListCell *cell = bsearch(&range.start, candidates->elements, list_length(candidates),
								   sizeof(ListCell), compare_time_to_batch);

	if (cell != NULL)
		state->counts[list_cell_number(candidates, cell)]++;
}

/* A day that was written row by row is recomputed whole, and its keys do not count as too many. */
static void
leave_out_busy_batches(BatchKeysState *state)
{
	ListCell *cell;

	state->counts = palloc0(list_length(state->candidates) * sizeof(int64));
	foreach (cell, state->detailed)
	{
		const SourceChanges *changes = lfirst(cell);

		state->source = changes->source;
		if (!changes->source->captured_is_time)
			continue;
		foreach_row (record, changes->details)
			follow_time(state, record, count_range);
	}
	foreach (cell, state->candidates)
	{
		const BatchStateLine *candidate = lfirst(cell);

		if ((double) state->counts[foreach_current_index(cell)] >
			KEYS_SHARE * (double) candidate->row_count)
			continue;
		rangeset_add(state->chosen, candidate->range);
		state->rows += candidate->row_count;
	}
}

static void
test_range(TimeRange range, void *arg)
{
	BatchKeysState *state = arg;

	state->matters = state->matters || rangeset_overlaps(state->chosen, range);
}

/* A change of a dimension may lead to most keys, and there is no need to find them all. */
static void
add_key(TupleTableSlot *key, void *arg)
{
	Sorter *sorter = ((BatchKeysState *) arg)->sorter;

	if (sorter->count > 4 * (int64) MAX_KEYS)
		ereport(ERROR, (errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED), errmsg("too many keys changed")));
	keys_add(key, sorter);
}

static void
find_keys(void *arg)
{
	BatchKeysState *state = arg;
	ListCell *cell;

	foreach (cell, state->detailed)
	{
		const SourceChanges *changes = lfirst(cell);
		Rows *kept;

		if (!changes->source->captured_is_time)
		{
			source_touched_keys(changes->source->by_key, changes->details, add_key, state);
			continue;
		}
		state->source = changes->source;
		kept = rows_create(changes->details->desc);
		foreach_row (record, changes->details)
		{
			state->matters = false;
			follow_time(state, record, test_range);
			if (state->matters)
				rows_add(record, kept);
		}
		source_touched_keys(changes->source->by_key, kept, add_key, state);
		rows_free(kept);
	}
}

static void
keep_set(const Rows *keys, void *arg)
{
	BatchKeys *kept = arg;

	kept->sets = lappend(kept->sets, keys_pack(keys));
}

/* False if they are too many, or a look-up met a row on which the user's expressions fail. */
static bool
gather_keys(BatchKeysState *state)
{
	BatchKeys *keys = state->keys;
	ErrorData *error;

	keys->columns = source_batch_key_columns(((SourceChanges *) linitial(state->detailed))->source);
	state->sorter =
		keys_create_sorter(keys_describe(state->compiled->query->columns, keys->columns));
	error = try_in_subxact(find_keys, state);
	if (error == NULL)
		keys->count = keys_split_into_sets(state->sorter, keep_set, keys);
	sorter_free(state->sorter);
	return error == NULL && keys->count <= MAX_KEYS &&
		   (double) keys->count <= KEYS_SHARE * (double) state->rows;
}

void
batch_keys_find(StaleSet *stale, const RangeSet *batches)
{
	const CompiledModel *compiled = stale->compiled;
	BatchKeysState state = {.compiled = compiled,
							.detailed = stale->found->detailed,
							.candidates = find_candidates(stale, batches),
							.chosen = rangeset_create(),
							.keys = palloc0(sizeof(BatchKeys))};

	if (state.candidates != NIL && test_before_write_allows_parts(compiled))
		leave_out_busy_batches(&state);
	if (state.chosen->count == 0 ||
		(state.chosen->count > RANGES_WORTH_SCANS &&
		 restrict_time_access(compiled->query->tree, &compiled->time) == TIME_ACCESS_WHOLE) ||
		!gather_keys(&state))
		return;
	stale->batch_keys = state.keys;
	stale->by_keys = state.chosen;
}

BatchKeys *
batch_keys_copy(const BatchKeys *keys)
{
	BatchKeys *copy;
	ListCell *cell;

	if (keys == NULL)
		return NULL;
	copy = palloc(sizeof(BatchKeys));
	*copy = (BatchKeys){.columns = list_copy(keys->columns), .count = keys->count};
	foreach (cell, keys->sets)
		copy->sets = lappend(copy->sets, DatumGetByteaPCopy(PointerGetDatum(lfirst(cell))));
	return copy;
}
