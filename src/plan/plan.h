/*
 * plan.h
 *	  The units of work that bring a model up to date.
 */
#ifndef INCR_PLAN_PLAN_H
#define INCR_PLAN_PLAN_H

#include "catalog/state/batch_state.h"
#include "plan/invalidation.h"
#include "plan/run_spec.h"

#define MAX_BATCHES_IN_A_RUN 100000

typedef enum UnitKind
{
	UNIT_BATCH,	  /* compute one batch, or the undated rows */
	UNIT_EMPTY,	  /* a stretch in which the query has no rows */
	UNIT_EXPIRED, /* a stretch that was built, and is now before begin */
	UNIT_KEYS,
	UNIT_WHOLE,
	UNIT_INCREMENT, /* the rows that are new to a history */
} UnitKind;

typedef enum Reason
{
	REASON_NEVER_BUILT,
	REASON_FAILED,
	REASON_CHANGED,
	REASON_INVALIDATED,
	REASON_RECENT,
	REASON_BACKFILL,
	REASON_FULL_REFRESH,
	REASON_BEFORE_BEGIN,
	REASON_PAST_MARK,
	REASON_NEW_ROWS,
	REASON_EMPTIED,
	REASON_EVERYTHING, /* see the plan's own words */
} Reason;

/* What one transaction does.  Flat, so that workers can share it. */
typedef struct Unit
{
	UnitKind kind;
	Reason reason;
	TimeRange range;
	int64 batches; /* what it adds to the run's count */
	int64 key_set;
	int64 keys;
	bool by_keys; /* a batch in which only the plan's keys are stale */
} Unit;

/* The stale keys of the batches that are recomputed by keys. */
typedef struct InnerKeys
{
	List *columns;
	List *sets; /* packed */
	int64 count;
} InnerKeys;

typedef struct RunPlan
{
	Unit *units;
	int count;
	int capacity;
	char *everything;	/* why all is recomputed, or NULL */
	bool scan_once;		/* compute many batches with one query */
	int64 deferred;		/* batches that max_batches leaves for later runs */
	int64 cold_changes; /* batches that are stale, and left so since they are cold */
	int64 table_rows;	/* that are not cold */
	InnerKeys *keys;	/* or NULL */
} RunPlan;

/* What planning works from. */
typedef struct Planning
{
	const CompiledModel *compiled;
	const RunSpec *spec;
	const Tracking *tracking;
	const BatchSummary *batch_state;
	StaleSet *marks;
	bool peek;
	RunPlan *plan;
} Planning;

/*
 * Claim what has changed, mark all that is stale durably, and list the units.  With peek it writes
 * nothing, and units of keys have no set.
 */
extern RunPlan *plan_make(const CompiledModel *compiled, const RunSpec *spec,
						  const Tracking *tracking, bool peek);

extern void plan_add(RunPlan *plan, Unit unit);
extern int64 plan_batches(const RunPlan *plan);
extern const char *plan_reason(const RunPlan *plan, const Unit *unit);

/* The slice of a unit; its keys, if it has any, are the caller's to free. */
extern Slice plan_slice(const CompiledModel *compiled, const Unit *unit);

/* batches.c, keyed.c */
extern void plan_stale_batches(Planning *planning);
extern void plan_stale_keys(Planning *planning);

/* A plan that goes through all keys of the query and the table, set by set. */
extern RunPlan *plan_every_key(const CompiledModel *compiled);

/* removal.c: raise an error if the plan as a whole would remove more than max_delete allows. */
extern void plan_check_removal(const CompiledModel *compiled, const RunPlan *plan);

#endif
