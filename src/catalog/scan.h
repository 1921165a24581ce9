/*
 * scan.h
 *	  Going through a catalog table by an index, with no SQL to parse and plan.
 *	  For this folder only.
 *
 * Unlike direct_insert, it writes as a statement would: it maintains all indexes, checks
 * constraints, and a publication sends what it writes.  It needs no privilege and fires no trigger.
 */
#ifndef INCR_CATALOG_SCAN_H
#define INCR_CATALOG_SCAN_H

#include "access/genam.h"
#include "nodes/execnodes.h"

#include "util/sql.h"

typedef struct CatalogScan
{
	/* The row that was read last, or is about to be written.  Columns count from 0. */
	Datum *values;
	bool *nulls;

	/* Private. */
	Relation table;
	Relation index;
	Snapshot snapshot;
	SysScanDesc index_scan;
	ScanDirection direction;
	TupleTableSlot *stored;
	TupleTableSlot *written;
	EState *estate;
	ResultRelInfo *target;
} CatalogScan;

/* The row starts as all NULL. */
extern CatalogScan *catalog_scan_open(const char *table, LOCKMODE mode);
extern void catalog_scan_close(CatalogScan *scan);

/* Start a scan, which sees what a new statement would.  Keys name the table's columns, from 1. */
extern void catalog_scan_seek(CatalogScan *scan, const char *index, ScanDirection direction,
							  int key_count, ScanKey keys);

/* The same for the rows that have a value in the index's first column, which is an integer. */
extern void catalog_scan_seek_int(CatalogScan *scan, const char *index, ScanDirection direction,
								  int32 value);

extern bool catalog_scan_next(CatalogScan *scan);

/*
 * Wait for others who are writing the row, and read its latest version; false if they deleted it.
 * This comes before catalog_scan_update and catalog_scan_delete.
 */
extern bool catalog_scan_lock(CatalogScan *scan);

extern void catalog_scan_set(CatalogScan *scan, int column, SqlArg value);
extern void catalog_scan_set_if(CatalogScan *scan, int column, SqlArg value,
								bool known); /* else NULL */
extern bool catalog_scan_text_is(const CatalogScan *scan, int column, const char *text);

extern void catalog_scan_insert(CatalogScan *scan);
extern void catalog_scan_update(CatalogScan *scan);
extern void catalog_scan_delete(CatalogScan *scan);

#endif
