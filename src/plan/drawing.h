/*
 * drawing.h
 *	  The graph as a Mermaid flowchart.
 */
#ifndef INCR_DRAWING_H
#define INCR_DRAWING_H

#include "nodes/pg_list.h"

/* A list of Model, coloured by state, with the sources that they read. */
extern char *drawing_make(const List *models);

#endif
