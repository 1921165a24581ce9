/*
 * group_lock.h
 *	  The advisory lock on which the models of a concurrency group take turns.
 */
#ifndef INCR_GROUP_LOCK_H
#define INCR_GROUP_LOCK_H

#include "catalog/lock.h"

#define group_lock lock_group
#define group_unlock lock_release_group

#endif
