/*
 * xact_buffer.h
 *	  The records that this transaction holds in memory until it commits.
 */
#ifndef INCR_CAPTURE_XACT_BUFFER_H
#define INCR_CAPTURE_XACT_BUFFER_H

#include "capture/record.h"

/* The records for one model from one source.  It lasts as long as the backend. */
typedef struct XactChanges XactChanges;

extern XactChanges *xact_buffer_for(int32 version_id, Oid source);

/* A reason is a constant phrase that can follow the source's name. */
extern void xact_buffer_add_everything(XactChanges *buffer, const char *reason);
extern void xact_buffer_add_row(XactChanges *buffer, const ChangeDesc *shape, TupleTableSlot *row,
								const AttrNumber *columns, RowEvent event);

/*
 * Record more of a row: the columns of detail start with those of shape.  False, and the caller
 * adds the row plainly, once the transaction has come to max_rows or has added any row plainly.
 */
extern bool xact_buffer_add_detail(XactChanges *buffer, const ChangeDesc *shape,
								   const ChangeDesc *detail, TupleTableSlot *row,
								   const AttrNumber *columns, int max_rows);

/* Write a model's records to the change log now. */
extern void xact_buffer_flush(int32 version_id);

/* Pass a model's records on as if they were in the change log, and keep them. */
extern void xact_buffer_read(int32 version_id, ChangeRecordCallback callback, void *arg);

/* Record "everything" if this transaction goes on to truncate the leaf. */
extern void xact_buffer_watch_truncate(int32 version_id, Oid source, Oid leaf);

#endif
