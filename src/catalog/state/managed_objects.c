/*
 * managed_objects.c
 *	  The record of what runs have put on a model's relation.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "catalog/access.h"
#include "catalog/state/managed_objects.h"

enum
{
	COLUMN_VERSION_ID,
	COLUMN_KIND,
	COLUMN_ITEM,
	COLUMN_VALUE,
	COLUMN_NAME,
	COLUMN_OBJECT,
	COLUMN_RELATION,
	COLUMN_COUNT,
};

static const char *const kinds[] = {
	[MANAGED_NEEDED_INDEX] = "needed index", [MANAGED_INDEX] = "index",
	[MANAGED_CONSTRAINT] = "constraint",	 [MANAGED_NOT_NULL] = "not null",
	[MANAGED_PARAMETER] = "parameter",		 [MANAGED_TABLESPACE] = "tablespace",
	[MANAGED_CLUSTER] = "cluster",			 [MANAGED_GRANT] = "grant",
	[MANAGED_COMMENT] = "comment",			 [MANAGED_OPEN_END] = "open end",
	[MANAGED_LATE_COLUMN] = "late column",	 [MANAGED_RECOMPUTED_COLUMN] = "recomputed column",
};

static ManagedObjectKind
kind_by_name(const char *name)
{
	for (ManagedObjectKind kind = 0; kind < lengthof(kinds); kind++)
	{
		if (strcmp(kinds[kind], name) == 0)
			return kind;
	}
	elog(ERROR, "unknown kind \"%s\" in incr.managed_object", name);
}

static ManagedObject *
object_from_row(Relation table, HeapTuple row)
{
	ManagedObject *managed = palloc(sizeof(ManagedObject));
	Datum values[COLUMN_COUNT];
	bool nulls[COLUMN_COUNT];

	heap_deform_tuple(row, RelationGetDescr(table), values, nulls);
	*managed = (ManagedObject){
		.kind = kind_by_name(TextDatumGetCString(values[COLUMN_KIND])),
		.item = TextDatumGetCString(values[COLUMN_ITEM]),
		.value = TextDatumGetCString(values[COLUMN_VALUE]),
		.name = TextDatumGetCString(values[COLUMN_NAME]),
		.object = DatumGetObjectId(values[COLUMN_OBJECT]),
		.relation = DatumGetObjectId(values[COLUMN_RELATION]),
	};
	return managed;
}

/* At the latest snapshot, like the system catalogs that the record is compared with. */
List *
managed_object_list(int32 version_id)
{
	Relation table = direct_open("managed_object", AccessShareLock);
	List *records = NIL;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple row;

	ScanKeyInit(&key, COLUMN_VERSION_ID + 1, BTEqualStrategyNumber, F_INT4EQ,
				Int32GetDatum(version_id));
	scan = systable_beginscan(table, catalog_relation("managed_object_version_id_idx"), true,
							  SnapshotSelf, 1, &key);
	while ((row = systable_getnext(scan)) != NULL)
		records = lappend(records, object_from_row(table, row));
	systable_endscan(scan);
	table_close(table, NoLock);
	return records;
}

void
managed_object_remove(int32 version_id, const ManagedObject *managed)
{
	catalog_run(
		"DELETE FROM incr.managed_object WHERE version_id = $1 AND kind = $2 AND item = $3",
		SQL_ARGS(ARG_INT(version_id), ARG_TEXT(kinds[managed->kind]), ARG_TEXT(managed->item)));
}

void
managed_object_store(int32 version_id, const ManagedObject *managed)
{
	managed_object_remove(version_id, managed);
	catalog_run("INSERT INTO incr.managed_object VALUES ($1, $2, $3, $4, coalesce($5, ''), $6, $7)",
				SQL_ARGS(ARG_INT(version_id), ARG_TEXT(kinds[managed->kind]),
						 ARG_TEXT(managed->item), ARG_TEXT(managed->value), ARG_TEXT(managed->name),
						 ARG_OID(managed->object), ARG_OID(managed->relation)));
}
