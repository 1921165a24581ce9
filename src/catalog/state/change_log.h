/*
 * change_log.h
 *	  The change log, incr.queue: the records that writers of a source leave for a model.
 */
#ifndef INCR_CATALOG_STATE_CHANGE_LOG_H
#define INCR_CATALOG_STATE_CHANGE_LOG_H

#include "lib/stringinfo.h"

#include "slice/range.h"

/* A record is never compressed or split, so this much must fit in a page. */
#define RECORD_MAX_SIZE (BLCKSZ - 256)

typedef enum ChangeRecordKind
{
	RECORD_VALUES = 'v',
	RECORD_MARKER = 'm', /* names a page that has records of values; never passed on */

	/* Overflow records.  They stand for any row from some time on, or for any row at all. */
	RECORD_OPEN = 's',	   /* open: writers whose change it covers write no record */
	RECORD_DRAINING = 'd', /* writers that relied on an open one may still be at work */
	RECORD_SETTLED = 'w',  /* they have all ended */
} ChangeRecordKind;

typedef struct ChangeRecord
{
	int32 version_id;
	Oid source;
	ChangeRecordKind kind;
	const char *data; /* values, or the reason for an overflow; not terminated */
	int size;
	TimePoint since; /* of an overflow record; DT_NOBEGIN for any row at all */
	bool is_own;	 /* when read: this transaction wrote it */
} ChangeRecord;

typedef void (*ChangeRecordCallback)(const ChangeRecord *record, void *arg);

/* Returns the bytes that it takes.  This and the next two do nothing if the change log is gone. */
extern int change_log_add(const ChangeRecord *record);

/* The least "since" of the open overflow records that no run is deleting; or DT_NOEND. */
extern TimePoint change_log_overflow_since(int32 version_id, Oid source);

/* The room that a source's records take, or 0 if that is surely less than the floor. */
extern int64 change_log_size(int32 version_id, Oid source, int64 floor);

/* Pass on the records whose changes later statements will see.  Returns an array of their TIDs. */
extern StringInfo change_log_read(int32 version_id, ChangeRecordCallback callback, void *arg);

/* Remove those records.  The caller has held the model's run lock since before it read them. */
extern void change_log_remove(int32 version_id, const StringInfoData *rows);

extern bool change_log_has_records(int32 version_id);
extern void change_log_clear(int32 version_id);

#endif
