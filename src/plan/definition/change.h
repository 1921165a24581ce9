/*
 * change.h
 *	  Comparing a model with what is built and deciding, as a run and those that foretell it do.
 */
#ifndef INCR_PLAN_DEFINITION_CHANGE_H
#define INCR_PLAN_DEFINITION_CHANGE_H

#include "plan/definition/decide.h"
#include "plan/run_spec.h"

/* From the catalogs alone.  spec may be NULL. */
extern const DefinitionChange *change_assess(const CompiledModel *compiled, const RunSpec *spec);

/*
 * The same, but it also reads the stored rows and the query's where they could make it a refusal.
 * A run does this once, before it alters anything.
 */
extern const DefinitionChange *change_plan(const CompiledModel *compiled, const RunSpec *spec);

/* Whether it is a history, or its table is still that of one. */
extern bool change_holds_history(const Model *model);

extern char *change_summary(const DefinitionChange *change);
extern const char *change_method_name(ChangeMethod method);

/* Raise the error of METHOD_FAIL, or warn of what is ignored. */
extern void change_announce(const Model *model, const DefinitionChange *change);

/* Store the compiled model as the built definition.  untracked is a list of phrases. */
extern void change_record(const CompiledModel *compiled, const DefinitionChange *change,
						  const RunSpec *spec, const List *untracked);

/*
 * These load a model as a run sees it: under on_configuration_change "continue", with the keys,
 * batches and partitioning that it was built with.  The first two give NULL if there is no such
 * version.  *held_back, if asked for, gets phrases for the options that this puts back.
 */
extern Model *model_load_for_run(int32 model_id, VersionState standing, List **held_back);
extern Model *model_load_version_for_run(int32 id);
extern Model *model_lock_for_inspection(const Model *model); /* as lock_live_version */

#endif
