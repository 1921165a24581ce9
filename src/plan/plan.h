/*
 * plan.h
 *	  The units of work that bring a model up to date.
 */
#ifndef INCR_PLAN_PLAN_H
#define INCR_PLAN_PLAN_H

#include "plan/stale_set.h"

#define MAX_BATCHES_IN_A_RUN 100000

typedef enum UnitKind
{
	UNIT_BATCH,	  /* compute one batch, or the undated rows */
	UNIT_EMPTY,	  /* a stretch in which the query has no rows */
	UNIT_EXPIRED, /* a stretch that was built, and is now before begin */
	UNIT_KEYS,
	UNIT_WHOLE,
	UNIT_NEW_ROWS, /* the rows that are new to a history */
} UnitKind;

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
	BatchKeys *keys;	/* or NULL */
} RunPlan;

/* How a strategy plans.  Neither callback writes anything. */
typedef struct PlanRoutine
{
	/* Say what is due and what to store, from stale->found.  NULL if the units consume changes. */
	void (*find)(StaleSet *stale);

	/* Cut what is due into units. */
	void (*cut)(const StaleSet *stale, RunPlan *plan);
} PlanRoutine;

extern const PlanRoutine batches_plan_routine;
extern const PlanRoutine keys_plan_routine;
extern const PlanRoutine watermark_plan_routine;

extern const PlanRoutine *plan_routine(const CompiledModel *compiled);

/* Find what is stale, store it, and cut it into units.  The caller holds the run lock. */
extern RunPlan *plan_make(const CompiledModel *compiled, const RunSpec *spec,
						  const Tracking *tracking);

/* The same with nothing stored, so that units of new keys have no set. */
extern RunPlan *plan_preview(const CompiledModel *compiled, const RunSpec *spec,
							 const Tracking *tracking);

extern void plan_add(RunPlan *plan, Unit unit);
extern int64 plan_batches(const RunPlan *plan);
extern const char *plan_reason(const RunPlan *plan, const Unit *unit);

/* The slice of a unit; its keys, if it has any, are the caller's to free. */
extern Slice plan_slice(const CompiledModel *compiled, const Unit *unit);

/* keys.c: a plan that goes through all keys of the query and the table, set by set. */
extern RunPlan *plan_every_key(const CompiledModel *compiled);

/* max_delete.c: raise an error if the plan as a whole would remove more than max_delete allows. */
extern void plan_check_removal(const CompiledModel *compiled, const RunPlan *plan);

#endif
