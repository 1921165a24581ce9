/*
 * change_log.c
 *	  The change log, incr.queue: the records that writers of a source leave for a model.
 *
 * An index entry costs a writer nearly as much as its record, so records of values have none.  They
 * are found through markers: indexed rows that say "this page holds records for this model".  Every
 * such record that is committed has a marker that is committed, because:
 *
 * - A writer first adds its record, and then looks on that page for a marker that nobody else is
 *   still adding or deleting.  If there is none, it adds one.
 * - A run first deletes the markers, and then reads their pages.  So it meets the record of every
 *   writer that relied on one.  If a record has to stay, it marks the page again.
 *
 * No scan here uses an MVCC snapshot.  In a serializable transaction that would take predicate
 * locks, through which a reader of the change log could abort a writer.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/heapam.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "catalog/access.h"
#include "catalog/state/change_log.h"
#include "util/compat.h"

/* A row's header, its fixed columns, its line pointer and its padding. */
#define RECORD_OVERHEAD 48

/* A marker's row, and its share of the index. */
#define MARKER_SIZE 64

#define ANY_KIND 0

enum
{
	COLUMN_VERSION_ID,
	COLUMN_SOURCE,
	COLUMN_KIND,
	COLUMN_SINCE,
	COLUMN_DATA,
	COLUMN_COUNT
};

/* The columns that every row starts with. */
typedef struct RowStart
{
	int32 version_id;
	Oid source;
	char kind;
} RowStart;

/* The data of a marker, with which its row ends. */
typedef struct Marker
{
	Oid file; /* once the change log is rewritten, the records may be on any page */
	BlockNumber page;
} Marker;

typedef enum WalkAction
{
	WALK_KEEP,
	WALK_REMOVE,
	WALK_STOP, /* only for a walk that removes nothing */
} WalkAction;

/* A pass over a model's records that are committed, or this transaction's own. */
typedef struct LogWalk
{
	Relation log;
	int32 version_id;
	bool removes;
	WalkAction (*visit)(const ChangeRecord *record, HeapTuple row, void *arg); /* or NULL */
	void *arg;

	/* The rest starts as zero. */
	SnapshotData dirty;
	List *pages;	 /* block numbers, kept as OIDs, which are as wide */
	bool every_page; /* there was a marker for another file */
	bool stopped;
} LogWalk;

typedef struct MeasureContext
{
	Oid source;
	int64 size;
	BlockNumber page; /* of the last record */
} MeasureContext;

typedef struct ReadContext
{
	StringInfo rows;
	ChangeRecordCallback callback;
	void *arg;
} ReadContext;

/* A model's indexed rows of one kind, or of ANY_KIND. */
static SysScanDesc
begin_scan(Relation log, Snapshot snapshot, int32 version_id, char kind)
{
	ScanKeyData keys[2];

	ScanKeyInit(&keys[0], COLUMN_VERSION_ID + 1, BTEqualStrategyNumber, F_INT4EQ,
				Int32GetDatum(version_id));
	ScanKeyInit(&keys[1], COLUMN_KIND + 1, BTEqualStrategyNumber, F_CHAREQ, CharGetDatum(kind));
	return systable_beginscan(log, catalog_relation("queue_index"), true, snapshot,
							  kind == ANY_KIND ? 1 : 2, keys);
}

/* The record points into the row. */
static ChangeRecord
record_from_row(Relation log, HeapTuple row)
{
	Datum values[COLUMN_COUNT];
	bool nulls[COLUMN_COUNT];
	bytea *data;

	heap_deform_tuple(row, RelationGetDescr(log), values, nulls);
	data = DatumGetByteaPP(values[COLUMN_DATA]);
	return (ChangeRecord){
		.version_id = DatumGetInt32(values[COLUMN_VERSION_ID]),
		.source = DatumGetObjectId(values[COLUMN_SOURCE]),
		.kind = (ChangeRecordKind) DatumGetChar(values[COLUMN_KIND]),
		.data = VARDATA_ANY(data),
		.size = (int) VARSIZE_ANY_EXHDR(data),
		.since = nulls[COLUMN_SINCE] ? DT_NOBEGIN : DatumGetTimestampTz(values[COLUMN_SINCE]),
	};
}

static bool
row_is(HeapTuple row, int32 version_id, char kind)
{
	const RowStart *start = (const RowStart *) GETSTRUCT(row);

	return start->version_id == version_id && start->kind == kind;
}

/* InvalidBlockNumber if the marker is from before a rewrite. */
static BlockNumber
marked_page(Relation log, HeapTuple row)
{
	Marker marker;

	memcpy(&marker, (char *) row->t_data + row->t_len - sizeof(Marker), sizeof(Marker));
	return marker.file == log->rd_rel->relfilenode ? marker.page : InvalidBlockNumber;
}

/* Whether no other transaction is still inserting or deleting the row that was last found. */
static bool
is_at_rest(const SnapshotData *dirty)
{
	return !TransactionIdIsValid(dirty->xmin) && !TransactionIdIsValid(dirty->xmax);
}

/* Returns the page that needs a marker for it, or InvalidBlockNumber if it is indexed. */
static BlockNumber
insert_row(Relation log, const ChangeRecord *record)
{
	PGAlignedBlock data;
	Datum values[COLUMN_COUNT] = {
		[COLUMN_VERSION_ID] = Int32GetDatum(record->version_id),
		[COLUMN_SOURCE] = ObjectIdGetDatum(record->source),
		[COLUMN_KIND] = CharGetDatum((char) record->kind),
		[COLUMN_DATA] = PointerGetDatum(data.data),
		[COLUMN_SINCE] = TimestampTzGetDatum(record->since),
	};
	bool nulls[COLUMN_COUNT] = {
		[COLUMN_SINCE] = record->kind == RECORD_VALUES || record->kind == RECORD_MARKER,
	};
	BlockNumber page = InvalidBlockNumber;

	SET_VARSIZE(data.data, VARHDRSZ + record->size);
	memcpy(VARDATA(data.data), record->data, record->size);
	if (record->kind != RECORD_VALUES)
		direct_insert(log, values, nulls);
	else
		page = direct_insert_unindexed(log, values, nulls);
	return page;
}

static void
add_marker(Relation log, int32 version_id, BlockNumber page)
{
	Marker marker = {log->rd_rel->relfilenode, page};

	insert_row(log, &(ChangeRecord){.version_id = version_id,
									.kind = RECORD_MARKER,
									.data = (const char *) &marker,
									.size = sizeof(Marker)});
}

/* Whether an item of a locked page is a marker for that page, on which a writer may rely. */
static bool
is_marker(Relation log, int32 version_id, Buffer buffer, OffsetNumber offset)
{
	Page page = BufferGetPage(buffer);
	ItemId item = PageGetItemId(page, offset);
	HeapTupleData row = {.t_tableOid = RelationGetRelid(log)};
	SnapshotData dirty;

	if (!ItemIdIsNormal(item))
		return false;
	row.t_data = (HeapTupleHeader) PageGetItem(page, item);
	row.t_len = ItemIdGetLength(item);
	if (!row_is(&row, version_id, RECORD_MARKER))
		return false;
	ItemPointerSet(&row.t_self, BufferGetBlockNumber(buffer), offset);
	InitDirtySnapshot(dirty);
	return marked_page(log, &row) == BufferGetBlockNumber(buffer) &&
		   HeapTupleSatisfiesVisibility(&row, &dirty, buffer) && is_at_rest(&dirty);
}

/* A writer mostly fills one page for a while, so it looks first where it last found a marker. */
static bool
has_marker(Relation log, int32 version_id, BlockNumber block)
{
	static Buffer buffer;
	static OffsetNumber offset = FirstOffsetNumber;
	OffsetNumber last;
	bool found;

	if (buffer == InvalidBuffer ||
		!ReadRecentBuffer(relation_locator(log), MAIN_FORKNUM, block, buffer))
		buffer = ReadBuffer(log, block);
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	last = PageGetMaxOffsetNumber(BufferGetPage(buffer));
	found = offset <= last && is_marker(log, version_id, buffer, offset);
	for (OffsetNumber i = FirstOffsetNumber; !found && i <= last; i++)
	{
		offset = i;
		found = is_marker(log, version_id, buffer, offset);
	}
	UnlockReleaseBuffer(buffer);
	return found;
}

/* Returns whether the row is gone. */
static bool
visit_row(LogWalk *walk, HeapTuple row)
{
	ChangeRecord record;
	WalkAction action;

	if (TransactionIdIsValid(walk->dirty.xmin) || walk->visit == NULL)
		return false;
	record = record_from_row(walk->log, row);
	action = walk->visit(&record, row, walk->arg);
	if (action == WALK_REMOVE)
		simple_heap_delete(walk->log, &row->t_self);
	walk->stopped = action == WALK_STOP;
	return action == WALK_REMOVE;
}

static void
follow_marker(LogWalk *walk, HeapTuple row)
{
	BlockNumber page = marked_page(walk->log, row);

	if (page == InvalidBlockNumber)
		walk->every_page = true;
	else
		walk->pages = lappend_oid(walk->pages, page);
	if (walk->removes && !TransactionIdIsValid(walk->dirty.xmin))
		simple_heap_delete(walk->log, &row->t_self);
}

static void
walk_index(LogWalk *walk)
{
	SysScanDesc scan = begin_scan(walk->log, &walk->dirty, walk->version_id, ANY_KIND);
	HeapTuple row;

	while (!walk->stopped && (row = systable_getnext(scan)) != NULL)
	{
		CHECK_FOR_INTERRUPTS();

		/* Under ignore_system_indexes, the scan finds the records of values too. */
		if (row_is(row, walk->version_id, RECORD_MARKER))
			follow_marker(walk, row);
		else if (!row_is(row, walk->version_id, RECORD_VALUES))
			visit_row(walk, row);
	}
	systable_endscan(scan);
}

/* Pages past the end of the change log count as empty. */
static void
walk_pages(LogWalk *walk, BlockNumber first, BlockNumber last)
{
	TupleTableSlot *slot = table_slot_create(walk->log, NULL);
	BlockNumber marked = InvalidBlockNumber;
	ItemPointerData from;
	ItemPointerData to;
	TableScanDesc scan;

	ItemPointerSet(&from, first, FirstOffsetNumber);
	ItemPointerSet(&to, last, MaxOffsetNumber);
	scan = table_beginscan_tidrange(walk->log, &walk->dirty, &from, &to);
	while (!walk->stopped && table_scan_getnextslot_tidrange(scan, ForwardScanDirection, slot))
	{
		HeapTuple row = ExecFetchSlotHeapTuple(slot, false, NULL);
		BlockNumber page = ItemPointerGetBlockNumber(&row->t_self);

		CHECK_FOR_INTERRUPTS();
		if (!row_is(row, walk->version_id, RECORD_VALUES) || visit_row(walk, row))
			continue;
		if (walk->removes && page != marked)
			add_marker(walk->log, walk->version_id, page);
		marked = page;
	}
	ExecDropSingleTupleTableSlot(slot);
	table_endscan(scan);
}

/* The overflow records come first. */
static void
walk_records(LogWalk *walk)
{
	ListCell *cell;

	/* A command cannot delete what it has inserted. */
	if (walk->removes)
		CommandCounterIncrement();
	InitDirtySnapshot(walk->dirty);
	walk_index(walk);

	if (walk->every_page)
		walk_pages(walk, 0, MaxBlockNumber);
	else
	{
		list_sort(walk->pages, list_oid_cmp);
		list_deduplicate_oid(walk->pages);
		foreach (cell, walk->pages)
		{
			if (!walk->stopped)
				walk_pages(walk, lfirst_oid(cell), lfirst_oid(cell));
		}
	}
	list_free(walk->pages);
}

/* NULL if the extension is gone, as the writer itself may have seen to. */
static Relation
open_for_writer(void)
{
	static Oid relid; /* spares each commit two look-ups by name */
	Relation log = OidIsValid(relid) ? try_table_open(relid, RowExclusiveLock) : NULL;

	if (log != NULL && strcmp(RelationGetRelationName(log), "queue") == 0)
		return log;
	if (log != NULL)
		table_close(log, RowExclusiveLock);
	relid = catalog_relation("queue");
	return OidIsValid(relid) ? try_table_open(relid, RowExclusiveLock) : NULL;
}

int
change_log_add(const ChangeRecord *record)
{
	Relation log = open_for_writer();
	BlockNumber page;

	if (log == NULL)
		return 0;
	page = insert_row(log, record);
	if (page != InvalidBlockNumber && !has_marker(log, record->version_id, page))
		add_marker(log, record->version_id, page);
	table_close(log, NoLock);
	return record->size + RECORD_OVERHEAD;
}

TimePoint
change_log_overflow_since(int32 version_id, Oid source)
{
	Relation log = open_for_writer();
	TimePoint since = DT_NOEND;
	SnapshotData dirty;
	SysScanDesc scan;
	HeapTuple row;

	if (log == NULL)
		return since;
	InitDirtySnapshot(dirty);
	scan = begin_scan(log, &dirty, version_id, RECORD_OPEN);
	while (since != DT_NOBEGIN && (row = systable_getnext(scan)) != NULL)
	{
		ChangeRecord record = record_from_row(log, row);

		if (record.source == source && is_at_rest(&dirty))
			since = Min(since, record.since);
	}
	systable_endscan(scan);
	table_close(log, NoLock);
	return since;
}

static WalkAction
measure_record(const ChangeRecord *record, HeapTuple row, void *arg)
{
	MeasureContext *measure = arg;
	BlockNumber page = ItemPointerGetBlockNumber(&row->t_self);

	if (record->kind != RECORD_VALUES || record->source != measure->source)
		return WALK_KEEP;
	measure->size += record->size + RECORD_OVERHEAD + (page != measure->page ? MARKER_SIZE : 0);
	measure->page = page;
	return WALK_KEEP;
}

int64
change_log_size(int32 version_id, Oid source, int64 floor)
{
	Relation log = open_for_writer();
	MeasureContext measure = {source, 0, InvalidBlockNumber};

	if (log == NULL)
		return 0;
	if ((int64) RelationGetNumberOfBlocks(log) * BLCKSZ >= floor)
		walk_records(&(LogWalk){
			.log = log, .version_id = version_id, .visit = measure_record, .arg = &measure});
	table_close(log, NoLock);
	return measure.size;
}

static WalkAction
read_record(const ChangeRecord *record, HeapTuple row, void *arg)
{
	const ReadContext *reader = arg;
	ChangeRecord copy = *record;

	if (!direct_is_seen(row))
		return WALK_KEEP;
	copy.is_own = TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(row->t_data));
	reader->callback(&copy, reader->arg);
	appendBinaryStringInfo(reader->rows, (char *) &row->t_self, sizeof(ItemPointerData));
	return WALK_KEEP;
}

StringInfo
change_log_read(int32 version_id, ChangeRecordCallback callback, void *arg)
{
	Relation log = direct_open("queue", AccessShareLock);
	ReadContext reader = {makeStringInfo(), callback, arg};

	walk_records(
		&(LogWalk){.log = log, .version_id = version_id, .visit = read_record, .arg = &reader});

	/* The lock keeps the rows where they are, for change_log_remove. */
	table_close(log, NoLock);
	return reader.rows;
}

void
change_log_remove(int32 version_id, const StringInfoData *rows)
{
	Relation log = direct_open("queue", RowExclusiveLock);

	CommandCounterIncrement();
	for (int offset = 0; offset < rows->len; offset += sizeof(ItemPointerData))
	{
		CHECK_FOR_INTERRUPTS();
		simple_heap_delete(log, (ItemPointer) (rows->data + offset));
	}

	/* This deletes the markers, and marks again the pages that have other records. */
	walk_records(&(LogWalk){.log = log, .version_id = version_id, .removes = true});
	table_close(log, NoLock);
}

static WalkAction
stop_at_record(const ChangeRecord *record, HeapTuple row, void *arg)
{
	return WALK_STOP;
}

bool
change_log_has_records(int32 version_id)
{
	Relation log = direct_open("queue", AccessShareLock);
	LogWalk walk = {.log = log, .version_id = version_id, .visit = stop_at_record};

	walk_records(&walk);
	table_close(log, AccessShareLock);
	return walk.stopped;
}

static WalkAction
remove_record(const ChangeRecord *record, HeapTuple row, void *arg)
{
	return WALK_REMOVE;
}

void
change_log_clear(int32 version_id)
{
	Relation log = direct_open("queue", RowExclusiveLock);

	walk_records(
		&(LogWalk){.log = log, .version_id = version_id, .removes = true, .visit = remove_record});
	table_close(log, NoLock);
}
