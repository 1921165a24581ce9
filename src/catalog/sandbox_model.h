/*
 * sandbox_model.h
 *	  The models that were defined in a sandbox.
 */
#ifndef INCR_CATALOG_SANDBOX_MODEL_H
#define INCR_CATALOG_SANDBOX_MODEL_H

#include "catalog/model.h"

/* Its sandbox is its relation's schema.  Its production model has the same name. */
typedef struct SandboxModel
{
	int32 model_id;
	char *production_schema;

	/* As they were given.  In Model.query, the sandbox's relations stand in for production's. */
	char *query;
	char *incremental_query; /* or NULL */
} SandboxModel;

extern SandboxModel *sandbox_model_find(int32 model_id); /* NULL for a model of production */
extern List *sandbox_model_list(void);
extern void sandbox_model_store(const SandboxModel *sandboxed);

/* The model of production that one in a sandbox stands for, or NULL; and the reverse. */
extern Model *sandbox_model_production(const Model *model);
extern List *sandbox_model_copies(const Model *model);

/* The model of that name in the sandbox in force, or NULL.  One of production there is an error. */
extern Model *sandbox_model_named(const char *relname);

/* As model_by_name, for the sandbox in force.  The name may be that of the production model. */
extern Model *sandbox_model_by_name(const char *name);

#endif
