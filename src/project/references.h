/*
 * references.h
 *	  The other models that a model's data tests read.
 */
#ifndef INCR_PROJECT_REFERENCES_H
#define INCR_PROJECT_REFERENCES_H

#include "catalog/options/tests.h"
#include "project/graph.h"

/* The others, a list of Model; and whether it reads its own.  The current user looks names up. */
extern List *references_models(const Model *model, const DataTest *test);
extern bool references_own_model(const Model *model, const DataTest *test);

/* Whether the test reads a model that reads this one, and so cannot be up to date before it. */
extern bool references_look_downstream(const Model *model, const DataTest *test);

/* Have a node, which knows its parents, run after the others that its tests read. */
extern void references_link(Graph *graph, GraphNode *node);

#endif
