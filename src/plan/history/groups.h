/*
 * groups.h
 *	  Whether the source still has the rows that a history's stored groups were made from.
 */
#ifndef INCR_PLAN_HISTORY_GROUPS_H
#define INCR_PLAN_HISTORY_GROUPS_H

#include "analyze/history/tracked_sources.h"
#include "util/sort.h"

/* The rows of a result that agree in the history's group columns. */
typedef struct GroupStatus
{
	int64 hash;
	bool is_known;	   /* its source rows were recorded when it was stored */
	bool is_unchanged; /* they are as they were then */
	bool has_lost;	   /* some of them have gone */
	bool has_fewer;
	bool has_lost_most;
	bool had_delete; /* tracking saw one go */
	bool has_gained; /* it has others, or may have */

	bool is_named; /* by the run's new rows: if it is late, tracking saw one of its rows change */

	/* What the run has made of its stored rows. */
	bool is_kept;
	bool is_replaced;
	bool lacks_rows; /* a search found rows of it that the table has nothing like */
} GroupStatus;

typedef struct Groups Groups;

/* With is_untracked, any group may have lost rows, whatever was recorded. */
extern Groups *groups_create(const CompiledModel *compiled, bool is_untracked);

/*
 * Compare the groups of some rows with the sources, unless that was done.  Use the rows' snapshot.
 */
extern void groups_compare(Groups *groups, const Rows *rows);

/* The group of a row that was given to groups_compare. */
extern GroupStatus *groups_find(Groups *groups, TupleTableSlot *row);

/* Whether a primary key tells each source row that was updated from one that has gone. */
extern bool groups_have_row_keys(const Groups *groups);

/* Once the rows are written: record what those groups are made from now. */
extern void groups_record(Groups *groups);
extern void groups_free(Groups *groups);

/* Record that source rows were deleted from the groups in a sorter, which this uses up. */
extern void groups_note_deletes(const CompiledModel *compiled, Sorter *sorter);

/* Whether a loss is too large to take for a correction. */
static inline bool
loses_most(int64 before, int64 after)
{
	return before - after > 10 && after * 2 < before;
}

#endif
