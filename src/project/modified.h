/*
 * modified.h
 *	  Whether a model's definition differs from what was last built.
 */
#ifndef INCR_PROJECT_MODIFIED_H
#define INCR_PROJECT_MODIFIED_H

#include "catalog/sandbox_model.h"

/* A trial is compared with its twin instead.  trial is NULL for a model of production. */
extern bool model_is_new(const Model *model, const SandboxModel *trial);

/* A new one is, and so is one whose query no longer works.  This keeps no lock. */
extern bool model_is_modified(const Model *model, const SandboxModel *trial);

#endif
