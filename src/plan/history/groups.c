/*
 * groups.c
 *	  Whether the source still has the rows that a history's stored groups were made from.
 *
 * A stored sum does not show which rows it is of.  So for each group the catalog keeps the number
 * of its source rows, and a sample: the least hashes of their identities.  A group has lost rows if
 * it has fewer now, or lacks one of the sample.  A source that is reloaded passes that test.
 *
 * A row with no primary key gets another identity when it is updated.  So the test is skipped for a
 * group from which tracking has seen no row go.  If it has seen one go, and the group is too large
 * for the sample to have all its rows, the group counts as having lost one.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "port/pg_bswap.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"

#include "analyze/history/key_scan.h"
#include "catalog/state/group_state.h"
#include "plan/history/groups.h"
#include "slice/key_hash.h"
#include "slice/keys.h"

#define SAMPLE_SIZE 10000

/* How much one statement on the catalog takes. */
#define BATCH_GROUPS 1000
#define BATCH_BYTES ((Size) 1024 * 1024)

struct Groups
{
	const CompiledModel *compiled;
	bool is_untracked;
	List *columns;
	KeyHasher *hasher;
	List *inputs;
	int64 shape;
	HTAB *compared; /* of GroupStatus */
	Rows *states;	/* for each of those that has to be recorded, its GroupRecord */
};

/* The columns of the sorted source rows, and of Groups.states. */
enum
{
	COLUMN_GROUP,
	COLUMN_IDENTITY_OR_COUNT,
	COLUMN_DIGEST,
	COLUMN_SAMPLE,
};

typedef struct InputContext
{
	Sorter *sorted;
	KeyHasher *group;
	KeyHasher *identity;
	KeyHasher *values;
} InputContext;

static List *
positions(int first, int count)
{
	List *list = NIL;

	for (int i = 0; i < count; i++)
		list = lappend_int(list, first + i);
	return list;
}

static TupleDesc
describe_hashes(bool with_sample)
{
	TupleDesc desc = CreateTemplateTupleDesc(COLUMN_SAMPLE + with_sample);

	for (int i = 0; i < desc->natts; i++)
		TupleDescInitEntry(desc, (AttrNumber) (i + 1), "hash",
						   i == COLUMN_SAMPLE ? BYTEAOID : INT8OID, -1, 0);
	return desc;
}

Groups *
groups_create(const CompiledModel *compiled, bool is_untracked)
{
	Groups *groups = palloc0(sizeof(Groups));
	HASHCTL control = {
		.keysize = sizeof(int64), .entrysize = sizeof(GroupStatus), .hcxt = CurrentMemoryContext};
	ListCell *cell;

	groups->compiled = compiled;
	groups->columns = history_sources(compiled)->group_columns;

	/* No change record names the one group of all rows. */
	groups->is_untracked = is_untracked || groups->columns == NIL;
	groups->hasher = key_hasher_create(compiled->query->columns, groups->columns);
	groups->inputs = group_inputs(compiled);
	groups->compared =
		hash_create("incrmodel groups", 64, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	groups->states = rows_create(describe_hashes(true));
	foreach (cell, groups->inputs)
	{
		TupleDesc desc = ExecCleanTypeFromTL(((GroupInput *) lfirst(cell))->query->targetList);

		groups->shape = (int64) ((uint64) groups->shape +
								 (uint64) key_hash_shape(desc, positions(1, desc->natts)));
	}
	return groups;
}

bool
groups_have_row_keys(const Groups *groups)
{
	const ListCell *cell;

	foreach (cell, groups->inputs)
	{
		if (!((GroupInput *) lfirst(cell))->has_key)
			return false;
	}
	return true;
}

GroupStatus *
groups_find(Groups *groups, TupleTableSlot *row)
{
	int64 hash = key_hash(groups->hasher, row);

	return hash_search(groups->compared, &hash, HASH_FIND, NULL);
}

static void
add_source_row(TupleTableSlot *row, void *arg)
{
	const InputContext *input = arg;
	TupleTableSlot *hashes = ExecClearTuple(input->sorted->input);

	hashes->tts_values[COLUMN_GROUP] = Int64GetDatum(key_hash(input->group, row));
	hashes->tts_values[COLUMN_IDENTITY_OR_COUNT] = Int64GetDatum(key_hash(input->identity, row));
	hashes->tts_values[COLUMN_DIGEST] = Int64GetDatum(key_hash(input->values, row));
	memset(hashes->tts_isnull, false, COLUMN_SAMPLE);
	ExecStoreVirtualTuple(hashes);
	sorter_put(input->sorted);
}

/* names has the values of the group columns. */
static void
read_source_rows(const Groups *groups, const GroupInput *source, const Rows *names, Sorter *sorted)
{
	TupleDesc desc = ExecCleanTypeFromTL(source->query->targetList);
	int width = list_length(groups->columns);
	InputContext input = {sorted, key_hasher_create(desc, positions(1, width)),
						  key_hasher_create(desc, positions(width + 1, source->identity_count)),
						  key_hasher_create(desc, positions(width + 1, desc->natts - width))};
	Sorter *sorter;

	if (width == 0)
	{
		(void) sql_scan_tree(source->query, NULL, add_source_row, &input);
		return;
	}
	sorter = keys_create_sorter(keys_describe(desc, positions(1, width)));
	keys_add_from(sorter, names, NIL);
	key_scan(source->query, positions(1, width), sorter, add_source_row, &input);
	sorter_free(sorter);
}

static int
sample_size(const bytea *sample)
{
	return (int) ((VARSIZE(sample) - VARHDRSZ) / sizeof(int64));
}

static int64
sample_value(const bytea *sample, int index)
{
	uint64 value;

	memcpy(&value, VARDATA(sample) + index * sizeof(value), sizeof(value));
	return (int64) pg_ntoh64(value);
}

/* Whether one sample has a hash that the other lacks, as far as the other reaches. */
static bool
has_more(const bytea *sample, const GroupRecord *other)
{
	int count = sample_size(other->sample);
	int next = 0;

	for (int i = 0; i < sample_size(sample); i++, next++)
	{
		while (next < count && sample_value(other->sample, next) < sample_value(sample, i))
			next++;
		if (next >= count)
			return other->row_count <= SAMPLE_SIZE;
		if (sample_value(other->sample, next) != sample_value(sample, i))
			return true;
	}
	return false;
}

static void
judge(const Groups *groups, GroupStatus *group, const GroupRecord *old, const GroupRecord *new)
{
	bool has_same_shape = old->shape == new->shape;
	bool is_exact = has_same_shape && Max(old->row_count, new->row_count) <= SAMPLE_SIZE;

	group->is_known = true;
	group->is_unchanged = old->row_count == new->row_count &&
						  (has_same_shape ? old->digest == new->digest : old->loss != LOSS_CERTAIN);
	if (group->is_unchanged || (old->loss == LOSS_NONE && !groups->is_untracked))
		return;
	group->has_lost = new->row_count < old->row_count ||
					  (has_same_shape && has_more(old->sample, new)) ||
					  (old->loss == LOSS_CERTAIN && !is_exact);
	group->has_fewer = new->row_count < old->row_count;
	group->had_delete = old->loss == LOSS_CERTAIN;
	group->has_lost_most = loses_most(old->row_count, new->row_count);
	group->has_gained = !is_exact || has_more(new->sample, old);
}

static void
judge_batch(Groups *groups, const List *batch)
{
	GroupRecord **stored = group_state_read(groups->compiled->model->version_id, batch);
	const ListCell *cell;

	foreach (cell, batch)
	{
		const GroupRecord *old = stored[foreach_current_index(cell)];
		const GroupRecord *new = lfirst(cell);
		GroupStatus *group = hash_search(groups->compared, &new->hash, HASH_FIND, NULL);
		Datum values[] = {Int64GetDatum(new->hash), Int64GetDatum(new->row_count),
						  Int64GetDatum(new->digest), PointerGetDatum(new->sample)};
		bool nulls[lengthof(values)] = {false};

		if (old != NULL)
			judge(groups, group, old, new);
		if (old == NULL || !group->is_unchanged || old->loss != LOSS_NONE ||
			old->shape != new->shape)
			tuplestore_putvalues(groups->states->store, groups->states->desc, values, nulls);
	}
}

/* Takes the sorted source rows of one group, and leaves *row at the first of a later one. */
static void
summarize(GroupRecord *state, StringInfo sample, Sorter *sorted, TupleTableSlot **row)
{
	uint64 digest = 0;

	resetStringInfo(sample);
	appendStringInfoSpaces(sample, VARHDRSZ);
	for (; *row != NULL && DatumGetInt64((*row)->tts_values[COLUMN_GROUP]) <= state->hash;
		 *row = sorter_next(sorted))
	{
		uint64 identity = pg_hton64(DatumGetUInt64((*row)->tts_values[COLUMN_IDENTITY_OR_COUNT]));

		if (DatumGetInt64((*row)->tts_values[COLUMN_GROUP]) != state->hash)
			continue;
		digest += DatumGetUInt64((*row)->tts_values[COLUMN_DIGEST]);
		if (state->row_count++ < SAMPLE_SIZE)
			appendBinaryStringInfo(sample, (const char *) &identity, sizeof(identity));
	}
	SET_VARSIZE(sample->data, sample->len);
	state->digest = (int64) digest;
	state->sample = (bytea *) sample->data;
}

static List *
add_to_batch(List *batch, GroupRecord state, MemoryContext batch_context)
{
	MemoryContext context = MemoryContextSwitchTo(batch_context);
	GroupRecord *copy = palloc(sizeof(GroupRecord));

	*copy = state;
	copy->sample = DatumGetByteaPCopy(PointerGetDatum(state.sample));
	batch = lappend(batch, copy);
	MemoryContextSwitchTo(context);
	return batch;
}

static bool
is_full(const List *batch, MemoryContext context)
{
	return list_length(batch) == BATCH_GROUPS ||
		   MemoryContextMemAllocated(context, false) > BATCH_BYTES;
}

/* hashes is a sorter of the groups' hashes. */
static void
judge_all(Groups *groups, Sorter *hashes, Sorter *sorted)
{
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "incrmodel group states",
												  ALLOCSET_DEFAULT_SIZES);
	TupleTableSlot *row = sorter_next(sorted);
	TupleTableSlot *hash = sorter_next(hashes);
	StringInfoData sample;

	initStringInfo(&sample);
	while (hash != NULL)
	{
		MemoryContext context;
		List *batch = NIL;

		/*
		 * A sorter copies its rows into the current memory, so they are read outside the batch's.
		 */
		for (; hash != NULL && !is_full(batch, scratch); hash = sorter_next(hashes))
		{
			GroupRecord state = {DatumGetInt64(hash->tts_values[0]), groups->shape};

			summarize(&state, &sample, sorted, &row);
			batch = add_to_batch(batch, state, scratch);
		}
		context = MemoryContextSwitchTo(scratch);
		judge_batch(groups, batch);
		MemoryContextSwitchTo(context);
		MemoryContextReset(scratch);
	}
	MemoryContextDelete(scratch);
}

/* Enter the groups that are new here.  Returns their names, and adds their hashes to a sorter. */
static Rows *
enter_groups(Groups *groups, const Rows *rows, Sorter *hashes)
{
	Rows *names = rows_create(keys_describe(groups->compiled->query->columns, groups->columns));

	foreach_row (row, rows)
	{
		int64 hash = key_hash(groups->hasher, row);
		bool found;
		GroupStatus *group = hash_search(groups->compared, &hash, HASH_ENTER, &found);

		if (found)
			continue;
		*group = (GroupStatus){.hash = hash};
		keys_put(names, row, groups->columns);
		ExecClearTuple(hashes->input)->tts_values[0] = Int64GetDatum(hash);
		hashes->input->tts_isnull[0] = false;
		ExecStoreVirtualTuple(hashes->input);
		sorter_put(hashes);
	}
	return names;
}

void
groups_compare(Groups *groups, const Rows *rows)
{
	Sorter *hashes = keys_create_sorter(keys_describe(describe_hashes(false), list_make1_int(1)));
	Sorter *sorted = sorter_create(describe_hashes(false), list_make2_int(1, 2));
	Rows *names = enter_groups(groups, rows, hashes);
	ListCell *cell;

	foreach (cell, rows_count(names) > 0 ? groups->inputs : NIL)
		read_source_rows(groups, lfirst(cell), names, sorted);
	judge_all(groups, hashes, sorted);
	rows_free(names);
	sorter_free(sorted);
	sorter_free(hashes);
}

/* A group that has lost rows stays marked so, until its stored rows are made from what is left. */
static bool
is_settled(const Groups *groups, int64 hash)
{
	const GroupStatus *group = hash_search(groups->compared, &hash, HASH_FIND, NULL);

	return !group->is_kept && (!group->has_lost || group->is_replaced);
}

void
groups_record(Groups *groups)
{
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "incrmodel group states",
												  ALLOCSET_DEFAULT_SIZES);

	for (TupleTableSlot *row = rows_first(groups->states); row != NULL; MemoryContextReset(scratch))
	{
		List *batch = NIL;

		for (; row != NULL && !is_full(batch, scratch); row = rows_next(groups->states, row))
		{
			const Datum *values = row->tts_values;
			GroupRecord state = {DatumGetInt64(values[COLUMN_GROUP]), groups->shape,
								 DatumGetInt64(values[COLUMN_IDENTITY_OR_COUNT]),
								 DatumGetInt64(values[COLUMN_DIGEST]),
								 (bytea *) DatumGetPointer(values[COLUMN_SAMPLE])};

			if (is_settled(groups, state.hash))
				batch = add_to_batch(batch, state, scratch);
		}
		if (batch != NIL)
		{
			MemoryContext context = MemoryContextSwitchTo(scratch);

			group_state_write(groups->compiled->model->version_id, batch);
			MemoryContextSwitchTo(context);
		}
	}
	MemoryContextDelete(scratch);
}

void
groups_free(Groups *groups)
{
	hash_destroy(groups->compared);
	rows_free(groups->states);
}

void
groups_note_deletes(const CompiledModel *compiled, Sorter *sorter)
{
	TupleDesc desc = sorter->input->tts_tupleDescriptor;
	KeyHasher *hasher = key_hasher_create(desc, positions(1, desc->natts));
	int64 hashes[BATCH_GROUPS];
	int count = 0;
	TupleTableSlot *name;

	while ((name = sorter_next(sorter)) != NULL)
	{
		if (!sorter_repeats(sorter))
			hashes[count++] = key_hash(hasher, name);
		if (count < BATCH_GROUPS)
			continue;
		group_state_note_deletes(compiled->model->version_id, hashes, count);
		count = 0;
	}
	if (count > 0)
		group_state_note_deletes(compiled->model->version_id, hashes, count);
}
