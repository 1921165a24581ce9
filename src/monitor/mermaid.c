/*
 * mermaid.c
 *	  The graph as a Mermaid flowchart.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "catalog/project.h"
#include "monitor/mermaid.h"
#include "project/graph.h"

static const char *const colours[][2] = {
	{"ok", "#c8e6c9"},	{"stale", "#fff3b0"},	{"failed", "#ffb3b3"},
	{"new", "#e0e0e0"}, {"running", "#bbdefb"},
};

/* Whatever Mermaid or HTML could take for markup is written as a code. */
static char *
label_of(Oid relid)
{
	const char *name = DatumGetCString(DirectFunctionCall1(regclassout, ObjectIdGetDatum(relid)));
	StringInfo label = makeStringInfo();

	for (const char *c = name; *c != '\0'; c++)
	{
		if (IS_HIGHBIT_SET(*c) || isalnum((unsigned char) *c) || strchr("_. -", *c) != NULL)
			appendStringInfoChar(label, *c);
		else
			appendStringInfo(label, "#%d;", *c);
	}
	return label->data;
}

static const char *
state_of(const Model *model, const List *states)
{
	const ListCell *cell;

	foreach (cell, states)
	{
		if (((Remark *) lfirst(cell))->model_id == model->model_id)
			return ((Remark *) lfirst(cell))->text;
	}
	return "new";
}

/* A box is numbered by its place among the relations drawn.  0 if it is not one of them. */
static int
box_number(const List *drawn, Oid relid)
{
	const ListCell *cell;

	foreach (cell, drawn)
	{
		if (lfirst_oid(cell) == relid)
			return foreach_current_index(cell) + 1;
	}
	return 0;
}

static void
draw_arrows(StringInfo text, const GraphNode *node, List **drawn)
{
	int to = box_number(*drawn, node->model->relid);
	const ListCell *cell;

	foreach (cell, node->sources)
	{
		if (box_number(*drawn, lfirst_oid(cell)) == 0)
		{
			*drawn = lappend_oid(*drawn, lfirst_oid(cell));
			appendStringInfo(text, "\n  n%d[(\"%s\")]", list_length(*drawn),
							 label_of(lfirst_oid(cell)));
		}
		appendStringInfo(text, "\n  n%d --> n%d", box_number(*drawn, lfirst_oid(cell)), to);
	}
	foreach (cell, node->parents)
	{
		int from = box_number(*drawn, ((GraphNode *) lfirst(cell))->model->relid);

		if (from != 0)
			appendStringInfo(text, "\n  n%d --> n%d", from, to);
	}
}

char *
mermaid_make(const List *models)
{
	StringInfo text = makeStringInfo();
	Graph *graph = graph_create();
	List *states = project_states();
	List *drawn = NIL;
	const ListCell *cell;

	appendStringInfoString(text, "flowchart LR");
	foreach (cell, models)
	{
		const Model *model = graph_add(graph, lfirst(cell))->model;

		drawn = lappend_oid(drawn, model->relid);
		appendStringInfo(text, "\n  n%d[\"%s\"]:::%s", list_length(drawn), label_of(model->relid),
						 state_of(model, states));
	}
	foreach (cell, models)
	{
		GraphNode *node = graph_add(graph, lfirst(cell));

		graph_link(graph, node);
		draw_arrows(text, node, &drawn);
	}
	for (size_t i = 0; i < lengthof(colours); i++)
		appendStringInfo(text, "\n  classDef %s fill:%s,color:#000", colours[i][0], colours[i][1]);
	return text->data;
}
