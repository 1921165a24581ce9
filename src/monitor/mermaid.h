/*
 * mermaid.h
 *	  The graph as a Mermaid flowchart.
 */
#ifndef INCR_MONITOR_MERMAID_H
#define INCR_MONITOR_MERMAID_H

#include "nodes/pg_list.h"

/* A list of Model, coloured by state, with the sources that they read. */
extern char *mermaid_make(const List *models);

#endif
