/*
 * graph.c
 *	  Which models read which.
 *
 * The graph is never stored: a view may be replaced, or a table renamed, at any time.
 *
 * The models that a model's data tests read order a run, as another owner's models do.  They are no
 * parents: selectors do not follow them, and their failure skips nothing.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/partition.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "project/graph.h"
#include "project/refs.h"
#include "project/sandbox.h"
#include "util/strings.h"

static void test_refs_link(Graph *graph, GraphNode *node);

typedef struct NodeEntry
{
	Oid relid;
	GraphNode *node; /* NULL if the relation is no model */
} NodeEntry;

typedef struct NamesContext
{
	const GraphNode *node;
	List *relations;
} NamesContext;

typedef struct SortState
{
	Graph *graph;
	bool with_suppliers;
	Bitmapset *entered;
	Bitmapset *placed;
	List *path;
	List *order;
} SortState;

Graph *
graph_create(void)
{
	HASHCTL control = {
		.keysize = sizeof(Oid), .entrysize = sizeof(NodeEntry), .hcxt = CurrentMemoryContext};
	Graph *graph = palloc0(sizeof(Graph));

	graph->by_relation =
		hash_create("incrmodel graph", 64, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	graph->sandbox_models = sandbox_model_list();
	return graph;
}

static GraphNode *
make_node(const Graph *graph, Model *model)
{
	GraphNode *node = palloc(sizeof(GraphNode));
	ListCell *cell;

	*node = (GraphNode){.model = model, .index = list_length(graph->nodes)};
	foreach (cell, graph->sandbox_models)
	{
		if (((SandboxModel *) lfirst(cell))->model_id == model->model_id)
		{
			node->in_sandbox = lfirst(cell);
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
	NamesContext *names = arg;
	const GraphNode *node = names->node;
	const Model *model = node->in_sandbox != NULL ? sandbox_bind(node->model, node->in_sandbox,
																 node->sandbox, PREFER_DEFINED)
												  : node->model;
	const char *incremental = model->options.incremental_query;
	SavedContext scope = model_enter(model);

	names->relations = refs_of_query(model->query);
	if (incremental != NULL)
		names->relations = list_concat(names->relations, refs_of_query(incremental));
	scope_leave(scope);
}

/* If the names cannot be looked up, the model's run fails, and says why. */
static List *
relations_named_by(const GraphNode *node)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "incrmodel names", ALLOCSET_DEFAULT_SIZES);
	MemoryContext context = MemoryContextSwitchTo(scratch);
	NamesContext names = {node, NIL};

	(void) try_in_subxact(look_up_names, &names);
	MemoryContextSwitchTo(context);
	names.relations = list_copy(names.relations);
	MemoryContextDelete(scratch);
	return names.relations;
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
	test_refs_link(graph, node);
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
place(SortState *state, const List *nodes)
{
	const ListCell *cell;

	check_stack_depth();
	foreach (cell, nodes)
	{
		GraphNode *node = lfirst(cell);

		if (bms_is_member(node->index, state->placed))
			continue;
		state->path = lappend(state->path, node);
		if (bms_is_member(node->index, state->entered))
			return false;
		state->entered = bms_add_member(state->entered, node->index);

		graph_link(state->graph, node);
		if (!place(state, node->parents) ||
			(state->with_suppliers && !place(state, node->suppliers)))
			return false;
		state->path = list_delete_last(state->path);
		state->placed = bms_add_member(state->placed, node->index);
		state->order = lappend(state->order, node);
	}
	return true;
}

List *
graph_sort(Graph *graph, const List *models)
{
	SortState state = {.graph = graph, .with_suppliers = true};
	List *nodes = NIL;
	const ListCell *cell;

	foreach (cell, models)
		nodes = lappend(nodes, graph_add(graph, lfirst(cell)));
	if (place(&state, nodes))
		return state.order;

	state = (SortState){.graph = graph};
	if (!place(&state, nodes))
		refuse_cycle(state.path);
	return state.order;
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

typedef struct TestModelsContext
{
	const Model *model;
	List *models;
} TestModelsContext;

static List *
named_relations(const DataTest *test)
{
	List *relations = test->sql != NULL ? refs_of_query(test->sql) : NIL;
	Oid relid =
		test->to != NULL ? RangeVarGetRelid(model_parse_name(test->to), NoLock, true) : InvalidOid;

	return OidIsValid(relid) ? lappend_oid(relations, relid) : relations;
}

static List *
models_read(const DataTest *test)
{
	List *relations = named_relations(test);
	List *models = NIL;

	/* The list grows by what plain views read. */
	for (int i = 0; i < list_length(relations); i++)
	{
		Oid relid = list_nth_oid(relations, i);
		Model *read = model_by_relation(relid);

		if (read == NULL && get_rel_relkind(relid) == RELKIND_VIEW)
			relations = list_concat_unique_oid(relations, refs_of_view(relid));
		else if (read != NULL)
			models = lappend(models, read);
	}
	return models;
}

List *
test_refs_models(const Model *model, const DataTest *test)
{
	List *models = models_read(test);
	ListCell *cell;

	foreach (cell, models)
	{
		if (((Model *) lfirst(cell))->model_id == model->model_id)
			models = foreach_delete_current(models, cell);
	}
	return models;
}

bool
test_refs_own_model(const Model *model, const DataTest *test)
{
	ListCell *cell;

	foreach (cell, models_read(test))
	{
		if (((Model *) lfirst(cell))->model_id == model->model_id)
			return true;
	}
	return false;
}

static bool
descends_from(Graph *graph, const GraphNode *node, int32 model_id)
{
	Bitmapset *above =
		graph_with_ancestors(graph, bms_make_singleton(node->index), GRAPH_ANY_DEPTH);

	for (int i = -1; (i = bms_next_member(above, i)) >= 0;)
	{
		if (((GraphNode *) list_nth(graph->nodes, i))->model->model_id == model_id)
			return true;
	}
	return false;
}

bool
test_refs_downstream(const Model *model, const DataTest *test)
{
	List *models = test_refs_models(model, test);
	Graph *graph = models != NIL ? graph_create() : NULL;
	ListCell *cell;

	foreach (cell, models)
	{
		if (descends_from(graph, graph_add(graph, lfirst(cell)), model->model_id))
			return true;
	}
	return false;
}

/* What its "where" reads only orders a run: a model downstream does not take the test out. */
static List *
models_in_condition(const Model *model, const DataTest *test)
{
	if (test->where == NULL)
		return NIL;
	return test_refs_models(model, &(DataTest){.sql = psprintf("SELECT WHERE %s", test->where)});
}

static void
look_up_models(void *arg)
{
	TestModelsContext *names = arg;
	SavedContext scope = model_enter(names->model);
	ListCell *cell;

	foreach (cell, sandbox_tests(names->model, PREFER_DEFINED))
	{
		names->models = list_concat(names->models, test_refs_models(names->model, lfirst(cell)));
		names->models = list_concat(names->models, models_in_condition(names->model, lfirst(cell)));
	}
	scope_leave(scope);
}

/* Have a node, which knows its parents, run after the others that its tests read. */
static void
test_refs_link(Graph *graph, GraphNode *node)
{
	TestModelsContext names = {node->model, NIL};
	ListCell *cell;

	/* If the names cannot be looked up, the model's run fails, and says why. */
	if (node->model->options.tests == NULL || try_in_subxact(look_up_models, &names) != NULL)
		return;
	foreach (cell, names.models)
	{
		GraphNode *read = graph_add(graph, lfirst(cell));

		if (!descends_from(graph, read, node->model->model_id))
			node->suppliers = list_append_unique_ptr(node->suppliers, read);
	}
}
