/*
 * freeze.h
 *	  Making a new version's rows visible to readers whose snapshot is older than they are.
 */
#ifndef INCR_RELATION_FREEZE_H
#define INCR_RELATION_FREEZE_H

/* Rewrite a table that nobody else uses, and its partitions, with frozen rows. */
extern void freeze_table(Oid relid);

#endif
