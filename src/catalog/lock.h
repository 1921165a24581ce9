/*
 * lock.h
 *	  The advisory locks on a model.  They cannot collide with those of pg_advisory_lock.
 */
#ifndef INCR_CATALOG_LOCK_H
#define INCR_CATALOG_LOCK_H

#include "catalog/model.h"

/*
 * The run lock, held by whoever runs, changes or drops the model: until the end of the transaction
 * or, with keep, until lock_release_run.  If it is taken, this says by whom and waits; or, without
 * wait, returns false.
 */
extern bool lock_run(const Model *model, bool keep, bool wait);
extern void lock_release_run(int32 model_id);
extern bool lock_run_is_held(int32 model_id); /* by this process; for Assert */

/* Take the run lock until the transaction ends, and read the model again. */
extern Model *lock_out_runs(const Model *model);

/* The same, after checking that the user owns it. */
extern Model *lock_for_change(const Model *model);

/* The live version as it is now, its relation held against a drop or a switch; or an error. */
extern Model *lock_live_version(const Model *model);

/* Held by whoever may be about to define a model of this name, until the transaction ends. */
extern void lock_name(Oid schema, const char *name);

/* The models of an owner's concurrency group take turns on this.  It says so if it waits. */
extern void lock_group(Oid owner, const char *group, bool keep);
extern void lock_release_group(Oid owner, const char *group, bool keep);

/* Held by a run in a worker, from before its start is committed until after its end is. */
extern void lock_live_run(int64 run_id);
extern void lock_release_live_run(int64 run_id);
extern bool lock_run_is_live(int64 run_id);

/* The workers of one run take turns on these, until the end of their transactions. */
extern void lock_write(int32 version_id);
extern void lock_any_partition(int32 version_id);
extern void lock_one_partition(int32 version_id, int64 start);

#endif
