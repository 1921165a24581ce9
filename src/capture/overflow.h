/*
 * overflow.h
 *	  Writing notes to the queue, and keeping it bounded when no run claims them.
 */
#ifndef INCR_CAPTURE_OVERFLOW_H
#define INCR_CAPTURE_OVERFLOW_H

#include "capture/record.h"

/* What one backend knows of the queue of one model and source.  All else starts as zero. */
typedef struct Overflow
{
	int32 model_id;
	Oid source;
	bool standing; /* there was a standing note at the last look */
	int64 credit;  /* bytes that it may write before it looks again */
} Overflow;

/* Neither waits for a run or for another writer. */
extern void overflow_write(Overflow *backlog, const ChangeSet *set);
extern void overflow_write_everything(Overflow *backlog, const char *reason);

/*
 * To be called with each wide note that a claim has removed.  If writers that relied on it may be
 * unseen by this run, it leaves the same note for the next.
 */
extern void overflow_settle(const ChangeRecord *note);

#endif
