/*
 * cold_storage.h
 *	  Which batches go cold, and which a backfill reopens.
 *
 * Those that take a recipe keep its set of cold times up to date, and do nothing for a model that
 * has no batches or for a version that is not live.
 */
#ifndef INCR_PLAN_COLD_STORAGE_H
#define INCR_PLAN_COLD_STORAGE_H

#include "plan/definition/change.h"

/* The edge before which batches are old enough; AXIS_START without the option. */
extern TimePoint cold_storage_edge(const CompiledModel *compiled, const RunSpec *spec);

/* The same as of the run that the recipe is made for, and the times that it would close first. */
extern TimePoint cold_storage_edge_of_run(const CompiledModel *compiled);
extern RangeSet *cold_storage_due(const CompiledModel *compiled);

/* Close what is due.  Call it before anything is marked stale, since the source may be purged. */
extern void cold_storage_begin_run(const CompiledModel *compiled, const RunSpec *spec);

/* The same after the units.  If the run was whole, all that it left as built is up to date. */
extern void cold_storage_end_run(const CompiledModel *compiled, const RunSpec *spec, bool whole);

/* Reopen what a backfill asks for.  With peek, it also stands in for cold_storage_begin_run. */
extern void cold_storage_before_plan(const CompiledModel *compiled, const RunSpec *spec, bool peek);

/* Whether a version as it was built has the batches of a recipe. */
extern bool cold_storage_has_same_batches(const BuiltDefinition *built,
										  const CompiledModel *compiled);

#endif
