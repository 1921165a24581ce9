/*
 * switch.h
 *	  Making another version of a model the live one.
 */
#ifndef INCR_RELATION_VERSION_SWITCH_H
#define INCR_RELATION_VERSION_SWITCH_H

#include "catalog/model.h"

typedef enum SwitchMethod
{
	SWITCH_RELATIONS,  /* the other's relation takes the place of the live one */
	SWITCH_PARTITIONS, /* the live table stays, and takes the other's partitions */
	SWITCH_ROWS,	   /* the live table stays, and has been given the other's rows */
} SwitchMethod;

/* Whether both are tables with the same columns, constraints, indexes and partition key. */
extern bool switch_tables_are_alike(const Model *live, const Model *other);

/*
 * Whether the live table can stay, and only take the other's partitions.  That needs the same
 * columns and partition key, and leaves no previous version to go back to.
 */
extern bool switch_can_keep_table(const Model *live, const Model *other);

/* For that case: prove each partition's bounds beforehand, so that the switch need scan none. */
extern void switch_prepare_partitions(const Model *other);

/*
 * In one short step, other becomes live, and live becomes the previous version or a retired one,
 * with the definition that it was built from.  Both are updated.  The caller holds the run lock and
 * acts as the owner.
 */
extern void switch_versions(Model *live, Model *other, SwitchMethod method);

/* Move a locked table, and rename it or its indexes where their names are taken there. */
extern void switch_move_to_schema(Oid relid, Oid schema);

#endif
