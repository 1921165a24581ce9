/*
 * create.h
 *	  Making a partition of a model's table: apart from it at first, and then attached.
 */
#ifndef INCR_RELATION_PARTITION_CREATE_H
#define INCR_RELATION_PARTITION_CREATE_H

#include "relation/partition/routing.h"

/* An empty table with no index, fit to become a partition.  It gets the name, or one like it. */
extern Oid leaf_partition_create(const CompiledModel *compiled, const char *name);

/* bounds is as in ATTACH PARTITION. */
extern void leaf_partition_attach(const CompiledModel *compiled, Oid leaf, const char *bounds);

/* Make a missing partition, with its rows if they are given, and set its OID. */
extern void leaf_partition_provide(const PartitioningSpec *spec, PartitionInfo *part,
								   const Rows *rows);

/* A partition's bounds as in ATTACH PARTITION, and as a condition on the table's columns. */
extern char *leaf_partition_bounds(Oid partition);
extern char *leaf_partition_condition(Oid partition);

/* Give a table a partition's bounds as a constraint, so that attaching need not scan it. */
extern void leaf_partition_prove_bounds(Oid table, Oid partition);
extern void leaf_partition_drop_proof(Oid table); /* if it has one */

/* By a relation or a type: a table's name is its row type's too. */
extern bool leaf_partition_name_is_taken(const char *name, Oid schema);

#endif
