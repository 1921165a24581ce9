/*
 * batch_keys.c
 *	  Choosing the changed batches in which only some keys need be recomputed.
 *
 * The keys are kept nowhere but in the plan.  The ledger has their batches as changed all the same,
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

typedef struct Narrowing
{
	const CompiledModel *compiled;
	const StaleSet *marks;
	List *candidates; /* of BatchStateLine, in order */
	int64 *notes;	  /* how many each candidate has */
	RangeSet *chosen;
	int64 rows; /* that those hold */
	Sorter *pile;
	InnerKeys *keys;

	/* While the details of one source are read. */
	const Source *source;
	bool matters;
	Rows *kept;
} Narrowing;

/* The batches of a set that hold rows, and were right by the present definition until now. */
static List *
find_candidates(const Planning *planning, const RangeSet *batches)
{
	const Model *model = planning->compiled->model;
	const DefinitionChange *change = planning->marks->change;
	List *candidates = NIL;
	ListCell *cell;

	if (batches->count == 0 || change->built == NULL || change->method != METHOD_NONE)
		return NIL;
	foreach (cell, batch_state_lines(model->id))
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
follow_time(Narrowing *narrowing, TupleTableSlot *note, RangeCallback callback)
{
	Oid type = getBaseType(TupleDescAttr(note->tts_tupleDescriptor, 0)->atttypid);
	bool isnull;
	Datum value = slot_getattr(note, 1, &isnull);
	TimePoint time = axis_from_datum(value, isnull, type);

	/* What an undated time touches depends on which it is. */
	if (time == AXIS_END)
		callback(RANGE_ALL, narrowing);
	else
		source_touched_by_range(narrowing->source, (TimeRange){time, time + 1}, callback,
								narrowing);
}

static void
count_range(TimeRange range, void *arg)
{
	const Narrowing *narrowing = arg;
	const List *candidates = narrowing->candidates;
	const ListCell *cell = bsearch(&range.start, candidates->elements, list_length(candidates),
								   sizeof(ListCell), compare_time_to_batch);

	if (cell != NULL)
		narrowing->notes[list_cell_number(candidates, cell)]++;
}

static void
count_note(TupleTableSlot *note, void *arg)
{
	follow_time(arg, note, count_range);
}

/* So that a day that was written row by row does not spoil it for a few old rows. */
static void
leave_out_busy_batches(Narrowing *narrowing)
{
	ListCell *cell;

	narrowing->notes = palloc0(list_length(narrowing->candidates) * sizeof(int64));
	foreach (cell, narrowing->marks->detailed)
	{
		const SourceChanges *changes = lfirst(cell);

		narrowing->source = changes->source;
		if (changes->source->noted_is_time)
			rows_scan(changes->details, count_note, narrowing);
	}
	foreach (cell, narrowing->candidates)
	{
		const BatchStateLine *candidate = lfirst(cell);

		if ((double) narrowing->notes[foreach_current_index(cell)] >
			KEYS_SHARE * (double) candidate->row_count)
			continue;
		rangeset_add(narrowing->chosen, candidate->range);
		narrowing->rows += candidate->row_count;
	}
}

static void
test_range(TimeRange range, void *arg)
{
	Narrowing *narrowing = arg;

	narrowing->matters = narrowing->matters || rangeset_overlaps(narrowing->chosen, range);
}

static void
keep_if_chosen(TupleTableSlot *note, void *arg)
{
	Narrowing *narrowing = arg;

	narrowing->matters = false;
	follow_time(narrowing, note, test_range);
	if (narrowing->matters)
		tuplestore_puttupleslot(narrowing->kept->store, note);
}

/* A change of a dimension may lead to most keys, and there is no need to find them all. */
static void
add_key(TupleTableSlot *key, void *arg)
{
	Sorter *pile = ((Narrowing *) arg)->pile;

	if (pile->count > 4 * (int64) MAX_KEYS)
		ereport(ERROR, (errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED), errmsg("too many keys changed")));
	keys_add(key, pile);
}

static void
find_keys(void *arg)
{
	Narrowing *narrowing = arg;
	ListCell *cell;

	foreach (cell, narrowing->marks->detailed)
	{
		const SourceChanges *changes = lfirst(cell);

		if (!changes->source->noted_is_time)
		{
			source_touched_keys(changes->source->by_key, changes->details, add_key, narrowing);
			continue;
		}
		narrowing->source = changes->source;
		narrowing->kept = rows_create(changes->details->desc);
		rows_scan(changes->details, keep_if_chosen, narrowing);
		source_touched_keys(changes->source->by_key, narrowing->kept, add_key, narrowing);
		rows_free(narrowing->kept);
	}
}

static void
keep_set(const Rows *keys, void *arg)
{
	InnerKeys *kept = arg;

	kept->sets = lappend(kept->sets, keys_pack(keys));
}

/* False if they are too many, or a look-up met a row on which the user's expressions fail. */
static bool
gather_keys(Narrowing *narrowing)
{
	InnerKeys *keys = narrowing->keys;
	ErrorData *error;

	keys->columns =
		inner_keys_key_columns(((SourceChanges *) linitial(narrowing->marks->detailed))->source);
	narrowing->pile =
		keys_create_sorter(keys_describe(narrowing->compiled->query->columns, keys->columns));
	error = try_in_subxact(find_keys, narrowing);
	if (error == NULL)
		keys->count = keys_split_into_sets(narrowing->pile, keep_set, keys);
	sorter_free(narrowing->pile);
	return error == NULL && keys->count <= MAX_KEYS &&
		   (double) keys->count <= KEYS_SHARE * (double) narrowing->rows;
}

RangeSet *
batch_keys_batches(const Planning *planning, const RangeSet *batches)
{
	const CompiledModel *compiled = planning->compiled;
	Narrowing narrowing = {.compiled = compiled,
						   .marks = planning->marks,
						   .candidates = find_candidates(planning, batches),
						   .chosen = rangeset_create(),
						   .keys = palloc0(sizeof(InnerKeys))};

	if (narrowing.candidates != NIL && test_before_write_allows_parts(compiled))
		leave_out_busy_batches(&narrowing);
	if (narrowing.chosen->count == 0 ||
		(narrowing.chosen->count > RANGES_WORTH_SCANS &&
		 restrict_time_access(compiled->query->tree, &compiled->time) == TIME_ACCESS_WHOLE) ||
		!gather_keys(&narrowing))
		return rangeset_create();
	planning->plan->keys = narrowing.keys;
	return narrowing.chosen;
}

InnerKeys *
batch_keys_copy_keys(const InnerKeys *keys)
{
	InnerKeys *copy;
	ListCell *cell;

	if (keys == NULL)
		return NULL;
	copy = palloc(sizeof(InnerKeys));
	*copy = (InnerKeys){.columns = list_copy(keys->columns), .count = keys->count};
	foreach (cell, keys->sets)
		copy->sets = lappend(copy->sets, DatumGetByteaPCopy(PointerGetDatum(lfirst(cell))));
	return copy;
}
