/*
 * watermark.h
 *	  How far each history has read, and what it knows of the rows below that.
 *
 * Writers hold the model's run lock.
 */
#ifndef INCR_CATALOG_STATE_WATERMARK_H
#define INCR_CATALOG_STATE_WATERMARK_H

#include "datatype/timestamp.h"

typedef struct HighWaterMark
{
	bool adopted;  /* with its table, and no run has read new rows since */
	bool has_rows; /* the table had some when this was written */

	/* The greatest watermark read, as text; NULL if there is none. */
	const char *value;
	const char *column;
	Oid type;
} HighWaterMark;

/* NULL if the history has not been built, nor adopted with rows. */
extern HighWaterMark *high_water_mark_read(int32 version_id);

/* Whether its table was adopted, with rows or without, and no run has read new rows since. */
extern bool high_water_mark_is_adoption(int32 version_id);

extern void high_water_mark_write(int32 version_id, const HighWaterMark *mark);
extern void high_water_mark_remove(int32 version_id);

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

extern HistoryState history_state_read(int32 version_id);
extern void history_state_write(int32 version_id, const HistoryState *state); /* if it differs */

/* With its groups and its tombstones. */
extern void history_state_remove(int32 version_id);

#endif
