/*
 * monitor.c
 *	  incr.timeline, and the functions beneath incr.status.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/array.h"

#include "api/arguments.h"
#include "api/results.h"
#include "catalog/run_log.h"
#include "monitor/timeline.h"
#include "plan/stale.h"
#include "project/graph.h"
#include "project/selector.h"

PG_FUNCTION_INFO_V1(incr_timeline);
PG_FUNCTION_INFO_V1(incr_was_interrupted);
PG_FUNCTION_INFO_V1(incr_why_stale);
PG_FUNCTION_INFO_V1(incr_models_below);

/* A search for the models that read, at any depth, one that is stale. */
typedef struct AncestorSearchState
{
	const int32 *behind; /* model_ids, in order */
	size_t behind_count;
	bool *visited; /* these two by the index of a node */
	int32 *above;  /* the model_id of a model above it that is behind; or 0 */
} AncestorSearchState;

static ZonedTime
argument_bound(FunctionCallInfo fcinfo, int n, const Model *model, const char *what,
			   TimestampTz open)
{
	const char *text = argument_text(fcinfo, n);

	return text != NULL ? zoned_time_parse(text, model->options.timezone, what)
						: (ZonedTime){open, open};
}

Datum
incr_timeline(PG_FUNCTION_ARGS)
{
	const Model *model = argument_model(fcinfo, 0);
	ZonedTime start = argument_bound(fcinfo, 1, model, "event_time_start", DT_NOBEGIN);
	ZonedTime end = argument_bound(fcinfo, 2, model, "event_time_end", DT_NOEND);
	ListCell *cell;

	if (!selector_may_see(model, GetUserId()))
		ereport(ERROR, (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
						errmsg("permission denied for model \"%s\"", model->name),
						errhint("Its timeline is shown to those who may read or run it.")));
	if (start.instant >= end.instant)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("the range for model \"%s\" is empty", model->name),
						errdetail("The range includes its start and excludes its end.")));
	results_begin(fcinfo);
	foreach (cell, timeline_make(model, start, end))
	{
		const TimelineRow *row = lfirst(cell);

		results_add(fcinfo, SQL_ARGS(ARG_TEXT(row->period), ARG_TEXT(row->batches),
									 row->period != NULL ? ARG_BIGINT(row->row_count) : ARG_NULL));
	}
	return (Datum) 0;
}

Datum
incr_was_interrupted(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(run_log_was_interrupted(PG_GETARG_INT64(0)));
}

/* Why a model is stale: NULL if it is not, and empty if the caller may not see the reason. */
Datum
incr_why_stale(PG_FUNCTION_ARGS)
{
	const Model *model = model_by_version(PG_GETARG_INT32(0));
	Staleness staleness;
	bool is_shown;

	if (model == NULL || model->version_state != VERSION_LIVE || !model_is_stale(model, &staleness))
		PG_RETURN_NULL();
	is_shown = staleness.names_sources ? model_may_read(model, GetUserId())
									   : selector_may_see(model, GetUserId());
	return CStringGetTextDatum(is_shown ? staleness.reason : "");
}

static int
compare_model_ids(const void *a, const void *b)
{
	return (*(const int32 *) a > *(const int32 *) b) - (*(const int32 *) a < *(const int32 *) b);
}

/* Of the stale ancestors of a node, find the topmost, which is the one to run first. */
static int32
find_above(AncestorSearchState *search, const GraphNode *node)
{
	int32 *above = &search->above[node->index];
	ListCell *cell;

	check_stack_depth();
	if (search->visited[node->index])
		return *above;
	search->visited[node->index] = true;
	foreach (cell, list_concat_copy(node->parents, node->suppliers))
	{
		const GraphNode *parent = lfirst(cell);

		if (*above == 0)
			*above = find_above(search, parent);
		if (*above == 0 && bsearch(&parent->model->model_id, search->behind, search->behind_count,
								   sizeof(int32), compare_model_ids) != NULL)
			*above = parent->model->model_id;
	}
	return *above;
}

Datum
incr_models_below(PG_FUNCTION_ARGS)
{
	Graph *graph = graph_create();
	ArrayType *behind = PG_GETARG_ARRAYTYPE_P_COPY(0);
	AncestorSearchState search = {(int32 *) ARR_DATA_PTR(behind),
								  ArrayGetNItems(ARR_NDIM(behind), ARR_DIMS(behind))};
	ListCell *cell;

	if (array_contains_nulls(behind))
		ereport(ERROR,
				(errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("array must not contain nulls")));
	qsort(ARR_DATA_PTR(behind), search.behind_count, sizeof(int32), compare_model_ids);
	graph_link_all(graph);
	search.visited = palloc0(list_length(graph->nodes) * sizeof(bool));
	search.above = palloc0(list_length(graph->nodes) * sizeof(int32));
	results_begin(fcinfo);
	foreach (cell, graph->nodes)
	{
		const GraphNode *node = lfirst(cell);
		int32 above = model_may_read(node->model, GetUserId()) ? find_above(&search, node) : 0;

		if (above != 0)
			results_add(fcinfo, SQL_ARGS(ARG_INT(node->model->model_id), ARG_INT(above)));
	}
	return (Datum) 0;
}
