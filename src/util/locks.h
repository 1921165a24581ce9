/*
 * locks.h
 *	  Taking and holding strong locks without stalling other sessions.
 */
#ifndef INCR_UTIL_LOCKS_H
#define INCR_UTIL_LOCKS_H

#include "nodes/pg_list.h"
#include "storage/lockdefs.h"

/*
 * Take a strong lock without making others queue behind the request for more than a moment.
 * Tries for lock_timeout, or a minute if that is off, and then raises lock_not_available.
 */
extern void lock_without_queueing(Oid relid, LOCKMODE mode);

/*
 * Lock a list of tables, all or none.  It never waits for long while it holds some of them, so it
 * cannot deadlock with writers, whatever order they go in.  Where lock_without_queueing would give
 * up, it raises the same error.  The second form gives up after a moment, and returns false.
 */
extern void lock_relations(const List *relids, LOCKMODE mode);
extern bool try_lock_relations(const List *relids, LOCKMODE mode);

/*
 * Call a function.  If someone waits for a lock on the relation meanwhile, it is stopped with the
 * error lock_not_available, as autovacuum would be.  Calls do not nest.
 */
extern void yield_to_waiters(Oid relid, void (*function)(void *arg), void *arg);

#endif
