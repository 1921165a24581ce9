/*
 * source_state.c
 *	  What a model's sources and its own table looked like to the last run.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/heapam.h"
#include "access/xact.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "catalog/access.h"
#include "catalog/state/source_state.h"

enum
{
	COLUMN_VERSION_ID,
	COLUMN_KIND,
	COLUMN_OBJECT,
	COLUMN_SOURCE,
	COLUMN_DIGEST,
	COLUMN_LINK,
	COLUMN_CLAIMED,
	COLUMN_START,
	COLUMN_END,
	COLUMN_COUNT
};

/* The rows that match the first key_count of: the model, the kind, the object. */
static SysScanDesc
begin_scan(Relation table, int key_count, int32 version_id, SourceStateKind kind, Oid object)
{
	ScanKeyData keys[3];

	ScanKeyInit(&keys[0], COLUMN_VERSION_ID + 1, BTEqualStrategyNumber, F_INT4EQ,
				Int32GetDatum(version_id));
	ScanKeyInit(&keys[1], COLUMN_KIND + 1, BTEqualStrategyNumber, F_CHAREQ,
				CharGetDatum((char) kind));
	ScanKeyInit(&keys[2], COLUMN_OBJECT + 1, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(object));

	/* A command cannot delete what it has inserted. */
	CommandCounterIncrement();
	return systable_beginscan(table, catalog_relation("source_state_index"), true, SnapshotSelf,
							  key_count, keys);
}

static SourceState *
state_from_row(Relation table, HeapTuple row)
{
	SourceState *state = palloc(sizeof(SourceState));
	Datum values[COLUMN_COUNT];
	bool nulls[COLUMN_COUNT];

	heap_deform_tuple(row, RelationGetDescr(table), values, nulls);
	state->kind = (SourceStateKind) DatumGetChar(values[COLUMN_KIND]);
	state->object = DatumGetObjectId(values[COLUMN_OBJECT]);
	state->source = DatumGetObjectId(values[COLUMN_SOURCE]);
	state->digest = DatumGetUInt64(values[COLUMN_DIGEST]);
	state->link = DatumGetUInt64(values[COLUMN_LINK]);
	state->claimed = DatumGetBool(values[COLUMN_CLAIMED]);
	state->bounds.start = DatumGetTimestampTz(values[COLUMN_START]);
	state->bounds.end = DatumGetTimestampTz(values[COLUMN_END]);
	state->row = row->t_self;
	return state;
}

List *
source_state_list(int32 version_id, SourceStateKind kind, Oid object)
{
	Relation table = direct_open("source_state", AccessShareLock);
	SysScanDesc scan = begin_scan(table, OidIsValid(object) ? 3 : 2, version_id, kind, object);
	List *states = NIL;
	HeapTuple row;

	while ((row = systable_getnext(scan)) != NULL)
	{
		if (!direct_is_seen(row))
			ereport(ERROR,
					(errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
					 errmsg("could not serialize access due to a concurrent run of the model"),
					 errhint("Try again in a new transaction.")));
		states = lappend(states, state_from_row(table, row));
	}
	systable_endscan(scan);
	table_close(table, NoLock);
	return states;
}

void
source_state_add(int32 version_id, const SourceState *state)
{
	Relation table = direct_open("source_state", RowExclusiveLock);
	Datum values[COLUMN_COUNT] = {
		[COLUMN_VERSION_ID] = Int32GetDatum(version_id),
		[COLUMN_KIND] = CharGetDatum((char) state->kind),
		[COLUMN_OBJECT] = ObjectIdGetDatum(state->object),
		[COLUMN_SOURCE] = ObjectIdGetDatum(state->source),
		[COLUMN_DIGEST] = UInt64GetDatum(state->digest),
		[COLUMN_LINK] = UInt64GetDatum(state->link),
		[COLUMN_CLAIMED] = BoolGetDatum(state->claimed),
		[COLUMN_START] = TimestampTzGetDatum(state->bounds.start),
		[COLUMN_END] = TimestampTzGetDatum(state->bounds.end),
	};
	bool nulls[COLUMN_COUNT] = {false};

	direct_insert(table, values, nulls);
	table_close(table, NoLock);
}

void
source_state_remove(const SourceState *state)
{
	Relation table = direct_open("source_state", RowExclusiveLock);
	ItemPointerData row = state->row;

	simple_heap_delete(table, &row);
	table_close(table, NoLock);
}

void
source_state_remove_all(const List *states)
{
	ListCell *cell;

	foreach (cell, states)
		source_state_remove(lfirst(cell));
}

void
source_state_clear(int32 version_id)
{
	Relation table = direct_open("source_state", RowExclusiveLock);
	SysScanDesc scan = begin_scan(table, 1, version_id, SOURCE_STATE_LEAF, InvalidOid);
	HeapTuple row;

	while ((row = systable_getnext(scan)) != NULL)
		simple_heap_delete(table, &row->t_self);
	systable_endscan(scan);
	table_close(table, NoLock);
}
