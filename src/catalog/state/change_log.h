/*
 * change_log.h
 *	  The notes that writers of a source leave for a model.
 */
#ifndef INCR_CATALOG_STATE_CHANGE_LOG_H
#define INCR_CATALOG_STATE_CHANGE_LOG_H

#include "lib/stringinfo.h"

#include "slice/range.h"

/* A note is never compressed or split, so this much must fit in a page. */
#define RECORD_MAX_SIZE (BLCKSZ - 256)

typedef enum ChangeRecordKind
{
	RECORD_VALUES = 'v',
	RECORD_MARKER = 'm', /* the queue's own way to the notes of values; never passed on */

	/* These are "wide": they stand for any row from some time on, or for any row at all. */
	RECORD_STANDING = 's', /* writers whose change it covers need leave no note */
	RECORD_DRAINING = 'd', /* writers that relied on a standing note may still be at work */
	RECORD_SETTLED = 'w',  /* they have all ended */
} ChangeRecordKind;

typedef struct ChangeRecord
{
	int32 model_id;
	Oid source;
	ChangeRecordKind kind;
	const char *data; /* values, or the reason for a wide note; not terminated */
	int size;
	TimePoint since; /* of a wide note; DT_NOBEGIN for any row at all */
	bool is_own;	 /* when read: this transaction wrote it */
} ChangeRecord;

typedef void (*NoteCallback)(const ChangeRecord *note, void *arg);

/* Returns the bytes that it takes.  This and the next two do nothing if the queue is gone. */
extern int change_log_add(const ChangeRecord *note);

/* The least "since" of the standing notes that no run is claiming; DT_NOEND if there is none. */
extern TimePoint change_log_overflow_since(int32 model_id, Oid source);

/* The room that a source's notes take, or 0 if that is surely less than the floor. */
extern int64 change_log_size(int32 model_id, Oid source, int64 floor);

/* Pass on the records whose changes later statements will see.  Returns an array of their TIDs. */
extern StringInfo change_log_read(int32 model_id, NoteCallback callback, void *arg);

/* Remove those records.  The caller has held the model's run lock since before it read them. */
extern void change_log_remove(int32 model_id, const StringInfoData *rows);

extern bool change_log_has_records(int32 model_id);
extern void change_log_clear(int32 model_id);

#endif
