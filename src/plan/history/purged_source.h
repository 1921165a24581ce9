/*
 * purged_source.h
 *	  Keeping a history's stored rows from being replaced by what a purge has left of their source.
 */
#ifndef INCR_PLAN_HISTORY_PURGED_SOURCE_H
#define INCR_PLAN_HISTORY_PURGED_SOURCE_H

#include "plan/history/groups.h"
#include "plan/history/held_rows.h"

typedef struct PurgeCheck
{
	const CompiledModel *compiled;
	Held *held;
	Groups *groups; /* NULL unless its rows are aggregates */

	const Const *mark;		/* a stored row below this is settled; NULL if none is */
	const Const *start;		/* the mark less grace */
	const Const *purged_to; /* source rows up to here may have been deleted; NULL if none were */
	bool is_untracked;		/* any may have been */
	bool may_be_updated;	/* source rows may have been updated unseen */
	bool may_replace;		/* the user has allowed it */
	List *oldest;			/* with no watermark: each column's least time in the query's rows */

	/* Set by a review. */
	bool reaches_mark;	/* a purge may have taken rows at the mark, so those are settled too */
	bool lacks_row_key; /* no key tells a corrected row from one that has gone */
} PurgeCheck;

/* Before a review of a history with no watermark, given all rows of its query. */
extern void purge_find_oldest(PurgeCheck *check, const Rows *rows);

/*
 * The rows to write in place of some new ones, so that no stored row is lost; NULL if they will do.
 * The first form is for a strategy with a key.  The second is a PartitionReview.
 */
extern Rows *purge_review_keys(PurgeCheck *check, const Rows *rows);
extern Rows *purge_review_partition(Oid partition, const Rows *rows, void *arg);

#endif
