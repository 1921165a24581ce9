/*
 * group_lock.h
 *	  The advisory lock on which the models of a concurrency group take turns.
 */
#ifndef INCR_GROUP_LOCK_H
#define INCR_GROUP_LOCK_H

/*
 * Each owner has groups of its own.  This says so if it waits.  With keep, the lock outlasts the
 * transaction.
 */
extern void group_lock(Oid owner, const char *group, bool keep);
extern void group_unlock(Oid owner, const char *group, bool keep);

#endif
