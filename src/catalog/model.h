/*
 * model.h
 *	  The definitions of models.
 */
#ifndef INCR_CATALOG_MODEL_H
#define INCR_CATALOG_MODEL_H

#include "access/htup.h"
#include "datatype/timestamp.h"
#include "nodes/primnodes.h"
#include "utils/jsonb.h"

#include "catalog/options/model_options.h"
#include "catalog/options/strategy.h"
#include "util/scope.h"

/* A rebuild makes the next version beside the live one, which may then be kept as the previous. */
typedef enum VersionState
{
	VERSION_LIVE,
	VERSION_NEXT,
	VERSION_PREVIOUS,
	VERSION_RETIRED, /* to be dropped */
} VersionState;

typedef struct Model
{
	int32 model_id;	  /* stays through renames, dumps and rebuilds: for locks, runs and schedules */
	int32 version_id; /* of this version: for all that speaks of its stored rows */
	VersionState version_state;
	Oid relid; /* its table or view */
	Oid owner;
	char *name; /* the relation's own name, for messages */
	Strategy strategy;
	char *query;
	char *search_path;
	char *date_style;
	Jsonb *config;			/* its options, as stored; only model_set_config sets it */
	ModelOptions options;	/* the same, parsed */
	const char *max_delete; /* of the present run, in place of the option; or NULL.  Not stored. */
} Model;

/* These give NULL if there is no such model. */
extern Model *model_by_version(int32 version_id);
extern Model *model_by_id(int32 model_id, VersionState version_state);
extern Model *model_by_relation(Oid relid); /* a live one */

extern Model *model_by_name(const char *name); /* as typed; raises an error if there is none */
extern Model *model_look_up(const RangeVar *name, Oid *relid); /* *relid has the name, if any */
extern List *model_list(void);								   /* the live ones, oldest first */

/*
 * The versions whose relation is gone.  They have no name, and an owner only if this transaction
 * dropped them.
 */
extern List *model_list_dropped(void);

/* The row of pg_class that this transaction deleted for a relation; NULL if there is none. */
extern HeapTuple model_dropped_relation(Oid relid);

/* The relations of a model's versions that are not live. */
extern List *model_other_relations(int32 model_id);

extern RangeVar *model_parse_name(const char *name);

extern void model_insert(Model *model); /* sets its version_id and, if that is 0, its model_id */
extern void model_update(const Model *model);
extern void
model_delete(int32 version_id); /* with its state and, if it is live, the model's logs */
extern TimestampTz model_changed_at(const Model *model); /* the last model_update */

extern bool model_same_definition(const Model *a, const Model *b);
extern void model_take_definition(Model *model, const Model *from);

extern bool model_may_run(const Model *model, Oid role);
extern bool model_may_read(const Model *model, Oid role);
extern void model_check_owner(const Model *model);
extern void model_check_runner(const Model *model);

/* Act as the model's owner, under the settings that its query is read and run with. */
extern SavedContext model_enter(const Model *model);

#endif
