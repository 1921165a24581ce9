/*
 * references.c
 *	  The other models that a model's data tests read.
 *
 * They order a run, as another owner's models do, but they are no parents: selectors do not follow
 * them, and their failure skips nothing.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "utils/lsyscache.h"

#include "catalog/options/options.h"
#include "project/references.h"
#include "project/refs.h"
#include "project/sandbox.h"

typedef struct ModelLookup
{
	const Model *model;
	List *models;
} ModelLookup;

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
references_models(const Model *model, const DataTest *test)
{
	List *models = models_read(test);
	ListCell *cell;

	foreach (cell, models)
	{
		if (((Model *) lfirst(cell))->identity == model->identity)
			models = foreach_delete_current(models, cell);
	}
	return models;
}

bool
references_own_model(const Model *model, const DataTest *test)
{
	ListCell *cell;

	foreach (cell, models_read(test))
	{
		if (((Model *) lfirst(cell))->identity == model->identity)
			return true;
	}
	return false;
}

static bool
descends_from(Graph *graph, const GraphNode *node, int32 identity)
{
	Bitmapset *above =
		graph_with_ancestors(graph, bms_make_singleton(node->index), GRAPH_ANY_DEPTH);

	for (int i = -1; (i = bms_next_member(above, i)) >= 0;)
	{
		if (((GraphNode *) list_nth(graph->nodes, i))->model->identity == identity)
			return true;
	}
	return false;
}

bool
references_look_downstream(const Model *model, const DataTest *test)
{
	List *models = references_models(model, test);
	Graph *graph = models != NIL ? graph_create() : NULL;
	ListCell *cell;

	foreach (cell, models)
	{
		if (descends_from(graph, graph_add(graph, lfirst(cell)), model->identity))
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
	return references_models(model, &(DataTest){.sql = psprintf("SELECT WHERE %s", test->where)});
}

static void
look_up_models(void *arg)
{
	ModelLookup *lookup = arg;
	SavedContext scope = model_enter(lookup->model);
	ListCell *cell;

	foreach (cell, sandbox_tests(lookup->model, PREFER_DEFINED))
	{
		lookup->models =
			list_concat(lookup->models, references_models(lookup->model, lfirst(cell)));
		lookup->models =
			list_concat(lookup->models, models_in_condition(lookup->model, lfirst(cell)));
	}
	scope_leave(scope);
}

void
references_link(Graph *graph, GraphNode *node)
{
	ModelLookup lookup = {node->model, NIL};
	ListCell *cell;

	/* If the names cannot be looked up, the model's run fails, and says why. */
	if (option_value(node->model, "tests") == NULL ||
		try_in_subxact(look_up_models, &lookup) != NULL)
		return;
	foreach (cell, lookup.models)
	{
		GraphNode *read = graph_add(graph, lfirst(cell));

		if (!descends_from(graph, read, node->model->identity))
			node->suppliers = list_append_unique_ptr(node->suppliers, read);
	}
}
