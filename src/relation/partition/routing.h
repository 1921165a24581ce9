/*
 * routing.h
 *	  The partitions that a model's table has, and those that some rows call for.
 */
#ifndef INCR_RELATION_PARTITION_ROUTING_H
#define INCR_RELATION_PARTITION_ROUTING_H

#include "fmgr.h"
#include "utils/relcache.h"

#include "relation/partition/spec.h"

/* Each partition that a transaction makes takes several of the server's locks until it ends. */
#define MAX_NEW_PARTITIONS 1000
#define MAX_PARTITIONS 10000

typedef struct Part
{
	Oid relid; /* InvalidOid until it is made */
	bool for_outliers;
	TimeRange range; /* of times or numbers */
	Datum value;	 /* of a list */
	int64 rows;		 /* how many of the rows that were placed fall in it */
	int position;	 /* private */
} Part;

typedef struct Layout
{
	const Scheme *scheme;
	List *parts; /* in order, without the outliers' */
	Part outliers;
	int existing;
	int missing;

	/* Private. */
	FmgrInfo compare;
	Oid collation;
	Part *latest;
	MemoryContext context;
} Layout;

/* Whether a partitioned table has the scheme's key. */
extern bool layout_key_fits(const Scheme *scheme, Relation table);

extern Layout *layout_read(const Scheme *scheme, Oid relid); /* an error unless the key fits */

/* Whether each existing partition is one that the scheme would make. */
extern bool layout_fits(const Layout *layout);

/*
 * The Parts that rows fall in, in order, with those that are missing planned.  Raises an error past
 * the limits.  Call it once for a layout.
 */
extern List *layout_place(Layout *layout, const Rows *rows);

/* Call back with each of some Parts and its rows, in their order.  Other rows are left out. */
typedef void (*PartCallback)(Part *part, const Rows *rows, void *arg);

extern void layout_deal(Layout *layout, const List *parts, const Rows *rows, PartCallback callback,
						void *arg);

#endif
