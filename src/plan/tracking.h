/*
 * tracking.h
 *	  Which of a model's sources are tracked.
 */
#ifndef INCR_PLAN_TRACKING_H
#define INCR_PLAN_TRACKING_H

#include "analyze/clock/uses.h"
#include "capture/capture.h"
#include "plan/definition/change.h"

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
	List *untracked;				/* with none, a slice stays right until a change is found */
	const Clock *clock;				/* NULL unless the query reads it, and changes are tracked */
	const DefinitionChange *change; /* of the definition; set by a caller that plans */
} Tracking;

/* Raises an error if track_changes is true and some input is untracked. */
extern Tracking *tracking_assess(const CompiledModel *compiled);
extern char *tracking_describe(const UntrackedInput *input);

/* Why a run compares everything, if some input is untracked. */
extern char *tracking_why_everything(const Tracking *tracking);

/* Whether the user has let a microbatch model look for untracked changes in recent batches only. */
extern bool tracking_is_limited_to_recent(const Model *model);

/* Returns whether it changed any trigger. */
extern bool tracking_install(const CompiledModel *compiled, const Tracking *tracking);

/* The span, in microseconds, of which capture may keep only the least and greatest time. */
extern int64 tracking_grain(const CompiledModel *compiled);

/* Call after reading the sources, in the transaction that writes what was read. */
extern void tracking_record_state(const CompiledModel *compiled);

#endif
