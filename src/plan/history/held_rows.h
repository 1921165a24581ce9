/*
 * held_rows.h
 *	  The rows that a history's run holds back, since storing them could lose or double others.
 */
#ifndef INCR_PLAN_HISTORY_HELD_ROWS_H
#define INCR_PLAN_HISTORY_HELD_ROWS_H

#include "analyze/history/compile.h"
#include "catalog/state/watermark.h"

typedef enum HoldReason
{
	HOLD_PURGED,
	HOLD_REGROUPED,
	HOLD_DIFFERS,
	HOLD_ADOPTED,
	HOLD_REDEFINED,
	HOLD_DELETED_BY_HAND,
	HOLD_FAILED,
} HoldReason;

typedef struct Held
{
	const CompiledModel *compiled;
	MemoryContext context;
	bool any;
	HoldReason reason; /* of the first */

	/* The least and the greatest of their watermarks; NULL where that is not known. */
	Const *from;
	Const *to;
} Held;

extern Held *held_create(const CompiledModel *compiled);
extern void held_add_row(Held *held, TupleTableSlot *row, HoldReason reason);
extern void held_add_rows(Held *held, const Rows *rows, HoldReason reason);

/* Either end may be NULL. */
extern void held_add_range(Held *held, const Const *from, const Const *to, HoldReason reason);

/* Put them in a state, in place of what it says is held, and warn of them.  Returns a phrase. */
extern char *held_record(const Held *held, HistoryState *state);

/*
 * Have later runs search only above the rows that are held.  False if none are.  Needs the run
 * lock.
 */
extern bool held_dismiss(const Model *model);

/* One of the state's values, as a value of the watermark; NULL if it is none. */
extern Const *held_state_value(const CompiledModel *compiled, const char *text);

#endif
