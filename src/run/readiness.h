/*
 * readiness.h
 *	  Whether a model can be computed yet.  Call these as the model's owner.
 */
#ifndef INCR_RUN_READINESS_H
#define INCR_RUN_READINESS_H

#include "analyze/compile.h"
#include "catalog/model.h"

/* Raise an error unless its ready_when is a SELECT of one boolean column. */
extern void readiness_check(const Model *model, const MacroValues *macro_values);

/* Whether the model has none, or it returns rows that are all true. */
extern bool readiness_test(const Model *model, const MacroValues *macro_values);

/* Raise an error if a parent was never built, or if the caller would show in the rows. */
extern void readiness_check_inputs(const CompiledModel *compiled);

#endif
