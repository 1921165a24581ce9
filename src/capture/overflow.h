/*
 * overflow.h
 *	  Writing to the change log, and keeping it bounded when no run consumes it.
 */
#ifndef INCR_CAPTURE_OVERFLOW_H
#define INCR_CAPTURE_OVERFLOW_H

#include "capture/record.h"

/* What one backend knows of the change log of one model and source.  All else starts as zero. */
typedef struct Overflow
{
	int32 version_id;
	Oid source;
	bool is_open; /* it saw an open overflow record when it last looked */
	int64 credit; /* bytes that it may write before it looks again */
} Overflow;

/* Neither waits for a run or for another writer. */
extern void overflow_write(Overflow *overflow, const ChangeSet *set);
extern void overflow_write_everything(Overflow *overflow, const char *reason);

/*
 * To be called with each overflow record that a run has consumed.  If this run may not see the
 * writers that relied on it, it leaves the same record for the next.
 */
extern void overflow_settle(const ChangeRecord *record);

#endif
