/*
 * xact_buffer.h
 *	  The notes that this transaction holds in memory until it commits.
 */
#ifndef INCR_CAPTURE_XACT_BUFFER_H
#define INCR_CAPTURE_XACT_BUFFER_H

#include "capture/record.h"

/* The notes for one model from one source.  It lasts as long as the backend. */
typedef struct Pending Pending;

extern Pending *pending_for(int32 model_id, Oid source);

/* A reason is a constant phrase that can follow the source's name. */
extern void pending_add_everything(Pending *pending, const char *reason);
extern void pending_add_row(Pending *pending, const NoteShape *shape, TupleTableSlot *row,
							const AttrNumber *columns, RowEvent event);

/*
 * Note more of a row: the columns of detail start with those of shape.  False, and the caller adds
 * the row plainly, once the transaction has come to max_rows or has added any row plainly.
 */
extern bool pending_add_detail(Pending *pending, const NoteShape *shape, const NoteShape *detail,
							   TupleTableSlot *row, const AttrNumber *columns, int max_rows);

/* Write a model's notes to the queue now. */
extern void pending_flush(int32 model_id);

/* Pass a model's notes on as if they were in the queue, and keep them. */
extern void pending_read(int32 model_id, NoteCallback callback, void *arg);

/* Note everything if this transaction goes on to truncate the leaf. */
extern void pending_watch_truncate(int32 model_id, Oid source, Oid leaf);

#endif
