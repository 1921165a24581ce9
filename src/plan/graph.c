/*
 * graph.c
 *	  Which models read which.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/hsearch.h"

#include "analyze/query.h"
#include "catalog/options.h"
#include "plan/graph.h"
#include "util/json.h"
#include "util/text.h"

typedef struct Lookup
{
	const Model *model;
	List *relations;
} Lookup;

typedef struct NodeEntry
{
	Oid relid;
	GraphNode *node;
} NodeEntry;

static bool
collect_names(Node *node, void *arg)
{
	List **relations = arg;

	if (node == NULL)
		return false;
	if (IsA(node, RangeVar))
	{
		Oid relid = RangeVarGetRelid((RangeVar *) node, NoLock, true);

		if (OidIsValid(relid))
			*relations = list_append_unique_oid(*relations, relid);
	}
	return raw_expression_tree_walker(node, collect_names, arg);
}

List *
graph_named_relations(const Model *model)
{
	List *relations = NIL;

	(void) collect_names(query_parse(model->query)->stmt, &relations);
	return relations;
}

static void
look_up_by_analysis(void *arg)
{
	Lookup *lookup = arg;
	JsonbValue *vars = option_value(lookup->model, "vars");
	Bindings bindings = {.vars = vars != NULL ? JsonbValueToJsonb(vars) : NULL};

	lookup->relations = query_analyze(lookup->model->query, &bindings)->relations;
}

static void
look_up_by_name(void *arg)
{
	Lookup *lookup = arg;

	lookup->relations = graph_named_relations(lookup->model);
}

List *
graph_relations(const Model *model)
{
	Lookup lookup = {model, NIL};
	Scope scope = model_enter(model);

	if (scope_attempt(look_up_by_analysis, &lookup) != NULL)
		(void) scope_attempt(look_up_by_name, &lookup);
	scope_leave(scope);
	return lookup.relations;
}

static void
refuse_cycle(const List *path, const GraphNode *node)
{
	List *names = NIL;
	const ListCell *cell;

	foreach (cell, path)
	{
		if (names != NIL || lfirst(cell) == node)
			names = lappend(names, ((GraphNode *) lfirst(cell))->model->name);
	}
	names = lappend(names, node->model->name);
	ereport(ERROR, (errcode(ERRCODE_INVALID_RECURSION),
					errmsg("model \"%s\" depends on itself", node->model->name),
					errdetail("Each of these reads the next: %s.", text_join(names, ", ")),
					errhint("Change the query of one of them.")));
}

static void
place(GraphNode *node, List **path, List **order)
{
	ListCell *cell;

	check_stack_depth();
	if (node->placed)
		return;
	if (node->visiting)
		refuse_cycle(*path, node);

	node->visiting = true;
	*path = lappend(*path, node);
	foreach (cell, node->parents)
		place(lfirst(cell), path, order);
	*path = list_delete_last(*path);
	node->placed = true;
	*order = lappend(*order, node);
}

static void
link_parents(GraphNode *node, HTAB *by_relation)
{
	ListCell *cell;

	foreach (cell, graph_relations(node->model))
	{
		NodeEntry *parent = hash_search(by_relation, &lfirst_oid(cell), HASH_FIND, NULL);

		if (parent != NULL && parent->node != node)
			node->parents = lappend(node->parents, parent->node);
	}
}

List *
graph_order(const List *models)
{
	HASHCTL control = {
		.keysize = sizeof(Oid), .entrysize = sizeof(NodeEntry), .hcxt = CurrentMemoryContext};
	HTAB *by_relation =
		hash_create("incrmodel graph", 64, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	List *nodes = NIL;
	List *order = NIL;
	List *path = NIL;
	const ListCell *cell;

	foreach (cell, models)
	{
		GraphNode *node = palloc0(sizeof(GraphNode));

		node->model = lfirst(cell);
		((NodeEntry *) hash_search(by_relation, &node->model->relid, HASH_ENTER, NULL))->node =
			node;
		nodes = lappend(nodes, node);
	}
	if (list_length(nodes) == 1)
		return nodes;
	foreach (cell, nodes)
		link_parents(lfirst(cell), by_relation);
	foreach (cell, nodes)
		place(lfirst(cell), &path, &order);
	return order;
}
