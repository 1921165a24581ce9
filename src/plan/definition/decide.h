/*
 * decide.h
 *	  What follows from a changed definition.
 */
#ifndef INCR_PLAN_DEFINITION_DECIDE_H
#define INCR_PLAN_DEFINITION_DECIDE_H

#include "plan/definition/stored_rows.h"
#include "plan/run_spec.h"

/* From METHOD_RECOMPUTE on, all that is stored is stale; from METHOD_RECREATE on, replaced. */
typedef enum ChangeMethod
{
	METHOD_NONE,
	METHOD_FORWARD,		/* only what is written from now on follows the new definition */
	METHOD_RECOMPUTE,	/* in place, by diff */
	METHOD_RECREATE,	/* by an empty relation, as there is nothing to lose */
	METHOD_REBUILD,		/* beside the old version */
	METHOD_REPARTITION, /* the same, from the stored rows */
	METHOD_FAIL,
} ChangeMethod;

static inline bool
method_keeps_rows(ChangeMethod method)
{
	return method <= METHOD_FORWARD || method == METHOD_REPARTITION;
}

/* What is done to the live version, in this order. */
typedef enum ChangeAction
{
	ACTION_OPEN_COLD_TIMES = 1 << 0, /* they hold no row, and are to get other batches */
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

typedef struct DefinitionChange
{
	const BuiltDefinition *built; /* or NULL */
	Jsonb *hashes;				  /* of the new definition */
	Aspects aspects;
	List *differences; /* phrases */

	ChangeMethod method;
	uint32 actions;		   /* of ChangeAction */
	List *columns;		   /* of ColumnChange: what to alter, in place or while repartitioning */
	List *ignored;		   /* phrases for the columns that on_schema_change ignores */
	List *recomputed;	   /* of String, for ACTION_NOTE_RECOMPUTED */
	bool reads_again;	   /* a history's query may give other rows, though no source changed */
	bool outdates_rows;	   /* the stored rows stay, and are of an older logic */
	bool discards_history; /* rows that may be the only copy would go */
	Refusal refusal;	   /* with METHOD_FAIL */
} DefinitionChange;

/* It reads and writes nothing but its arguments.  stored may be NULL if nothing differs. */
extern const DefinitionChange *change_decide(const DefinitionDiff *diff, const StoredRows *stored,
											 bool full_refresh);

#endif
