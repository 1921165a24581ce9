/*
 * readiness.c
 *	  Whether a model can be computed yet: its option ready_when, and its inputs.
 */
#include "postgres.h"

#include "analyze/caller.h"
#include "catalog/state/batch_state.h"
#include "catalog/state/freshness.h"
#include "relation/relation.h"
#include "run/readiness.h"
#include "util/sql.h"

static void
name_option(void *arg)
{
	errcontext("option ready_when of model \"%s\"", ((const Model *) arg)->name);
}

/* NULL if the model has none. */
static Query *
analyze_condition(const Model *model, const MacroValues *macro_values)
{
	const char *text = model->options.ready_when;
	ErrorContextCallback context = {error_context_stack, name_option, unconstify(Model *, model)};
	ModelQuery *query;

	if (text == NULL)
		return NULL;
	if (text[0] == '\0')
		ereport(ERROR, (errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
						errmsg("ready_when of model \"%s\" is empty", model->name),
						errhint("Give it a SELECT, or a JSON null to remove it.")));
	error_context_stack = &context;
	query = query_analyze(text, macro_values);
	error_context_stack = context.previous;

	if (query->columns->natts != 1 || TupleDescAttr(query->columns, 0)->atttypid != BOOLOID)
		ereport(ERROR,
				(errcode(ERRCODE_DATATYPE_MISMATCH),
				 errmsg("ready_when of model \"%s\" must return one boolean column", model->name),
				 errhint("Write it as SELECT EXISTS (...), or select a comparison.")));
	return query->uses_window ? query_bind_window(query->tree, DT_NOBEGIN, DT_NOEND) : query->tree;
}

void
readiness_check(const Model *model, const MacroValues *macro_values)
{
	(void) analyze_condition(model, macro_values);
}

static void
check_row(TupleTableSlot *row, void *all_true)
{
	bool isnull;
	Datum value = slot_getattr(row, 1, &isnull);

	if (isnull || !DatumGetBool(value))
		*(bool *) all_true = false;
}

bool
readiness_test(const Model *model, const MacroValues *macro_values)
{
	const Query *condition = analyze_condition(model, macro_values);
	bool all_true = true;

	return condition == NULL ||
		   (sql_scan_tree(condition, NULL, check_row, &all_true) > 0 && all_true);
}

/* An adopted history has rows before its first run, and a backfill may have found none. */
static bool
was_never_built(const Model *model)
{
	const BatchSummary *batch_state;

	if (!model->strategy->stored || freshness_read(model).refreshed_at != DT_NOBEGIN ||
		!model_relation_is_blank(model))
		return false;
	batch_state = batch_state_summarize(model->version_id);
	return batch_state->ranges[BATCH_BUILT]->count == 0 ||
		   batch_state->ranges[BATCH_FAILED]->count > 0;
}

void
readiness_check_inputs(const CompiledModel *compiled)
{
	const Model *model = compiled->model;
	ListCell *cell;

	if (!model->strategy->stored)
		return;
	caller_check(model, compiled->query);
	foreach (cell, compiled->query->relations)
	{
		const Model *parent = model_by_relation(lfirst_oid(cell));

		if (parent != NULL && parent->model_id != model->model_id && was_never_built(parent))
			ereport(ERROR,
					(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					 errmsg("model \"%s\" reads model \"%s\", which has never been built",
							model->name, parent->name),
					 errhint("Run \"%s\" first. The selector +%s takes a model with all above it.",
							 parent->name, quote_identifier(model->name))));
	}
}
