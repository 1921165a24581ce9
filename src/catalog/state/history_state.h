/*
 * history_state.h
 *	  What a history knows of the rows below its high-water mark.  Writers hold its run lock.
 */
#ifndef INCR_CATALOG_STATE_HISTORY_STATE_H
#define INCR_CATALOG_STATE_HISTORY_STATE_H

#include "datatype/timestamp.h"

/* Values of the watermark are text, or NULL for none. */
typedef struct HistoryState
{
	TimestampTz complete_at; /* when its table was last known to lack no row; 0 if never */
	const char *column;
	const char *purged_to;
	const char *dismissed_to;
	const char *held_from;
	const char *held_to;
	const char *held; /* why rows are held back, and what to do; or NULL */
} HistoryState;

extern HistoryState history_state_read(int32 model_id);
extern void history_state_write(int32 model_id, const HistoryState *state); /* if it differs */

/* With its groups and its tombstones. */
extern void history_state_remove(int32 model_id);

#endif
