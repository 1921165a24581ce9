/*
 * invalidation.h
 *	  Which of a model's sources are tracked, and what their changes make stale.
 */
#ifndef INCR_PLAN_INVALIDATION_H
#define INCR_PLAN_INVALIDATION_H

#include "analyze/clock/uses.h"
#include "capture/capture.h"
#include "plan/definition/change.h"
#include "util/sort.h"

/* Something that the result depends on, and whose changes are not seen. */
typedef struct UntrackedInput
{
	const Source *source; /* NULL if it is the query itself */
	char *reason;
	char *hint; /* or NULL */
} UntrackedInput;

typedef struct Tracking
{
	List *sources;
	List *tracked;					/* those of them that are */
	List *blind_spots;				/* with none, a slice stays right until a change marks it */
	const Clock *clock;				/* NULL unless the query reads it, and changes are tracked */
	const DefinitionChange *change; /* of the definition, if the caller has assessed it already */
} Tracking;

/* What has gone stale since the last claim. */
typedef struct StaleSet
{
	const DefinitionChange *change; /* of the definition */
	char *everything;				/* why all has, as a phrase; or NULL */
	RangeSet *changed;
	RangeSet *invalidated;
	Sorter *keys; /* a pile, for a keyed model */

	/* Of a microbatch model: the Changes with details, and the batches that the others touch. */
	List *detailed;
	RangeSet *changed_whole;
} StaleSet;

typedef enum ConsumeMode
{
	CONSUME_PEEK,		/* change nothing */
	CONSUME_DEFINITION, /* leave the sources' changes for the next run */
	CONSUME_ALL,
} ConsumeMode;

/* Raises an error if track_changes is true and there is a blind spot. */
extern Tracking *tracking_assess(const CompiledModel *compiled);
extern char *tracking_describe(const UntrackedInput *spot);

/* Why a run compares everything, if there is a blind spot. */
extern char *tracking_why_everything(const Tracking *tracking);

/* Whether the user has let a microbatch model look for untracked changes in recent batches only. */
extern bool tracking_is_limited_to_recent(const Model *model);

/* Returns whether it changed any trigger. */
extern bool tracking_install(const CompiledModel *compiled, const Tracking *tracking);

/* Unless it only peeks, the caller must make the marks durable in the same transaction. */
extern StaleSet *tracking_consume(const CompiledModel *compiled, const Tracking *tracking,
								  ConsumeMode mode);
extern void tracking_free_stale_set(StaleSet *marks);

/* Call after reading the sources, in the transaction that writes what was read. */
extern void tracking_record_state(const CompiledModel *compiled);

/*
 * A Changes for each set of rows that count as changed; one with no source stands for everything.
 * Unless it only peeks it records the time, so the caller must mark them in the same transaction.
 */
extern List *clock_changes_consume(const CompiledModel *compiled, const Tracking *tracking,
								   bool peek);

/* What the clock has changed in a mirror, tracked or not, as a phrase; or NULL.  It spoils the
 * recipe. */
extern char *clock_changes_why_stale(const CompiledModel *compiled);

#endif
