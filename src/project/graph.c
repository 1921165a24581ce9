/*
 * graph.c
 *	  Which models read which.
 *
 * The graph is never stored: a view may be replaced, or a table renamed, at any time.
 */
#include "postgres.h"

#include "catalog/partition.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "project/graph.h"
#include "project/references.h"
#include "project/refs.h"
#include "project/sandbox.h"
#include "util/json.h"
#include "util/strings.h"

typedef struct NodeEntry
{
	Oid relid;
	GraphNode *node; /* NULL if the relation is no model */
} NodeEntry;

typedef struct Lookup
{
	const GraphNode *node;
	List *relations;
} Lookup;

typedef struct Sorting
{
	Graph *graph;
	bool with_suppliers;
	Bitmapset *entered;
	Bitmapset *placed;
	List *path;
	List *order;
} Sorting;

Graph *
graph_create(void)
{
	HASHCTL control = {
		.keysize = sizeof(Oid), .entrysize = sizeof(NodeEntry), .hcxt = CurrentMemoryContext};
	Graph *graph = palloc0(sizeof(Graph));

	graph->by_relation =
		hash_create("incrmodel graph", 64, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	graph->trials = sandbox_model_list();
	return graph;
}

static GraphNode *
make_node(const Graph *graph, Model *model)
{
	GraphNode *node = palloc(sizeof(GraphNode));
	ListCell *cell;

	*node = (GraphNode){.model = model, .index = list_length(graph->nodes)};
	foreach (cell, graph->trials)
	{
		if (((SandboxModel *) lfirst(cell))->identity == model->identity)
		{
			node->trial = lfirst(cell);
			node->sandbox = get_rel_namespace(model->relid);
		}
	}
	return node;
}

GraphNode *
graph_add(Graph *graph, Model *model)
{
	bool found;
	NodeEntry *entry = hash_search(graph->by_relation, &model->relid, HASH_ENTER, &found);

	if (found && entry->node != NULL)
		return entry->node;
	entry->node = make_node(graph, model);
	graph->nodes = lappend(graph->nodes, entry->node);
	return entry->node;
}

void
graph_add_all(Graph *graph)
{
	ListCell *cell;

	if (graph->complete)
		return;
	foreach (cell, model_list())
		(void) graph_add(graph, lfirst(cell));
	graph->complete = true;
}

/* The node of the model that a relation is, or is a partition of; or NULL. */
static GraphNode *
find_node(Graph *graph, Oid relid)
{
	List *ancestors = get_rel_relispartition(relid) ? get_partition_ancestors(relid) : NIL;
	Oid root = ancestors != NIL ? llast_oid(ancestors) : relid;
	NodeEntry *entry = hash_search(graph->by_relation, &root, HASH_FIND, NULL);
	Model *model;

	if (entry != NULL || graph->complete)
		return entry != NULL ? entry->node : NULL;
	model = model_by_relation(root);
	if (model != NULL)
		return graph_add(graph, model);
	((NodeEntry *) hash_search(graph->by_relation, &root, HASH_ENTER, NULL))->node = NULL;
	return NULL;
}

List *
graph_named_relations(const Model *model)
{
	return refs_of_query(model->query);
}

static void
look_up_names(void *arg)
{
	Lookup *lookup = arg;
	const GraphNode *node = lookup->node;
	const Model *model = node->trial != NULL
							 ? sandbox_bind(node->model, node->trial, node->sandbox, PREFER_DEFINED)
							 : node->model;
	const char *incremental = json_scalar(json_get(json_root(model->config), "incremental_query"));
	SavedContext scope = model_enter(model);

	lookup->relations = refs_of_query(model->query);
	if (incremental != NULL)
		lookup->relations = list_concat(lookup->relations, refs_of_query(incremental));
	scope_leave(scope);
}

/* If the names cannot be looked up, the model's run fails, and says why. */
static List *
relations_named_by(const GraphNode *node)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "incrmodel names", ALLOCSET_DEFAULT_SIZES);
	MemoryContext context = MemoryContextSwitchTo(scratch);
	Lookup lookup = {node, NIL};

	(void) try_in_subxact(look_up_names, &lookup);
	MemoryContextSwitchTo(context);
	lookup.relations = list_copy(lookup.relations);
	MemoryContextDelete(scratch);
	return lookup.relations;
}

static void
link_to_model(GraphNode *node, GraphNode *read)
{
	if (read->model->owner != node->model->owner || read->sandbox != node->sandbox)
	{
		node->sources = list_append_unique_oid(node->sources, read->model->relid);
		node->suppliers = list_append_unique_ptr(node->suppliers, read);
	}
	else if (read != node && !list_member_ptr(node->parents, read))
	{
		node->parents = lappend(node->parents, read);
		read->children = lappend(read->children, node);
	}
}

static void
link_to_relations(Graph *graph, GraphNode *node, const List *relations)
{
	const ListCell *cell;

	check_stack_depth();
	foreach (cell, relations)
	{
		Oid relid = lfirst_oid(cell);
		GraphNode *read = find_node(graph, relid);

		if (read != NULL)
			link_to_model(node, read);
		else if (get_rel_relkind(relid) != RELKIND_VIEW)
			node->sources = list_append_unique_oid(node->sources, relid);
		else if (!list_member_oid(node->views, relid))
		{
			node->views = lappend_oid(node->views, relid);
			link_to_relations(graph, node, refs_of_view(relid));
		}
	}
}

void
graph_link(Graph *graph, GraphNode *node)
{
	CHECK_FOR_INTERRUPTS();
	if (node->linked)
		return;
	link_to_relations(graph, node, relations_named_by(node));
	node->linked = true;
	references_link(graph, node);
}

void
graph_link_all(Graph *graph)
{
	ListCell *cell;

	graph_add_all(graph);
	foreach (cell, graph->nodes)
		graph_link(graph, lfirst(cell));
}

List *
graph_relations(const Model *model)
{
	Graph *graph = graph_create();
	GraphNode *node = graph_add(graph, unconstify(Model *, model));
	List *relations;
	ListCell *cell;

	graph_link(graph, node);
	relations = list_concat(node->sources, node->views);
	foreach (cell, node->parents)
		relations = lappend_oid(relations, ((GraphNode *) lfirst(cell))->model->relid);
	hash_destroy(graph->by_relation);
	return relations;
}

static Bitmapset *
spread(Graph *graph, const Bitmapset *set, int depth, bool upward)
{
	Bitmapset *reached = bms_copy(set);
	List *frontier = NIL;

	for (int i = -1; (i = bms_next_member(set, i)) >= 0;)
		frontier = lappend(frontier, list_nth(graph->nodes, i));
	for (; depth > 0 && frontier != NIL; depth--)
	{
		List *next = NIL;
		ListCell *cell;

		foreach (cell, frontier)
		{
			GraphNode *node = lfirst(cell);
			ListCell *edge;

			graph_link(graph, node);
			foreach (edge, upward ? node->parents : node->children)
			{
				GraphNode *neighbour = lfirst(edge);

				if (!bms_is_member(neighbour->index, reached))
					next = lappend(next, neighbour);
				reached = bms_add_member(reached, neighbour->index);
			}
		}
		list_free(frontier);
		frontier = next;
	}
	return reached;
}

Bitmapset *
graph_with_ancestors(Graph *graph, const Bitmapset *set, int depth)
{
	return spread(graph, set, depth, true);
}

Bitmapset *
graph_with_descendants(Graph *graph, const Bitmapset *set, int depth)
{
	if (depth > 0 && !bms_is_empty(set))
		graph_link_all(graph);
	return spread(graph, set, depth, false);
}

/* The path ends with a node that is on it twice. */
static void
refuse_cycle(const List *path)
{
	const GraphNode *node = llast(path);
	List *names = NIL;
	const ListCell *cell;

	foreach (cell, path)
	{
		if (names != NIL || lfirst(cell) == node)
			names = lappend(names, ((GraphNode *) lfirst(cell))->model->name);
	}
	ereport(ERROR, (errcode(ERRCODE_INVALID_RECURSION),
					errmsg("model \"%s\" depends on itself", node->model->name),
					errdetail("Each of these reads the next: %s.", text_join(names, ", ")),
					errhint("Change the query of one of them.")));
}

/* False if it meets a cycle, at which the path then ends. */
static bool
place(Sorting *sorting, const List *nodes)
{
	const ListCell *cell;

	check_stack_depth();
	foreach (cell, nodes)
	{
		GraphNode *node = lfirst(cell);

		if (bms_is_member(node->index, sorting->placed))
			continue;
		sorting->path = lappend(sorting->path, node);
		if (bms_is_member(node->index, sorting->entered))
			return false;
		sorting->entered = bms_add_member(sorting->entered, node->index);

		graph_link(sorting->graph, node);
		if (!place(sorting, node->parents) ||
			(sorting->with_suppliers && !place(sorting, node->suppliers)))
			return false;
		sorting->path = list_delete_last(sorting->path);
		sorting->placed = bms_add_member(sorting->placed, node->index);
		sorting->order = lappend(sorting->order, node);
	}
	return true;
}

List *
graph_sort(Graph *graph, const List *models)
{
	Sorting sorting = {.graph = graph, .with_suppliers = true};
	List *nodes = NIL;
	const ListCell *cell;

	foreach (cell, models)
		nodes = lappend(nodes, graph_add(graph, lfirst(cell)));
	if (place(&sorting, nodes))
		return sorting.order;

	sorting = (Sorting){.graph = graph};
	if (!place(&sorting, nodes))
		refuse_cycle(sorting.path);
	return sorting.order;
}

List *
graph_order(const List *models)
{
	List *order = NIL;
	ListCell *cell;

	/* In a new graph, the models that are given come first. */
	foreach (cell, graph_sort(graph_create(), models))
	{
		if (((GraphNode *) lfirst(cell))->index < list_length(models))
			order = lappend(order, lfirst(cell));
	}
	return order;
}
