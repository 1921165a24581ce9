/*
 * route.h
 *	  How a change in a source reaches the slices.  Private to this folder.
 */
#ifndef INCR_ROUTE_H
#define INCR_ROUTE_H

#include "analyze/lineage.h"
#include "analyze/source.h"

/* A Source's references are a list of these. */
typedef struct Route
{
	Reference *reference;
	Reference *for_null; /* the same one as traced for the NULL slice, if that has its own route */
	bool marks_null_slice; /* any change may touch the NULL slice */
} Route;

/* describe.c: fill in the texts of each source. */
extern void describe_sources(const List *sources);

#endif
