/*
 * archive.h
 *	  Moving, detaching or dropping the partitions that are in cold storage.
 */
#ifndef INCR_RELATION_PARTITION_ARCHIVE_H
#define INCR_RELATION_PARTITION_ARCHIVE_H

#include "relation/partition/routing.h"

/* Raise an error if cold_storage does not go with the other options, or names what is not there. */
extern void archive_check(const CompiledModel *compiled);

/* The partitions that are wholly cold, end by a point, and still await the action. */
extern List *archive_list_due(const CompiledModel *compiled, TimePoint until);

/* The OIDs of the cold partitions whose place is up to the action, not to the option tablespace. */
extern List *archive_list_claimed(const CompiledModel *compiled);

/* Take the action.  Raises lock_not_available rather than wait for long. */
extern void archive_partition(const Model *model, const PartitionInfo *part);

/* "moved", "detached" or "dropped". */
extern const char *archive_participle(const Model *model);

#endif
