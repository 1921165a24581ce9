/*
 * record.h
 *	  Sets of values of a source's noted columns, and their form in the queue.
 */
#ifndef INCR_CAPTURE_RECORD_H
#define INCR_CAPTURE_RECORD_H

#include "access/tupdesc.h"
#include "executor/tuptable.h"
#include "nodes/pg_list.h"

#include "capture/capture.h"
#include "catalog/state/change_log.h"

/* More noted columns than this count as none, so that any change stands for everything. */
#define NOTESHAPE_MAX_COLUMNS 32

/* What the values of a set are.  It has no pointers and no padding, to be copied and compared. */
typedef struct NoteShape
{
	uint64 digest; /* of the columns' numbers, the make-up of their types, and the grain */
	int64 grain;   /* 0 unless the one column is a time that may be thinned */
	Oid time_type;
	int16 count;
	int16 has_event; /* the last column is no column of the source, but a RowEvent */
	struct
	{
		Oid type;
		int16 length;
		int16 by_value;
	} columns[NOTESHAPE_MAX_COLUMNS];
} NoteShape;

typedef struct NoteSet NoteSet;

/* Gets the data of one note, of at most NOTE_MAX_SIZE bytes. */
typedef void (*PackCallback)(const char *data, int size, void *arg);
typedef void (*ValuesCallback)(Datum *values, bool *nulls, void *arg);

/* False if there are no columns, or one is gone or is not stored. */
extern bool noteshape_init(NoteShape *shape, Oid source, const List *columns, int64 grain);

/* The same with a RowEvent after the columns, of which there may be none. */
extern bool noteshape_init_events(NoteShape *shape, Oid source, const List *columns);
extern bool noteshape_equal(const NoteShape *a, const NoteShape *b);

/* A source's column in a table at or below it; InvalidAttrNumber if it is not stored there. */
extern AttrNumber noteshape_find_column(Oid source, AttrNumber column, Oid relid, TupleDesc desc);

/* The set lives in the current memory context. */
extern NoteSet *noteset_create(const NoteShape *shape);
extern const NoteShape *noteset_shape(const NoteSet *set);

/* These return false, and add nothing, if the values are too large for a note. */
extern bool noteset_add(NoteSet *set, Datum *values, bool *nulls);
extern bool noteset_add_row(NoteSet *set, TupleTableSlot *row, const AttrNumber *columns,
							RowEvent event);

/* Add the leading columns of a set whose shape starts with those of this one. */
extern void noteset_add_all(NoteSet *set, const NoteSet *wider);

/* The least time in a set of nothing but dated times; otherwise DT_NOBEGIN. */
extern TimePoint noteset_least(const NoteSet *set);

/* Say of an empty set whether its first column counts as such a time, though it is not thinned. */
extern void noteset_follow_least(NoteSet *set, bool leads_with_time);

extern void noteset_pack(const NoteSet *set, PackCallback callback, void *arg);

/* False, with no value passed on, if the note was written for any other shape. */
extern bool noteset_unpack(const NoteShape *shape, const char *data, int size,
						   ValuesCallback callback, void *arg);

#endif
