/*
 * scan.h
 *	  Going through a catalog table by an index, with no SQL to parse and plan.
 *	  For this folder only.
 *
 * Unlike direct.h, it writes as a statement would: it keeps all indexes and constraints, and a
 * publication sends what it writes.  It needs no privilege, and fires no trigger.
 */
#ifndef INCR_CATALOG_SCAN_H
#define INCR_CATALOG_SCAN_H

#include "access/genam.h"
#include "nodes/execnodes.h"

#include "util/sql.h"

typedef struct Cursor
{
	/* The row that was read last, or is about to be written.  Columns count from 0. */
	Datum *values;
	bool *nulls;

	/* Private. */
	Relation table;
	Relation index;
	Snapshot snapshot;
	SysScanDesc scan;
	ScanDirection direction;
	TupleTableSlot *stored;
	TupleTableSlot *written;
	EState *estate;
	ResultRelInfo *target;
} Cursor;

/*
 * The row starts as all NULL.  Of the columns that the caller knows, those that the table lacks
 * until the extension is updated read as NULL, and are not stored.
 */
extern Cursor *cursor_open(const char *table, int columns, LOCKMODE mode);
extern void cursor_close(Cursor *cursor);

/* Start a scan, which sees what a new statement would.  Keys name the table's columns, from 1. */
extern void cursor_seek(Cursor *cursor, const char *index, ScanDirection direction, int key_count,
						ScanKey keys);

/* The same for the rows that have a value in the index's first column, which is an integer. */
extern void cursor_seek_int(Cursor *cursor, const char *index, ScanDirection direction,
							int32 value);

extern bool cursor_next(Cursor *cursor);

/*
 * Wait for others who are writing the row, and read its latest version; false if they deleted it.
 * This comes before cursor_update and cursor_delete.
 */
extern bool cursor_lock(Cursor *cursor);

extern void cursor_set(Cursor *cursor, int column, SqlArg value);
extern void cursor_set_if(Cursor *cursor, int column, SqlArg value, bool known); /* else NULL */
extern bool cursor_text_is(const Cursor *cursor, int column, const char *text);

extern void cursor_insert(Cursor *cursor);
extern void cursor_update(Cursor *cursor);
extern void cursor_delete(Cursor *cursor);

#endif
