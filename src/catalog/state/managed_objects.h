/*
 * managed_objects.h
 *	  The record of what runs have put on a model's relation.  Writers hold the model's run lock.
 */
#ifndef INCR_CATALOG_STATE_MANAGED_OBJECTS_H
#define INCR_CATALOG_STATE_MANAGED_OBJECTS_H

#include "nodes/pg_list.h"

typedef enum ManagedObjectKind
{
	MANAGED_NEEDED_INDEX, /* the strategy's own */
	MANAGED_INDEX,
	MANAGED_CONSTRAINT,
	MANAGED_NOT_NULL, /* which a primary key brought with it */
	MANAGED_PARAMETER,
	MANAGED_TABLESPACE,
	MANAGED_CLUSTER,
	MANAGED_GRANT,
	MANAGED_COMMENT,
	MANAGED_OPEN_END,		   /* what a snapshot's open versions end with */
	MANAGED_LATE_COLUMN,	   /* one that rows stored before it have no value in */
	MANAGED_RECOMPUTED_COLUMN, /* one that has old values up to the watermark in name and value */
} ManagedObjectKind;

/* A model has one of each kind and item. */
typedef struct ManagedObject
{
	ManagedObjectKind kind;
	const char *item;
	const char *value;

	/* Of an index or constraint, as it was last seen. */
	const char *name;
	Oid object;

	Oid relation; /* the model's, at that time */
} ManagedObject;

extern List *managed_object_list(int32 version_id);
extern void managed_object_store(int32 version_id, const ManagedObject *managed);
extern void managed_object_remove(int32 version_id, const ManagedObject *managed);

#endif
