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
 * Under on_configuration_change "continue", give the model the layout that it was built with.
 * Returns phrases for what that holds back.
 */
extern List *change_keep_layout(Model *model);

#endif
