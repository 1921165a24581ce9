/*
 * clock_use.h
 *	  Where a query takes a value from the clock.  Private to this folder.
 */
#ifndef INCR_ANALYZE_CLOCK_CLOCK_USE_H
#define INCR_ANALYZE_CLOCK_CLOCK_USE_H

#include "analyze/clock/uses.h"

#define READS_CLOCK "it reads the clock"

typedef struct ClockUse
{
	Expr *value; /* of the clock and constants, and as large as that allows */
	bool lasts;	 /* for an hour at least */
	List *tests; /* of Origin: the condition that it is part of; NIL if not on one row */
} ClockUse;

/* volatility.c: as query_why_unstable, for all of a tree. */
extern char *tree_why_unstable(const Query *tree);

/* The same for a function, by its declaration alone. */
extern char *function_why_declared_unstable(Oid function);

/* Whether the node itself gives the time or a random value, by one of the server's own means. */
extern bool node_is_time_or_random(Node *node);

#endif
