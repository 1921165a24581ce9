/*
 * source_state.c
 *	  Finding the changes that fire no trigger, by comparing sources with their stored state.
 *
 * A source has a state for its columns, one for each leaf, and one for each enum label that it may
 * show.  The state of a leaf covers its file, its place below the source and the version of its
 * trigger.  None of these ever returns to an earlier value, so a change that was undone shows too.
 *
 * Leaves are not locked.  Whatever commits after we looked differs from the state next time, and
 * the run reads the sources later still.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/pg_enum.h"
#include "storage/lmgr.h"
#include "utils/catcache.h"
#include "utils/hsearch.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "capture/catalog_digest.h"
#include "capture/inheritance.h"
#include "capture/source_state.h"
#include "capture/trigger.h"
#include "capture/xact_buffer.h"
#include "catalog/lock.h"
#include "catalog/state/source_state.h"

typedef struct StateKey
{
	Oid source;
	Oid object;
	int32 kind;
} StateKey;

/* An object has several states if units came across it side by side. */
typedef struct StateEntry
{
	StateKey key;
	List *states;
} StateEntry;

typedef struct StateComparison
{
	const Model *model;
	HTAB *stored; /* the states that have not been compared yet */
	CapturedChanges *captured;
} StateComparison;

static StateKey
key_of(const SourceState *state)
{
	return (StateKey){state->source, state->object, state->kind};
}

static HTAB *
load_states(const Model *model)
{
	List *states = source_state_list(model->version_id, SOURCE_STATE_COLUMNS, InvalidOid);
	HASHCTL control = {
		.keysize = sizeof(StateKey), .entrysize = sizeof(StateEntry), .hcxt = CurrentMemoryContext};
	HTAB *table;
	ListCell *cell;

	states =
		list_concat(states, source_state_list(model->version_id, SOURCE_STATE_LEAF, InvalidOid));
	states =
		list_concat(states, source_state_list(model->version_id, SOURCE_STATE_LABEL, InvalidOid));
	table = hash_create("incrmodel source state", list_length(states) + 1, &control,
						HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	foreach (cell, states)
	{
		StateKey key = key_of(lfirst(cell));
		bool found;
		StateEntry *entry = hash_search(table, &key, HASH_ENTER, &found);

		entry->states = lappend(found ? entry->states : NIL, lfirst(cell));
	}
	return table;
}

/* The stored states of the same object, which then count as compared. */
static List *
take_stored(HTAB *stored, const SourceState *state)
{
	StateKey key = key_of(state);
	StateEntry *entry = hash_search(stored, &key, HASH_REMOVE, NULL);

	return entry ? entry->states : NIL;
}

static SourceState *
make_state(SourceStateKind kind, const Source *source, Oid object, uint64 digest)
{
	SourceState *state = palloc(sizeof(SourceState));

	*state = (SourceState){.kind = kind,
						   .object = object,
						   .source = source->relid,
						   .digest = digest,
						   .claimed = true,
						   .bounds = BOUNDS_UNKNOWN};
	return state;
}

static List *
add_label_states(List *states, const Source *source, Oid type)
{
	CatCList *labels = SearchSysCacheList1(ENUMTYPOIDNAME, ObjectIdGetDatum(type));

	for (int i = 0; i < labels->n_members; i++)
	{
		HeapTuple row = &labels->members[i]->tuple;
		Oid label = ((Form_pg_enum) GETSTRUCT(row))->oid;

		states =
			lappend(states, make_state(SOURCE_STATE_LABEL, source, label, digest_version(0, row)));
	}
	ReleaseCatCacheList(labels);
	return states;
}

static uint64
name_digest(Oid relid)
{
	return digest_text(digest_text(0, get_namespace_name(get_rel_namespace(relid))),
					   get_rel_name(relid));
}

/* The state of a source's columns, and then those of its labels. */
static List *
column_states(const Source *source)
{
	List *enums = NIL;
	uint64 digest = digest_number(source->inherit, source->captured_is_time);
	Bitmapset *columns = bms_copy(source->read);
	List *states;
	ListCell *cell;

	foreach (cell, source->captured)
	{
		digest = digest_number(digest, lfirst_int(cell));
		columns = bms_add_member(columns, lfirst_int(cell));
	}
	digest = digest_columns(digest, source->relid, columns, &enums);
	states = list_make1(make_state(SOURCE_STATE_COLUMNS, source, source->relid, digest));
	((SourceState *) linitial(states))->link = name_digest(source->relid);
	foreach (cell, enums)
		states = add_label_states(states, source, lfirst_oid(cell));
	return states;
}

uint64
source_state_leaf_digest(const InheritanceMember *leaf, const FoundTrigger *trigger,
						 bool ignores_deletes)
{
	uint64 storage = ignores_deletes ? 0 : leaf->storage;

	return digest_number(digest_number(storage, leaf->link), trigger->version);
}

/* Its bounds are filled in only when they are needed. */
static SourceState *
leaf_state(const Source *source, const InheritanceMember *leaf, const FoundTrigger *trigger)
{
	uint64 digest = source_state_leaf_digest(leaf, trigger, source->ignores_deletes);
	bool is_sure = trigger->state == TRIGGER_RIGHT && !leaf->detaching;
	SourceState *state =
		make_state(SOURCE_STATE_LEAF, source, leaf->relid, is_sure ? digest : DIGEST_UNSURE);

	state->link = leaf->link;
	return state;
}

static TimeRange
leaf_partition_bounds(const Source *source, const InheritanceMember *leaf)
{
	return source->captured_is_time
			   ? inheritance_bounds(leaf, (AttrNumber) linitial_int(source->captured))
			   : BOUNDS_UNKNOWN;
}

/* A file that this transaction made is truncated in place, which leaves no trace. */
static bool
may_truncate_in_place(const Source *source, const InheritanceMember *leaf)
{
	return !source->ignores_deletes && TransactionIdIsCurrentTransactionId(leaf->altered_by);
}

static void
replace_states(CapturedChanges *captured, const List *stored, SourceState *present)
{
	captured->old_states = list_concat(captured->old_states, stored);
	captured->new_states = lappend(captured->new_states, present);
}

static bool
same_digest(const SourceState *stored, const SourceState *present)
{
	return stored->digest == present->digest && stored->digest != DIGEST_UNSURE;
}

static bool
is_up_to_date(const List *stored, const SourceState *present)
{
	return list_length(stored) == 1 && ((SourceState *) linitial(stored))->claimed &&
		   same_digest(linitial(stored), present);
}

static bool
any_consumed(const List *states)
{
	ListCell *cell;

	foreach (cell, states)
	{
		if (((SourceState *) lfirst(cell))->claimed)
			return true;
	}
	return false;
}

/* Two sources that trade names trade places in the query, and leave its text as it was. */
static bool
has_name_of_another(const Model *model, const SourceState *present)
{
	ListCell *cell;

	foreach (cell, source_state_list(model->version_id, SOURCE_STATE_COLUMNS, InvalidOid))
	{
		const SourceState *other = lfirst(cell);

		if (other->source != present->source && other->link == present->link)
			return true;
	}
	return false;
}

/* Compare the columns or a label.  A new label can only be in rows whose change was recorded. */
static void
compare_definition(StateComparison *comparison, SourceChangesBuilder *builder, SourceState *present)
{
	List *stored = take_stored(comparison->stored, present);
	ListCell *cell;

	if (is_up_to_date(stored, present) && ((SourceState *) linitial(stored))->link == present->link)
		return;
	if (present->kind == SOURCE_STATE_COLUMNS && !any_consumed(stored))
		source_changes_everything(builder, "was not tracked until now");
	else if (present->kind == SOURCE_STATE_COLUMNS &&
			 has_name_of_another(comparison->model, present))
		source_changes_everything(builder, "took the name of another source");
	foreach (cell, stored)
	{
		if (!same_digest(lfirst(cell), present))
			source_changes_everything(builder, present->kind == SOURCE_STATE_LABEL
												   ? "uses an enum whose label was renamed"
												   : "has columns that changed");
	}
	replace_states(comparison->captured, stored, present);
}

static void
add_new_leaf(SourceChangesBuilder *builder, const InheritanceMember *leaf)
{
	if (builder->changes.everything != NULL)
		return;
	LockRelationOid(leaf->relid, AccessShareLock);
	if (SearchSysCacheExists1(RELOID, ObjectIdGetDatum(leaf->relid)))
		source_changes_rows(builder, leaf->relid);
}

static void
compare_leaf(StateComparison *comparison, SourceChangesBuilder *builder,
			 const InheritanceMember *leaf, const TriggerSpec *spec)
{
	const Source *source = builder->changes.source;
	const char *reason = "was truncated or rewritten, or was not watched for a while";
	FoundTrigger trigger = trigger_find(leaf->relid, spec);
	SourceState *present = leaf_state(source, leaf, &trigger);
	List *stored = take_stored(comparison->stored, present);
	bool changed = false;
	ListCell *cell;

	if (is_up_to_date(stored, present))
		return;
	present->bounds = leaf_partition_bounds(source, leaf);
	foreach (cell, stored)
	{
		if (same_digest(lfirst(cell), present))
			continue;
		source_changes_bounds(builder, ((SourceState *) lfirst(cell))->bounds, reason);
		changed = true;
	}
	if (changed)
		source_changes_bounds(builder, present->bounds, reason);
	else
		add_new_leaf(builder, leaf);

	if (!inheritance_is_settled(leaf, trigger.written_by))
		present->digest = DIGEST_UNSURE;
	replace_states(comparison->captured, stored, present);
	if (may_truncate_in_place(source, leaf))
		comparison->captured->own_leaves = lappend(comparison->captured->own_leaves, present);
}

static void
compare_source(StateComparison *comparison, SourceChangesBuilder *builder, int64 grain)
{
	const Source *source = builder->changes.source;
	TriggerSpec spec = capture_trigger_spec(comparison->model->version_id, source, grain);
	List *definitions = column_states(source);
	List *members = inheritance_members(source->relid, source->inherit);
	ListCell *cell;

	foreach (cell, definitions)
		compare_definition(comparison, builder, lfirst(cell));
	foreach (cell, members)
	{
		if (inheritance_is_leaf(lfirst(cell)))
			compare_leaf(comparison, builder, lfirst(cell), &spec);
	}
}

/* A state whose object is no longer part of any source. */
static void
add_vanished(const List *builders, const SourceState *state)
{
	ListCell *cell;

	foreach (cell, builders)
	{
		SourceChangesBuilder *builder = lfirst(cell);

		if (builder->changes.source->relid != state->source)
			continue;
		if (state->kind == SOURCE_STATE_LEAF && !builder->changes.source->ignores_deletes)
			source_changes_bounds(builder, state->bounds, "lost a partition or child");
		return;
	}

	/* Two tables traded names for a while, and a unit read the other one. */
	if (!state->claimed && builders != NIL)
		source_changes_everything(linitial(builders),
								  "is one of sources that were replaced during a run");
}

void
source_state_check(const Model *model, const List *builders, int64 grain, CapturedChanges *captured)
{
	StateComparison comparison = {model, load_states(model), captured};
	HASH_SEQ_STATUS status;
	StateEntry *entry;
	ListCell *cell;

	AcceptInvalidationMessages();
	foreach (cell, builders)
		compare_source(&comparison, lfirst(cell), grain);

	hash_seq_init(&status, comparison.stored);
	while ((entry = hash_seq_search(&status)) != NULL)
	{
		foreach (cell, entry->states)
			add_vanished(builders, lfirst(cell));
		captured->old_states = list_concat(captured->old_states, entry->states);
	}
	hash_destroy(comparison.stored);
}

/* Whether a leaf has a state under its present parent, or a source under its present name. */
static bool
is_known(HTAB *stored, const SourceState *present)
{
	List *states = take_stored(stored, present);
	ListCell *cell;

	foreach (cell, states)
	{
		if (((SourceState *) lfirst(cell))->link == present->link)
			return true;
	}
	return false;
}

static void
record_source(const Model *model, HTAB *stored, const Source *source)
{
	TriggerSpec spec = capture_trigger_spec(model->version_id, source, 0);
	List *definitions = column_states(source);
	List *members = inheritance_members(source->relid, source->inherit);
	ListCell *cell;

	foreach (cell, definitions)
	{
		SourceState *present = lfirst(cell);

		present->claimed = false;
		if (!is_known(stored, present))
			source_state_add(model->version_id, present);
	}
	foreach (cell, members)
	{
		const InheritanceMember *leaf = lfirst(cell);
		SourceState key = {.kind = SOURCE_STATE_LEAF,
						   .object = leaf->relid,
						   .source = source->relid,
						   .link = leaf->link};
		FoundTrigger trigger;
		SourceState *present;

		if (!inheritance_is_leaf(leaf) || is_known(stored, &key))
			continue;

		/* The next run checks the arguments.  If they are right in this version, they were. */
		trigger = trigger_find(leaf->relid, &spec);
		trigger.state = OidIsValid(trigger.oid) ? TRIGGER_RIGHT : TRIGGER_WRONG;
		present = leaf_state(source, leaf, &trigger);
		present->bounds = leaf_partition_bounds(source, leaf);
		present->claimed = false;
		source_state_add(model->version_id, present);
		if (may_truncate_in_place(source, leaf))
			xact_buffer_watch_truncate(model->version_id, present->source, leaf->relid);
	}
}

void
capture_record_state(const Model *model, const List *sources)
{
	HTAB *stored = load_states(model);
	ListCell *cell;

	foreach (cell, sources)
		record_source(model, stored, lfirst(cell));
	hash_destroy(stored);
}

void
capture_follow_rewrite(const Model *model, const InheritanceMember *before)
{
	const InheritanceMember *after = linitial(inheritance_members(before->relid, false));
	ListCell *cell;

	if (source_state_list(model->version_id, SOURCE_STATE_LEAF, before->relid) == NIL ||
		!lock_run(model, false, false))
		return;
	foreach (cell, source_state_list(model->version_id, SOURCE_STATE_LEAF, before->relid))
	{
		SourceState *state = lfirst(cell);
		TriggerSpec spec =
			capture_trigger_spec(model->version_id, &(Source){.relid = state->source}, 0);
		FoundTrigger trigger = trigger_find(before->relid, &spec);
		InheritanceMember leaf = {.storage = before->storage, .link = state->link};

		if (state->digest != source_state_leaf_digest(&leaf, &trigger, false))
			continue;
		source_state_remove(state);
		leaf.storage = after->storage;
		state->digest = source_state_leaf_digest(&leaf, &trigger, false);
		source_state_add(model->version_id, state);
	}
}
