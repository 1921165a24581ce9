/*
 * trigger_ddl.h
 *	  Making, finding and dropping the extension's triggers.
 *
 * Nothing here checks privileges, and callers take the locks first, with lock_relations.
 */
#ifndef INCR_CAPTURE_TRIGGER_DDL_H
#define INCR_CAPTURE_TRIGGER_DDL_H

#include "nodes/pg_list.h"
#include "storage/lockdefs.h"

#define RECORD_FUNCTION "note_change"
#define GUARD_FUNCTION "refuse_write"

/* A trigger as it should be.  It always fires, whatever session_replication_role says. */
typedef struct TriggerSpec
{
	char *name;
	Oid function;
	int16 type;		 /* as in pg_trigger */
	List *arguments; /* of C strings; the first is the version_id */
} TriggerSpec;

typedef enum TriggerState
{
	TRIGGER_WRONG, /* missing, or not as in the spec */
	TRIGGER_NOT_ALWAYS,
	TRIGGER_RIGHT,
} TriggerState;

typedef struct FoundTrigger
{
	TriggerState state;
	Oid oid; /* InvalidOid if it is missing */
	Oid relid;
	char *name;
	bool fires_on_delete;
	uint64 version; /* disabling or replacing it changes this for good */
	TransactionId written_by;
} FoundTrigger;

extern Oid trigger_function(const char *name); /* InvalidOid if the extension is gone */

extern FoundTrigger trigger_find(Oid relid, const TriggerSpec *spec);

/* A model's triggers (all models' for id 0) that call a function, clones aside; with no state. */
extern List *trigger_find_all(Oid function, int32 version_id);

/* These need SHARE ROW EXCLUSIVE.  A row trigger is made or replaced on the partitions too. */
extern void trigger_create(Oid relid, const TriggerSpec *spec);
extern void trigger_enable(const FoundTrigger *trigger);

/* Give it a new version, if it exists.  This needs SHARE UPDATE EXCLUSIVE. */
extern void trigger_renew(Oid oid);

/* This needs ACCESS EXCLUSIVE, on the partitions too. */
extern void trigger_drop(Oid oid);

#endif
