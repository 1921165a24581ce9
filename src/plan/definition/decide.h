/*
 * decide.h
 *	  What follows from a changed definition.
 */
#ifndef INCR_PLAN_DEFINITION_DECIDE_H
#define INCR_PLAN_DEFINITION_DECIDE_H

#include "plan/definition/stored_rows.h"
#include "plan/run_spec.h"

/* From REMEDY_RECOMPUTE on, all that is stored is stale; from REMEDY_REPLACE on, replaced. */
typedef enum Remedy
{
	REMEDY_NONE,
	REMEDY_FORWARD,	  /* only what is written from now on follows the new definition */
	REMEDY_RECOMPUTE, /* in place, by diff */
	REMEDY_REPLACE,	  /* by an empty relation, as there is nothing to lose */
	REMEDY_REBUILD,	  /* beside the old version */
	REMEDY_RELAYOUT,  /* the same, from the stored rows */
	REMEDY_FAIL,
} Remedy;

static inline bool
remedy_keeps_rows(Remedy remedy)
{
	return remedy <= REMEDY_FORWARD || remedy == REMEDY_RELAYOUT;
}

/* What is done to the live version, in this order. */
typedef enum ChangeAction
{
	ACTION_OPEN_COLD_TIMES = 1 << 0, /* they hold no row, and are to be cut anew */
	ACTION_NOTE_UNFILLED = 1 << 1,	 /* columns that have left the query */
	ACTION_NOTE_RECOMPUTED = 1 << 2, /* columns in which the stored rows keep their old values */
	ACTION_REDEFINE_VIEW = 1 << 3,
	ACTION_REMOVE_GUARD = 1 << 4,
	ACTION_ALTER_COLUMNS = 1 << 5,
	ACTION_INVALIDATE = 1 << 6,

	/* This comes in the transaction that records the new definition as built. */
	ACTION_FILL_WATERMARK = 1 << 7,
} ChangeAction;

typedef struct Refusal
{
	int sqlerrcode;
	const char *message;
	const char *detail;
	const char *hint;
} Refusal;

typedef struct Change
{
	const Build *built; /* or NULL */
	Jsonb *hashes;		/* of the new definition */
	Aspects aspects;
	List *differences; /* phrases */

	Remedy remedy;
	uint32 actions;		   /* of ChangeAction */
	List *columns;		   /* of ColumnChange: what to alter, in place or in a relayout */
	List *ignored;		   /* phrases for the columns that on_schema_change ignores */
	List *recomputed;	   /* of String, for ACTION_NOTE_RECOMPUTED */
	bool reads_again;	   /* a history's query may give other rows, though no source changed */
	bool outdates_rows;	   /* the stored rows stay, and are of an older logic */
	bool discards_history; /* rows that may be the only copy would go */
	Refusal refusal;	   /* with REMEDY_FAIL */
} Change;

/* It reads and writes nothing but its arguments.  stored may be NULL if nothing differs. */
extern const Change *change_decide(const DefinitionDiff *diff, const StoredRows *stored,
								   bool full_refresh);

#endif
