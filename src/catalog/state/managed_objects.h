/*
 * managed_objects.h
 *	  The record of what runs have put on a model's relation.  Writers hold the model's run lock.
 */
#ifndef INCR_CATALOG_STATE_MANAGED_OBJECTS_H
#define INCR_CATALOG_STATE_MANAGED_OBJECTS_H

#include "nodes/pg_list.h"

typedef enum AppliedKind
{
	APPLIED_NEEDED_INDEX, /* the strategy's own */
	APPLIED_INDEX,
	APPLIED_CONSTRAINT,
	APPLIED_NOT_NULL, /* which a primary key brought with it */
	APPLIED_PARAMETER,
	APPLIED_TABLESPACE,
	APPLIED_CLUSTER,
	APPLIED_GRANT,
	APPLIED_COMMENT,
	APPLIED_OPEN_END,		   /* what a snapshot's open versions end with */
	APPLIED_LATE_COLUMN,	   /* one that rows stored before it have no value in */
	APPLIED_RECOMPUTED_COLUMN, /* one that has old values up to the watermark in name and value */
} AppliedKind;

/* A model has one of each kind and item. */
typedef struct Applied
{
	AppliedKind kind;
	const char *item;
	const char *value;

	/* Of an index or constraint, as it was last seen. */
	const char *name;
	Oid object;

	Oid relation; /* the model's, at that time */
} Applied;

extern List *applied_list(int32 model_id);
extern void applied_store(int32 model_id, const Applied *applied);
extern void applied_remove(int32 model_id, const Applied *applied);

#endif
