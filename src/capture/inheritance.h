/*
 * inheritance.h
 *	  A table with its partitions or inheritance children.
 *
 * It is read from the latest catalogs, with no locks, so any member may be gone when it is used.
 */
#ifndef INCR_CAPTURE_INHERITANCE_H
#define INCR_CAPTURE_INHERITANCE_H

#include "access/attnum.h"
#include "nodes/pg_list.h"

#include "slice/range.h"

#define BOUNDS_UNKNOWN ((TimeRange){DT_NOBEGIN, DT_NOEND})

typedef struct InheritanceMember
{
	Oid relid;
	const struct InheritanceMember *parent; /* NULL for the root */
	char kind;								/* as in pg_class, like the next two */
	char persistence;
	Oid access_method;
	uint64 storage; /* a digest of its file */
	uint64 link;	/* a digest of its path from the root; attaching it again changes that */
	bool detaching; /* some snapshots read it, and some do not */
	TransactionId altered_by;
	TransactionId attached_by; /* to its parent */
} InheritanceMember;

/* The members, parents first; NIL if the table is gone.  Without inherit, only the root. */
extern List *inheritance_members(Oid relid, bool inherit);

extern bool inheritance_is_leaf(const InheritanceMember *member); /* it holds rows itself */
extern List *inheritance_parents(Oid relid);					  /* their OIDs */
extern bool inheritance_contains(Oid root, Oid relid);

/*
 * Whether this transaction sees each row that reached a member past one of its triggers.  With a
 * snapshot that is older than that trigger, the member's file or its link, it may not.
 */
extern bool inheritance_is_settled(const InheritanceMember *member, TransactionId trigger_writer);

/* The range that partitioning confines a time column of the root to, in one member. */
extern TimeRange inheritance_bounds(const InheritanceMember *member, AttrNumber column);

#endif
