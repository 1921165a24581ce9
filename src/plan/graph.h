/*
 * graph.h
 *	  Which models read which.
 */
#ifndef INCR_GRAPH_H
#define INCR_GRAPH_H

#include "catalog/model.h"

typedef struct GraphNode
{
	Model *model;
	List *parents; /* of GraphNode */
	bool visiting;
	bool placed;
	bool blocked; /* for the caller's use */
} GraphNode;

/* The relations that a model's query names, without analyzing it; the current user looks them up.
 */
extern List *graph_named_relations(const Model *model);

/* The relations that it reads, through views too; or those it names, if it cannot be analyzed. */
extern List *graph_relations(const Model *model);

/* A GraphNode for each of a list of Model, each after its parents.  A cycle is an error. */
extern List *graph_order(const List *models);

#endif
