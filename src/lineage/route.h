/*
 * route.h
 *	  How a change in a source reaches the slices.  For lineage/ and analyze/ only.
 */
#ifndef INCR_LINEAGE_ROUTE_H
#define INCR_LINEAGE_ROUTE_H

#include "lineage/pushdown/pushdown.h"
#include "lineage/sources.h"

/* One reference to a source. Source.references is a list of these. */
typedef struct ChangeRoute
{
	BaseRelRef *reference;
	BaseRelRef *for_null; /* the same one as traced for the NULL slice, if that has its own route */
	bool touches_null_slice; /* any change may touch the NULL slice */
} ChangeRoute;

/* What a result is sliced by: a time, some columns, or neither. */
typedef struct Slicing
{
	const TimeColumn *time;
	const List *columns;
	bool simple_search; /* the opposite of Lineage.full_search */
} Slicing;

/* sources.c */
extern List *routes_find(const Query *tree, Slicing slicing);
extern List *routes_group(const List *routes); /* into Sources that have only their references */
extern bool source_is_bounded(const Source *source);

/* The same as sources_for_keys, but no row is taken to touch the others of its group. */
extern List *sources_for_arrivals(const Query *tree, const List *columns);

/* explain.c: fill in the texts of each source. */
extern void describe_sources(const List *sources);

#endif
