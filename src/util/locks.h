/*
 * locks.h
 *	  Work under a lock that gives way as soon as another process asks for it.
 */
#ifndef INCR_UTIL_LOCKS_H
#define INCR_UTIL_LOCKS_H

/*
 * Call a function.  If someone waits for a lock on the relation meanwhile, it is stopped with the
 * error lock_not_available, as autovacuum would be.  Calls do not nest.
 */
extern void yield_to_waiters(Oid relid, void (*function)(void *arg), void *arg);

#endif
