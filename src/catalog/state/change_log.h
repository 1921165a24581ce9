/*
 * change_log.h
 *	  The notes that writers of a source leave for a model.
 */
#ifndef INCR_CATALOG_STATE_CHANGE_LOG_H
#define INCR_CATALOG_STATE_CHANGE_LOG_H

#include "slice/range.h"

/* A note is never compressed or split, so this much must fit in a page. */
#define NOTE_MAX_SIZE (BLCKSZ - 256)

typedef enum NoteKind
{
	NOTE_VALUES = 'v',
	NOTE_MARKER = 'm', /* the queue's own way to the notes of values; never passed on */

	/* These are "wide": they stand for any row from some time on, or for any row at all. */
	NOTE_STANDING = 's', /* writers whose change it covers need leave no note */
	NOTE_DRAINING = 'd', /* writers that relied on a standing note may still be at work */
	NOTE_SETTLED = 'w',	 /* they have all ended */
} NoteKind;

typedef struct Note
{
	int32 model_id;
	Oid source;
	NoteKind kind;
	const char *data; /* values, or the reason for a wide note; not terminated */
	int size;
	TimePoint since; /* of a wide note; DT_NOBEGIN for any row at all */
	bool is_own;	 /* when read: this transaction wrote it */
} Note;

typedef void (*NoteCallback)(const Note *note, void *arg);

/* Returns the bytes that it takes.  This and the next two do nothing if the queue is gone. */
extern int queue_add(const Note *note);

/* The least "since" of the standing notes that no run is claiming; DT_NOEND if there is none. */
extern TimePoint queue_standing_since(int32 model_id, Oid source);

/* The room that a source's notes take, or 0 if that is surely less than the floor. */
extern int64 queue_size(int32 model_id, Oid source, int64 floor);

/* Pass on the model's notes whose changes later statements will see, and perhaps remove them. */
extern void queue_read(int32 model_id, bool remove, NoteCallback callback, void *arg);

extern bool queue_has_notes(int32 model_id);
extern void queue_clear(int32 model_id);

#endif
