/*
 * pending_work.h
 *	  What the extension's tables say is left for a model's next run.
 */
#ifndef INCR_CATALOG_STATE_PENDING_WORK_H
#define INCR_CATALOG_STATE_PENDING_WORK_H

#include "catalog/model.h"

typedef struct PendingWork
{
	bool redefined; /* since a run last read the definition */
	bool rebuilding;
	bool skipped;			  /* the last run was */
	const char *skip_message; /* or NULL */
	bool invalidated;
	int64 keys;
	int64 batches;
	bool incomplete;  /* the last run that was no backfill did not try all that was due */
	const char *held; /* why a history holds rows back, and what to do; or NULL */
} PendingWork;

/* Of a live version, all at one snapshot. */
extern PendingWork pending_work_read(const Model *model);

#endif
