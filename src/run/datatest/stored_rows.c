/*
 * stored_rows.c
 *	  Testing the rows that a model has already: on demand, when a test is new, and for freshness.
 */
#include "postgres.h"

#include "access/xact.h"
#include "nodes/value.h"

#include "plan/history/watermark.h"
#include "project/graph.h"
#include "project/sandbox.h"
#include "relation/relation.h"
#include "run/datatest/new_rows.h"
#include "run/datatest/unique.h"
#include "run/result.h"
#include "run/step.h"
#include "slice/keys.h"
#include "util/strings.h"

#define STORED "stored rows"

static List *
test_sources(const Model *definition)
{
	List *sources = NIL;
	ListCell *cell;

	foreach (cell, data_tests_of(definition))
		sources = lappend(sources, makeString(((DataTest *) lfirst(cell))->source));
	return sources;
}

bool
datatest_is_established(const CompiledModel *compiled, const DataTest *test)
{
	return list_member(test_log_tested(compiled->model), makeString(test->source));
}

/* A new version starts with the cold rows of the old one. */
static bool
has_no_warm_rows(const CompiledModel *compiled, const RunPlan *plan)
{
	return compiled->cold->count > 0 ? plan->table_rows == 0
									 : model_relation_is_blank(compiled->model);
}

/* A test that the last run did not have has missed that run's rows, whatever it saw before. */
void
datatest_note_plan(const CompiledModel *compiled, const BuiltDefinition *last, const RunPlan *plan)
{
	const Model *model = compiled->model;
	List *wanted = test_sources(model);
	List *tested;

	if (wanted == NIL)
		return;
	tested = list_intersection(wanted, test_log_tested(model));
	tested = last != NULL ? list_intersection(tested, test_sources(&last->model)) : NIL;
	if (list_length(tested) < list_length(wanted) && plan->count > 0 && model->strategy->stored &&
		has_no_warm_rows(compiled, plan))
		tested = wanted;

	/* A view has work when its query or its sources have changed, and with them its rows. */
	if (plan->count > 0 && !model->strategy->stored)
		tested = NIL;
	test_log_set_tested(model, tested);
}

static TestOutcome *
run_test(const TestInput *input, const DataTest *test)
{
	const CompiledModel *compiled = input->compiled;
	TestOutcome *outcome = palloc0(sizeof(TestOutcome));

	outcome->test = test;
	if (test->kind == TEST_FRESHNESS ||
		(test->kind == TEST_ROW_COUNT && compiled->calendar == NULL))
		evaluate_run(&(TestInput){compiled}, outcome);
	else if (test->kind == TEST_UNIQUE && input->condition != NULL &&
			 unique_possible(compiled, input->slice, test))
	{
		Sorter *sorter = unique_create_sorter(compiled, test);

		outcome->rows = evaluate_count(input, test);
		evaluate_values(input, test, keys_add, sorter);
		unique_test_stored(compiled, sorter, outcome);
	}
	else
		evaluate_run(input, outcome);
	return outcome;
}

static bool
can_be_tested(const CompiledModel *compiled)
{
	const Model *model = compiled->model;

	if (!model->strategy->stored)
		return true;
	return model_relation_fits(compiled) &&
		   (model->strategy->relkind != RELKIND_MATVIEW || !model_relation_is_blank(model));
}

/* Either bound may be NULL. */
static char *
is_between(const CompiledModel *compiled, AttrNumber column, const char *start, const char *end)
{
	const char *name = sql_column_names(compiled->query->columns, list_make1_int(column));

	return psprintf("%s AND %s",
					start != NULL ? psprintf("%s OPERATOR(pg_catalog.>=) %s", name, start) : "true",
					end != NULL ? psprintf("%s OPERATOR(pg_catalog.<) %s", name, end) : "true");
}

static char *
point_literal(const CompiledModel *compiled, TimePoint point)
{
	return evaluate_literal(compiled->time_type, axis_to_datum(point, compiled->time_type));
}

static char *
is_within(const CompiledModel *compiled, TimeRange range)
{
	return is_between(compiled, compiled->time.column, point_literal(compiled, range.start),
					  point_literal(compiled, Min(range.end, AXIS_END)));
}

/* Cold rows are left out: no run could fix one that fails, as in a column that was added later. */
static TestInput
warm_rows(const CompiledModel *compiled)
{
	TestInput input = {compiled, .slice = compiled_warm_part(compiled, (Slice){0})};
	List *ranges = NIL;

	for (int i = 0; i < compiled->cold->count; i++)
		ranges = lappend(ranges, is_within(compiled, compiled->cold->ranges[i]));
	if (ranges != NIL)
		input.condition = psprintf("(%s) IS NOT TRUE", text_join(ranges, " OR "));
	return input;
}

/* Failures are logged with this step, and reported after it. */
static void
test_what_is_due(RunState *run, void *causes)
{
	const Model *model = run->model;
	const CompiledModel *compiled = model_compile(model, &run->macro_values);
	TestInput input = warm_rows(compiled);
	List *tested = test_log_tested(model);
	List *failures = NIL;
	ListCell *cell;

	foreach (cell, can_be_tested(compiled) ? sandbox_tests(model, PREFER_BUILT) : NIL)
	{
		const DataTest *test = lfirst(cell);
		TestOutcome *outcome;
		TestResult result;

		if (test->kind != TEST_FRESHNESS &&
			(list_member(tested, makeString(test->source)) || test_refs_downstream(model, test)))
			continue;
		outcome = run_test(&input, test);
		result = evaluate_result(outcome, STORED);
		if (result.status == TEST_FAILED)
		{
			test_log_add(model->model_id, run->counters->result.run_id, &result);
			failures = lappend(failures, evaluate_explain(outcome));
			continue;
		}
		test_results_pass(run, list_make1(outcome), STORED, false);
		tested = list_append_unique(tested, makeString(test->source));
	}
	test_log_set_tested(model, tested);
	if (failures != NIL)
		*(char **) causes = MemoryContextStrdup(run->context, text_join(failures, " "));
}

static bool
has_work(const RunState *run)
{
	return run->model->options.tests != NULL && !run->spec->recomputes_range &&
		   result_read(run->counters).sqlerrcode == 0 && run->deferred == 0;
}

void
datatest_finish_run(RunState *run)
{
	char *causes = NULL;
	ErrorData *error;

	if (!has_work(run))
		return;
	test_results_forget(run);
	error = step_as_owner(run, test_what_is_due, &causes);
	if (error == NULL && causes == NULL)
		return;
	if (error == NULL)
	{
		error = palloc0(sizeof(ErrorData));
		error->sqlerrcode = ERRCODE_CHECK_VIOLATION;
		error->message =
			psprintf("the rows that model \"%s\" has fail a data test", run->model->name);
		error->detail = causes;
		error->hint = "They stay, and each run fails until they or the test are fixed. The view "
					  "incr.test_results has a sample.";
	}
	result_stop(run, error);

	/* A view cannot hold bad rows back, so its children must not run. */
	if (!run->model->strategy->stored)
		run->counters->result.batches = 0;
}

static char *
constant_literal(const Const *value)
{
	return value != NULL ? evaluate_literal(value->consttype, value->constvalue) : NULL;
}

static bool
is_time_and_no_number(const char *text)
{
	Datum value;

	return !sql_try_input(NUMERICOID, text, &value) && sql_try_input(TIMESTAMPTZOID, text, &value);
}

/* One range serves a whole selection, and one of times says nothing of a numeric watermark. */
static bool
is_range_of_watermark(const CompiledModel *compiled, const RunSpec *spec)
{
	const Watermark *watermark = compiled->history != NULL ? compiled->history->watermark : NULL;

	return run_spec_has_range(spec) && watermark != NULL &&
		   (watermark->is_time ||
			!(is_time_and_no_number(spec->typed_start) || is_time_and_no_number(spec->typed_end)));
}

/* A model that has no such ranges is tested whole. */
static TestInput
input_for_range(const CompiledModel *compiled, const RunSpec *spec)
{
	TestInput input = {compiled};

	if (run_spec_has_range(spec) && compiled->calendar != NULL)
	{
		TimeRange range =
			calendar_widen(compiled->calendar, run_spec_range(spec, compiled->calendar));

		input.slice.ranges = rangeset_of(range);
		input.condition = is_within(compiled, range);
	}
	else if (is_range_of_watermark(compiled, spec))
	{
		ReadWindow window = new_rows_window(compiled, spec);

		input.condition = is_between(compiled, compiled->history->watermark->column,
									 constant_literal(window.start), constant_literal(window.end));
	}
	return input;
}

List *
datatest_stored(const CompiledModel *compiled, const RunSpec *spec)
{
	const Model *model = compiled->model;
	TestInput input = input_for_range(compiled, spec);
	const char *label = input.condition == NULL
							? STORED
							: psprintf(STORED " in [%s, %s)", spec->typed_start, spec->typed_end);
	List *results = NIL;
	ListCell *cell;

	if (!can_be_tested(compiled))
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("cannot test model \"%s\" before it is built as it is defined",
							   model->name),
						errhint("Run the model.")));
	foreach (cell, sandbox_tests(model, PREFER_BUILT))
	{
		TestResult *result = palloc(sizeof(TestResult));

		*result = evaluate_result(run_test(&input, lfirst(cell)), label);
		if (!XactReadOnly)
			test_log_add(model->model_id, 0, result);
		results = lappend(results, result);
	}
	return results;
}
