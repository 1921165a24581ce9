/*
 * freeze.h
 *	  Making a new version's rows visible to readers whose snapshot is older than they are.
 */
#ifndef INCR_FREEZE_H
#define INCR_FREEZE_H

/*
 * Wait a moment for the snapshots that were taken before now to end, other than that of one process
 * (0 for none).  Returns whether they have.
 */
extern bool freeze_outwait_readers(int ignored_pid);

/* Rewrite a table that nobody else uses, and its partitions, with frozen rows. */
extern void freeze_table(Oid relid);

#endif
