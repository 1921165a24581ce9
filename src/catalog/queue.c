/*
 * queue.c
 *	  The notes that writers of a source leave for a model.
 *
 * No scan here uses an MVCC snapshot.  In a serializable transaction that would take predicate
 * locks, through which a reader of the queue could abort a writer.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/heapam.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "catalog/access.h"
#include "catalog/direct.h"
#include "catalog/queue.h"
#include "util/compat.h"

/* A row's header, its fixed columns, its line pointer and its share of the index. */
#define NOTE_OVERHEAD 48

#define ANY_KIND 0

enum
{
	COLUMN_MODEL,
	COLUMN_SOURCE,
	COLUMN_KIND,
	COLUMN_SINCE,
	COLUMN_DATA,
	COLUMN_COUNT
};

/* A model's notes of one kind, or of ANY_KIND. */
static SysScanDesc
begin_scan(Relation queue, Snapshot snapshot, int32 model_id, char kind)
{
	ScanKeyData keys[2];

	ScanKeyInit(&keys[0], COLUMN_MODEL + 1, BTEqualStrategyNumber, F_INT4EQ,
				Int32GetDatum(model_id));
	ScanKeyInit(&keys[1], COLUMN_KIND + 1, BTEqualStrategyNumber, F_CHAREQ, CharGetDatum(kind));
	return systable_beginscan(queue, catalog_relation("queue_index"), true, snapshot,
							  kind == ANY_KIND ? 1 : 2, keys);
}

/* The note points into the row. */
static Note
note_from_row(Relation queue, HeapTuple row)
{
	Datum values[COLUMN_COUNT];
	bool nulls[COLUMN_COUNT];
	bytea *data;

	heap_deform_tuple(row, RelationGetDescr(queue), values, nulls);
	data = DatumGetByteaPP(values[COLUMN_DATA]);
	return (Note){
		.model_id = DatumGetInt32(values[COLUMN_MODEL]),
		.source = DatumGetObjectId(values[COLUMN_SOURCE]),
		.kind = (NoteKind) DatumGetChar(values[COLUMN_KIND]),
		.data = VARDATA_ANY(data),
		.size = (int) VARSIZE_ANY_EXHDR(data),
		.since = nulls[COLUMN_SINCE] ? DT_NOBEGIN : DatumGetTimestampTz(values[COLUMN_SINCE]),
	};
}

/* NULL if the extension is gone, as the writer itself may have seen to. */
static Relation
open_for_writer(void)
{
	static Oid relid; /* spares each commit two look-ups by name */
	Relation queue = OidIsValid(relid) ? try_table_open(relid, RowExclusiveLock) : NULL;

	if (queue != NULL && strcmp(RelationGetRelationName(queue), "queue") == 0)
		return queue;
	if (queue != NULL)
		table_close(queue, RowExclusiveLock);
	relid = catalog_relation("queue");
	return OidIsValid(relid) ? try_table_open(relid, RowExclusiveLock) : NULL;
}

int
queue_add(const Note *note)
{
	Relation queue = open_for_writer();
	text *data = cstring_to_text_with_len(note->data, note->size);
	Datum values[COLUMN_COUNT] = {
		[COLUMN_MODEL] = Int32GetDatum(note->model_id),
		[COLUMN_SOURCE] = ObjectIdGetDatum(note->source),
		[COLUMN_KIND] = CharGetDatum((char) note->kind),
		[COLUMN_DATA] = PointerGetDatum(data),
		[COLUMN_SINCE] = TimestampTzGetDatum(note->since),
	};
	bool nulls[COLUMN_COUNT] = {[COLUMN_SINCE] = note->kind == NOTE_VALUES};

	if (queue == NULL)
		return 0;
	direct_insert(queue, values, nulls);
	table_close(queue, NoLock);
	pfree(data);
	return note->size + NOTE_OVERHEAD;
}

TimePoint
queue_standing_since(int32 model_id, Oid source)
{
	Relation queue = open_for_writer();
	TimePoint since = DT_NOEND;
	SnapshotData dirty;
	SysScanDesc scan;
	HeapTuple row;

	if (queue == NULL)
		return since;
	InitDirtySnapshot(dirty);
	scan = begin_scan(queue, &dirty, model_id, NOTE_STANDING);
	while (since != DT_NOBEGIN && (row = systable_getnext(scan)) != NULL)
	{
		Note note = note_from_row(queue, row);

		/* These name another transaction that is still inserting or deleting the row. */
		if (note.source == source && !TransactionIdIsValid(dirty.xmin) &&
			!TransactionIdIsValid(dirty.xmax))
			since = Min(since, note.since);
	}
	systable_endscan(scan);
	table_close(queue, NoLock);
	return since;
}

int64
queue_size(int32 model_id, Oid source, int64 floor)
{
	Relation queue = open_for_writer();
	int64 size = 0;

	if (queue == NULL)
		return size;
	if ((int64) RelationGetNumberOfBlocks(queue) * BLCKSZ >= floor)
	{
		SysScanDesc scan = begin_scan(queue, SnapshotSelf, model_id, NOTE_VALUES);
		HeapTuple row;

		while ((row = systable_getnext(scan)) != NULL)
		{
			Note note = note_from_row(queue, row);

			if (note.source == source)
				size += note.size + NOTE_OVERHEAD;
		}
		systable_endscan(scan);
	}
	table_close(queue, NoLock);
	return size;
}

void
queue_read(int32 model_id, bool remove, NoteCallback callback, void *arg)
{
	Relation queue = direct_open("queue", remove ? RowExclusiveLock : AccessShareLock);
	SysScanDesc scan;
	HeapTuple row;

	/* A command cannot delete what it has inserted. */
	CommandCounterIncrement();
	scan = begin_scan(queue, SnapshotSelf, model_id, ANY_KIND);
	while ((row = systable_getnext(scan)) != NULL)
	{
		Note note = note_from_row(queue, row);

		CHECK_FOR_INTERRUPTS();
		if (!direct_is_seen(row))
			continue;
		note.is_own = TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(row->t_data));
		callback(&note, arg);
		if (remove)
			simple_heap_delete(queue, &row->t_self);
	}
	systable_endscan(scan);
	table_close(queue, NoLock);
}

bool
queue_has_notes(int32 model_id)
{
	Relation queue = direct_open("queue", AccessShareLock);
	SysScanDesc scan = begin_scan(queue, SnapshotSelf, model_id, ANY_KIND);
	bool found = systable_getnext(scan) != NULL;

	systable_endscan(scan);
	table_close(queue, AccessShareLock);
	return found;
}

void
queue_clear(int32 model_id)
{
	Relation queue = direct_open("queue", RowExclusiveLock);
	SysScanDesc scan;
	HeapTuple row;

	CommandCounterIncrement();
	scan = begin_scan(queue, SnapshotSelf, model_id, ANY_KIND);
	while ((row = systable_getnext(scan)) != NULL)
		simple_heap_delete(queue, &row->t_self);
	systable_endscan(scan);
	table_close(queue, NoLock);
}
