/*
 * record.h
 *	  Sets of values of a source's captured columns, and their form in the change log.
 */
#ifndef INCR_CAPTURE_RECORD_H
#define INCR_CAPTURE_RECORD_H

#include "access/tupdesc.h"
#include "executor/tuptable.h"
#include "nodes/pg_list.h"

#include "capture/capture.h"
#include "catalog/state/change_log.h"

/* More captured columns than this count as none, so that any change stands for everything. */
#define MAX_CAPTURED_COLUMNS 32

/* What the values of a set are.  It has no pointers and no padding, to be copied and compared. */
typedef struct ChangeDesc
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
	} columns[MAX_CAPTURED_COLUMNS];
} ChangeDesc;

typedef struct ChangeSet ChangeSet;

/* Gets the data of one record, of at most RECORD_MAX_SIZE bytes. */
typedef void (*PackCallback)(const char *data, int size, void *arg);
typedef void (*ValuesCallback)(Datum *values, bool *nulls, void *arg);

/* False if there are no columns, or one is gone or is not stored. */
extern bool change_desc_init(ChangeDesc *shape, Oid source, const List *columns, int64 grain);

/* The same with a RowEvent after the columns, of which there may be none. */
extern bool change_desc_init_events(ChangeDesc *shape, Oid source, const List *columns);
extern bool change_desc_equal(const ChangeDesc *a, const ChangeDesc *b);

/* A source's column in a table at or below it; InvalidAttrNumber if it is not stored there. */
extern AttrNumber change_desc_find_column(Oid source, AttrNumber column, Oid relid, TupleDesc desc);

/* The set lives in the current memory context. */
extern ChangeSet *change_set_create(const ChangeDesc *shape);
extern const ChangeDesc *change_set_shape(const ChangeSet *set);

/* These return false, and add nothing, if the values are too large for a record. */
extern bool change_set_add(ChangeSet *set, Datum *values, bool *nulls);
extern bool change_set_add_row(ChangeSet *set, TupleTableSlot *row, const AttrNumber *columns,
							   RowEvent event);

/* Add the leading columns of a set whose shape starts with those of this one. */
extern void change_set_add_all(ChangeSet *set, const ChangeSet *wider);

/* The least time in a set of nothing but dated times; otherwise DT_NOBEGIN. */
extern TimePoint change_set_least(const ChangeSet *set);

/* Say of an empty set whether its first column counts as such a time, though it is not thinned. */
extern void change_set_follow_least(ChangeSet *set, bool leads_with_time);

extern void change_set_pack(const ChangeSet *set, PackCallback callback, void *arg);

/* False, with no value passed on, if the record was written for any other shape. */
extern bool change_set_unpack(const ChangeDesc *shape, const char *data, int size,
							  ValuesCallback callback, void *arg);

#endif
