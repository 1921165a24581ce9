/*
 * capture.h
 *	  Finding out what changed in a model's sources.
 *
 * Callers act as the model's owner.  Those that change anything hold the model's run lock.
 */
#ifndef INCR_CAPTURE_CAPTURE_H
#define INCR_CAPTURE_CAPTURE_H

#include "capture/inheritance.h"
#include "catalog/model.h"
#include "lineage/sources.h"

/* Define this folder's settings.  For module start-up. */
extern void capture_init(void);

/* Why a source cannot be tracked. */
typedef struct Untracked
{
	char *reason; /* a phrase */
	char *hint;	  /* a sentence, such as the GRANT that would help; or NULL */
} Untracked;

/* NULL if the current user can track the source, with all its partitions and children. */
extern Untracked *capture_why_untracked(const Source *source);

/* Whether the last run consumed the source's changes. */
extern bool capture_was_tracked(const Model *model, const Source *source);

/*
 * Make the model's triggers be just those that these sources need; all can be tracked.  Where
 * they are right already it is quick and takes no strong lock.  Returns whether it changed any, in
 * which case a caller that can commit does so before capture_find.  Values of a source that has
 * captured_is_time may be thinned to the least and greatest of each grain, in microseconds.
 */
extern bool capture_install(const Model *model, const List *sources, int64 grain);

/* What a change record of a source with records_events says of its row, in a last column. */
typedef enum RowEvent
{
	ROW_INSERTED = 1 << 0,
	ROW_BEFORE_UPDATE = 1 << 1,
	ROW_AFTER_UPDATE = 1 << 2,
	ROW_DELETED = 1 << 3,
} RowEvent;

/* What changed in one source. */
typedef struct SourceChanges
{
	const Source *source;
	char *everything; /* why anything at all may have changed, as a phrase; or NULL */
	Rows *records;	  /* old and new values of its captured columns; or NULL */
	Rows *details;	  /* for other changes, those of its detailed columns; or NULL */
	RangeSet *ranges; /* with captured_is_time: any rows in these ranges; or NULL */
} SourceChanges;

/* What changed since the last capture_consume; if there was none, everything did. */
typedef struct CapturedChanges
{
	List *sources; /* of SourceChanges, for those that changed */

	/* For capture_consume. */
	StringInfo records; /* from change_log_read */
	List *overflows;	/* of ChangeRecord */
	List *old_states;	/* of SourceState: to remove, */
	List *new_states;	/* to add, */
	List *own_leaves;	/* and those of the latter whose file this transaction made */
} CapturedChanges;

/* It writes nothing. */
extern CapturedChanges *capture_find(const Model *model, const List *sources, int64 grain);

/*
 * Remove the records that were found and update the source state, so that these changes are not
 * found again.  The caller stores what they make stale in the same transaction.  It calls
 * xact_buffer_flush before capture_find, or else the next run finds this transaction's own again.
 */
extern void capture_consume(const Model *model, const CapturedChanges *captured);

/*
 * Record the partitions and children that came after capture_find, so that the next run notices if
 * they have gone again.  A unit calls it once it has read the sources; units may do so side by
 * side.
 */
extern void capture_record_state(const Model *model, const List *sources);

/*
 * A leaf was rewritten with the same rows: keep the model from taking that for a change.  The
 * caller has held an exclusive lock on it since before.  A model that is being run is left alone.
 */
extern void capture_follow_rewrite(const Model *model, const InheritanceMember *before);

/* Remove the model's triggers, change records and source state.  Its relation may be gone. */
extern void capture_remove(int32 version_id);

#endif
