/*
 * graph.h
 *	  Which models read which.
 */
#ifndef INCR_PROJECT_GRAPH_H
#define INCR_PROJECT_GRAPH_H

#include "nodes/bitmapset.h"
#include "utils/hsearch.h"

#include "catalog/options/tests.h"
#include "catalog/sandbox_model.h"

#define GRAPH_ANY_DEPTH PG_INT32_MAX

/* A model.  Its lists are empty until it is linked. */
typedef struct GraphNode
{
	Model *model;
	const SandboxModel *in_sandbox; /* NULL in production */
	Oid sandbox;					/* its schema, if it is in one */
	int index;						/* in the graph's nodes */
	bool linked;
	List *parents;	 /* of GraphNode: the models of its owner and sandbox that it reads */
	List *children;	 /* of GraphNode: the linked ones that it is a parent of */
	List *sources;	 /* OIDs of all else that it reads, but for plain views */
	List *suppliers; /* of GraphNode: the models among its sources, or that its tests read */
	List *views;	 /* OIDs of the plain views that it reads through */
} GraphNode;

typedef struct Graph
{
	List *nodes;
	HTAB *by_relation;
	List *sandbox_models;
	bool complete; /* it has every model; otherwise they are looked up as they are met */
} Graph;

extern Graph *graph_create(void);
extern GraphNode *graph_add(Graph *graph, Model *model); /* or find it there */
extern void graph_add_all(Graph *graph);
extern void graph_link(Graph *graph, GraphNode *node);
extern void graph_link_all(Graph *graph); /* adds all, too */

/* A set of indexes of nodes, with those up to depth steps above or below them. */
extern Bitmapset *graph_with_ancestors(Graph *graph, const Bitmapset *set, int depth);
extern Bitmapset *graph_with_descendants(Graph *graph, const Bitmapset *set, int depth);

/*
 * The nodes of a list of Model and of all that they read, each after its parents and, unless that
 * goes in a circle, after its suppliers.  A cycle of parents is an error.
 */
extern List *graph_sort(Graph *graph, const List *models);

/* The same order, with the nodes of only these models. */
extern List *graph_order(const List *models);

/* The relations that a model's query names; the current user looks them up. */
extern List *graph_named_relations(const Model *model);

/* The relations that it reads, through plain views too. */
extern List *graph_relations(const Model *model);

/* The others, a list of Model; and whether it reads its own.  The current user looks names up. */
extern List *test_refs_models(const Model *model, const DataTest *test);
extern bool test_refs_own_model(const Model *model, const DataTest *test);

/* Whether the test reads a model that reads this one, and so cannot be up to date before it. */
extern bool test_refs_downstream(const Model *model, const DataTest *test);

#endif
