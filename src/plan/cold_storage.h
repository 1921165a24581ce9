/*
 * cold_storage.h
 *	  Which batches go cold, and which a backfill reopens.
 *
 * These functions keep compiled->cold up to date.  They do nothing for a model that has no batches,
 * or for a version that is not live.
 */
#ifndef INCR_PLAN_COLD_STORAGE_H
#define INCR_PLAN_COLD_STORAGE_H

#include "plan/definition/change.h"

/* The edge before which batches are old enough; AXIS_START without the option. */
extern TimePoint cold_storage_edge(const CompiledModel *compiled, const RunSpec *spec);

/*
 * The same as of the run that the model is compiled for, and the times that it would close first.
 */
extern TimePoint cold_storage_edge_of_run(const CompiledModel *compiled);
extern RangeSet *cold_storage_due(const CompiledModel *compiled);

/*
 * Close what is due.  Call it before anything is stored as stale, since the source may be purged.
 */
extern void cold_storage_begin_run(const CompiledModel *compiled, const RunSpec *spec);

/* The same after the units.  If the run was whole, all that it left as built is up to date. */
extern void cold_storage_end_run(const CompiledModel *compiled, const RunSpec *spec, bool whole);

/* What cold_storage_begin_run does to the compiled model, with nothing written. */
extern void cold_storage_preview_run(const CompiledModel *compiled, const RunSpec *spec);

/* The cold batches that a backfill asks for. */
typedef struct ColdReopening
{
	RangeSet *opened;
	RangeSet *purged; /* their sources have lost rows, so they stay cold */
} ColdReopening;

/* The first writes nothing, and gives NULL if the run reopens nothing. */
extern ColdReopening *cold_storage_find_reopening(const CompiledModel *compiled,
												  const RunSpec *spec);
extern void cold_storage_store_reopening(const CompiledModel *compiled, const RunSpec *spec,
										 const ColdReopening *reopening);

/* Whether a version as it was built has the same batches as a compiled model. */
extern bool cold_storage_has_same_batches(const BuiltDefinition *built,
										  const CompiledModel *compiled);

#endif
