/*
 * group_state.h
 *	  The source rows that each stored group of a history was made from.
 */
#ifndef INCR_CATALOG_STATE_GROUP_STATE_H
#define INCR_CATALOG_STATE_GROUP_STATE_H

#include "nodes/pg_list.h"

/* Whether source rows have left a group since it was stored. */
typedef enum GroupLoss
{
	LOSS_NONE,
	LOSS_POSSIBLE, /* there was a gap in tracking */
	LOSS_CERTAIN,  /* a delete was recorded */
} GroupLoss;

typedef struct GroupRecord
{
	int64 hash;	 /* of the values that name the group */
	int64 shape; /* of the columns that the digest and the sample are of */
	int64 row_count;
	int64 digest;  /* of the rows' values */
	bytea *sample; /* the least hashes of the rows' identities, in order, in network byte order */
	GroupLoss loss;
} GroupRecord;

/* For each of some GroupRecords, the stored one with its hash, or NULL. */
extern GroupRecord **group_state_read(int32 version_id, const List *groups);
extern void group_state_write(int32 version_id, const List *groups); /* with no loss */

extern void group_state_note_deletes(int32 version_id, const int64 *hashes, int count);
extern void group_state_note_gap(int32 version_id);

#endif
