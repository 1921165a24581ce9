/*
 * project.h
 *	  Saved selectors, deploys, and queries over all models.
 */
#ifndef INCR_CATALOG_PROJECT_H
#define INCR_CATALOG_PROJECT_H

#include "nodes/bitmapset.h"

#include "catalog/model.h"
#include "catalog/run_log.h"

typedef struct SavedSelector
{
	const char *selector;
	const char *exclude;	 /* or NULL */
	const char *search_path; /* on which its names are found */
} SavedSelector;

/* A sandbox has its own.  Where it has none of a name, it finds that of production. */
extern SavedSelector *saved_selector_find(Oid role, const char *name); /* or NULL */
extern void saved_selector_store(Oid role, const char *name, const SavedSelector *saved);
extern bool saved_selector_remove(Oid role, const char *name);

/* A deploy lists the models that it should define.  Defining one takes it off the list. */
extern void deploy_await(int32 model_id);
extern void deploy_arrive(int32 model_id);

/* These give sets of model_ids. */
extern Bitmapset *deploy_awaited_models(void);
extern Bitmapset *project_stale_models(void);				  /* a run has something to do */
extern Bitmapset *project_models_by_result(RunStatus status); /* of their last runs */

/* A phrase about one model. */
typedef struct Remark
{
	int32 model_id;
	char *text;
} Remark;

extern List *project_states(void); /* of each model, as in incr.status */
extern List *project_gaps(void);   /* which slices failed, for each model that has such */

/* Whether a run has ever filled some of this version of a model. */
extern bool project_is_built(int32 version_id);

/* Remove what is kept here about a model that is dropped. */
extern void project_forget_model(int32 model_id);

#endif
