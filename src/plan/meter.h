/*
 * meter.h
 *	  Measuring what one step of a run reads and writes.
 */
#ifndef INCR_METER_H
#define INCR_METER_H

#include "catalog/model.h"
#include "catalog/usage.h"
#include "slice/range.h"

/* Call a function, which works for a model, and say what it used.  The model outlives the call. */
extern Usage meter_measure(const Model *model, void (*function)(void *arg), void *arg);

/* What that function has used so far. */
extern Usage meter_read(void);

/* The next ones do nothing outside such a call. */
extern void meter_note_time(Datum value, bool isnull, Oid type); /* of a row that was computed */
extern void meter_note(const Usage *usage);
extern void meter_forget_partitions(void); /* those that it has scanned so far */

#endif
