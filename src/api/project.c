/*
 * project.c
 *	  The functions that select models, and show how they depend on each other.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/acl.h"

#include "api/arguments.h"
#include "api/results.h"
#include "catalog/project.h"
#include "monitor/mermaid.h"
#include "project/graph.h"
#include "project/selector.h"

PG_FUNCTION_INFO_V1(incr_ls);
PG_FUNCTION_INFO_V1(incr_save_selector);
PG_FUNCTION_INFO_V1(incr_begin_deploy);
PG_FUNCTION_INFO_V1(incr_graph);
PG_FUNCTION_INFO_V1(incr_list_dependencies);
PG_FUNCTION_INFO_V1(incr_inherited_gaps);

static List *
argument_selection(FunctionCallInfo fcinfo, ModelFilter filter)
{
	return selector_resolve(argument_required(fcinfo, 0, "the selector"), argument_text(fcinfo, 1),
							filter);
}

Datum
incr_ls(PG_FUNCTION_ARGS)
{
	List *models = argument_selection(fcinfo, selector_may_see);
	ListCell *cell;

	results_begin(fcinfo);
	foreach (cell, models)
		results_add(fcinfo, SQL_ARGS(ARG_TEXT(results_name(((Model *) lfirst(cell))->relid))));
	return (Datum) 0;
}

Datum
incr_save_selector(PG_FUNCTION_ARGS)
{
	PreventCommandIfReadOnly("save_selector()");
	selector_save(argument_required(fcinfo, 0, "the selector's name"),
				  &(SavedSelector){argument_text(fcinfo, 1), argument_text(fcinfo, 2),
								   argument_search_path()});
	PG_RETURN_VOID();
}

Datum
incr_begin_deploy(PG_FUNCTION_ARGS)
{
	ListCell *cell;

	PreventCommandIfReadOnly("begin_deploy()");
	foreach (cell, argument_selection(fcinfo, selector_may_see))
	{
		const Model *model = lfirst(cell);

		if (has_privs_of_role(GetUserId(), model->owner))
			deploy_await(model->model_id);
	}
	PG_RETURN_VOID();
}

Datum
incr_graph(PG_FUNCTION_ARGS)
{
	return CStringGetTextDatum(mermaid_make(argument_selection(fcinfo, model_may_read)));
}

static void
add_dependency(FunctionCallInfo fcinfo, const Model *model, Oid relid, const char *kind)
{
	results_add(fcinfo, SQL_ARGS(ARG_TEXT(results_name(model->relid)),
								 ARG_TEXT(results_name(relid)), ARG_TEXT(kind)));
}

Datum
incr_list_dependencies(PG_FUNCTION_ARGS)
{
	Graph *graph = graph_create();
	ListCell *cell;

	results_begin(fcinfo);
	graph_add_all(graph);
	foreach (cell, graph->nodes)
	{
		GraphNode *node = lfirst(cell);
		ListCell *edge;

		if (!model_may_read(node->model, GetUserId()))
			continue;
		graph_link(graph, node);
		foreach (edge, node->parents)
			add_dependency(fcinfo, node->model, ((GraphNode *) lfirst(edge))->model->relid,
						   "model");
		foreach (edge, node->sources)
			add_dependency(fcinfo, node->model, lfirst_oid(edge), "source");
	}
	return (Datum) 0;
}

static void
add_inherited_gap(FunctionCallInfo fcinfo, Graph *graph, const GraphNode *node, const char *gap)
{
	Bitmapset *below =
		graph_with_descendants(graph, bms_make_singleton(node->index), GRAPH_ANY_DEPTH);
	char *text = model_may_read(node->model, GetUserId())
					 ? psprintf("%s: %s", results_name(node->model->relid), gap)
					 : "a model that you may not read";

	for (int i = -1; (i = bms_next_member(below, i)) >= 0;)
	{
		const Model *descendant = ((GraphNode *) list_nth(graph->nodes, i))->model;

		if (i != node->index && model_may_read(descendant, GetUserId()))
			results_add(fcinfo, SQL_ARGS(ARG_INT(descendant->model_id), ARG_TEXT(text)));
	}
}

Datum
incr_inherited_gaps(PG_FUNCTION_ARGS)
{
	Graph *graph = graph_create();
	ListCell *cell;

	results_begin(fcinfo);
	foreach (cell, project_gaps())
	{
		const Remark *gap = lfirst(cell);
		Model *model = model_by_id(gap->model_id, VERSION_LIVE);

		if (model != NULL)
			add_inherited_gap(fcinfo, graph, graph_add(graph, model), gap->text);
	}
	return (Datum) 0;
}
