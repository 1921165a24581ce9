/*
 * sandbox.h
 *	  What a definition means in a sandbox.
 */
#ifndef INCR_PROJECT_SANDBOX_H
#define INCR_PROJECT_SANDBOX_H

#include "catalog/options/tests.h"
#include "catalog/sandbox_model.h"

/* Which of the sandbox's models a query reads in place of those of production. */
typedef enum Preference
{
	PREFER_NONE,
	PREFER_BUILT, /* and those that production lacks */
	PREFER_DEFINED,
} Preference;

/* Options without all that could reach out of a sandbox. */
extern Jsonb *sandbox_confine(Jsonb *config);

/*
 * A copy of a model, with its sandbox's queries and confined options.  The model needs only its
 * name, search path and options.
 */
extern Model *sandbox_bind(const Model *model, const SandboxModel *in_sandbox, Oid sandbox,
						   Preference preference);

/* Under a model's settings: its data tests, which in a sandbox read what its query would. */
extern List *sandbox_tests(const Model *model, Preference preference);

/*
 * Take the run lock, and point a sandbox model at the parents that are built by now; NULL if it is
 * gone.
 */
extern Model *sandbox_rebind(const Model *model);

#endif
