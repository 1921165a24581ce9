/*
 * instrument.h
 *	  Measuring what one step of a run reads and writes.
 */
#ifndef INCR_INSTRUMENT_INSTRUMENT_H
#define INCR_INSTRUMENT_INSTRUMENT_H

#include "executor/tuptable.h"

#include "catalog/model.h"
#include "catalog/run_log.h"

/* Call a function, which works for a model, and say what it used.  The model outlives the call. */
extern ResourceUsage instrument_measure(const Model *model, void (*function)(void *arg), void *arg);

/* What that function has used so far. */
extern ResourceUsage instrument_read(void);

/*
 * These add to that result, and do nothing outside such a call.  The first three take the event
 * time of a computed row, the watermark value of a new row, and the high-water mark.
 */
extern void instrument_note_time(TupleTableSlot *row, AttrNumber column, Oid type);
extern void instrument_note_arrival(double position);
extern void instrument_note_mark(double position);
extern void instrument_note(const ResourceUsage *usage);
extern void instrument_forget_partitions(void); /* those that it has scanned so far */

#endif
