/*
 * stored_rows.c
 *	  Testing the rows that a model has already: on demand, when a test is new, and for freshness.
 */
#include "postgres.h"

#include "access/xact.h"
#include "nodes/value.h"

#include "catalog/options/options.h"
#include "plan/history/watermark.h"
#include "project/references.h"
#include "project/sandbox.h"
#include "relation/relation.h"
#include "run/datatest/new_rows.h"
#include "run/datatest/unique.h"
#include "slice/keys.h"
#include "util/strings.h"

#define STORED "stored rows"

static List *
marks_of(const Model *definition)
{
	List *marks = NIL;
	ListCell *cell;

	foreach (cell, data_tests_of(definition))
		marks = lappend(marks, makeString(((DataTest *) lfirst(cell))->source));
	return marks;
}

bool
audit_is_established(const Recipe *recipe, const DataTest *test)
{
	return list_member(test_log_tested(recipe->model), makeString(test->source));
}

/* A new version starts with the cold rows of the old one. */
static bool
has_no_warm_rows(const Recipe *recipe, const RunPlan *plan)
{
	return recipe->cold->count > 0 ? plan->table_rows == 0 : shape_is_blank(recipe->model);
}

/* A test that the last run did not have has missed that run's rows, whatever it saw before. */
void
audit_note_plan(const Recipe *recipe, const Build *last, const RunPlan *plan)
{
	const Model *model = recipe->model;
	List *wanted = marks_of(model);
	List *tested;

	if (wanted == NIL)
		return;
	tested = list_intersection(wanted, test_log_tested(model));
	tested = last != NULL ? list_intersection(tested, marks_of(&last->model)) : NIL;
	if (list_length(tested) < list_length(wanted) && plan->count > 0 &&
		strategy_in(model->strategy, FOR_STORED) && has_no_warm_rows(recipe, plan))
		tested = wanted;

	/* A view has work when its query or its sources have changed, and with them its rows. */
	if (plan->count > 0 && !strategy_in(model->strategy, FOR_STORED))
		tested = NIL;
	test_log_set_tested(model, tested);
}

static Finding *
examine(const Subject *subject, const DataTest *test)
{
	const Recipe *recipe = subject->recipe;
	Finding *finding = palloc0(sizeof(Finding));

	finding->test = test;
	if (test->kind == TEST_FRESHNESS || (test->kind == TEST_ROW_COUNT && recipe->calendar == NULL))
		probe_run(&(Subject){recipe}, finding);
	else if (test->kind == TEST_UNIQUE && subject->condition != NULL &&
			 rivals_possible(recipe, subject->slice, test))
	{
		Sorter *pile = rivals_create_pile(recipe, test);

		finding->rows = probe_count(subject, test);
		probe_values(subject, test, keys_add, pile);
		rivals_test_stored(recipe, pile, finding);
	}
	else
		probe_run(subject, finding);
	return finding;
}

static bool
can_be_tested(const Recipe *recipe)
{
	const Model *model = recipe->model;

	if (!strategy_in(model->strategy, FOR_STORED))
		return true;
	return shape_fits(recipe) &&
		   (model->strategy != STRATEGY_MATERIALIZED_VIEW || !shape_is_blank(model));
}

/* Either bound may be NULL. */
static char *
is_between(const Recipe *recipe, AttrNumber column, const char *start, const char *end)
{
	const char *name = sql_column_names(recipe->query->columns, list_make1_int(column));

	return psprintf("%s AND %s",
					start != NULL ? psprintf("%s OPERATOR(pg_catalog.>=) %s", name, start) : "true",
					end != NULL ? psprintf("%s OPERATOR(pg_catalog.<) %s", name, end) : "true");
}

static char *
point_literal(const Recipe *recipe, TimePoint point)
{
	return probe_literal(recipe->time_type, axis_to_datum(point, recipe->time_type));
}

static char *
is_within(const Recipe *recipe, TimeRange range)
{
	return is_between(recipe, recipe->time.column, point_literal(recipe, range.start),
					  point_literal(recipe, Min(range.end, AXIS_END)));
}

/* No run could mend a cold row that failed, as in a column that was added since. */
static Subject
warm_rows(const Recipe *recipe)
{
	Subject subject = {recipe, .slice = recipe_warm_part(recipe, (Slice){0})};
	List *ranges = NIL;

	for (int i = 0; i < recipe->cold->count; i++)
		ranges = lappend(ranges, is_within(recipe, recipe->cold->ranges[i]));
	if (ranges != NIL)
		subject.condition = psprintf("(%s) IS NOT TRUE", text_join(ranges, " OR "));
	return subject;
}

/* Failures are logged with this step, and reported after it. */
static void
test_what_is_due(Run *run, void *causes)
{
	const Model *model = run->model;
	const Recipe *recipe = recipe_make(model, &run->bindings);
	Subject subject = warm_rows(recipe);
	List *tested = test_log_tested(model);
	List *failures = NIL;
	ListCell *cell;

	foreach (cell, can_be_tested(recipe) ? sandbox_tests(model, PREFER_BUILT) : NIL)
	{
		const DataTest *test = lfirst(cell);
		Finding *finding;
		TestResult result;

		if (test->kind != TEST_FRESHNESS && (list_member(tested, makeString(test->source)) ||
											 references_look_downstream(model, test)))
			continue;
		finding = examine(&subject, test);
		result = probe_result(finding, STORED);
		if (result.status == TEST_FAILED)
		{
			test_log_add(model->identity, run->tally->result.run_id, &result);
			failures = lappend(failures, probe_explain(finding));
			continue;
		}
		verdict_pass(run, list_make1(finding), STORED, false);
		tested = list_append_unique(tested, makeString(test->source));
	}
	test_log_set_tested(model, tested);
	if (failures != NIL)
		*(char **) causes = MemoryContextStrdup(run->context, text_join(failures, " "));
}

static bool
has_work(const Run *run)
{
	return option_value(run->model, "tests") != NULL && run->goal.command != COMMAND_BACKFILL &&
		   tally_read(run->tally).sqlerrcode == 0 && run->deferred == 0;
}

void
audit_finish_run(Run *run)
{
	char *causes = NULL;
	ErrorData *error;

	if (!has_work(run))
		return;
	verdict_forget(run);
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
		error->hint = "They stay, and each run fails until they or the test are mended. The view "
					  "incr.test_results has a sample.";
	}
	tally_stop(run, error);

	/* A view cannot hold bad rows back, so its children must not run. */
	if (!strategy_in(run->model->strategy, FOR_STORED))
		run->tally->result.batches = 0;
}

static char *
constant_literal(const Const *value)
{
	return value != NULL ? probe_literal(value->consttype, value->constvalue) : NULL;
}

static bool
is_time_and_no_number(const char *text)
{
	Datum value;

	return !sql_try_input(NUMERICOID, text, &value) && sql_try_input(TIMESTAMPTZOID, text, &value);
}

/* One range serves a whole selection, and one of times says nothing of a numeric watermark. */
static bool
is_range_of_watermark(const Recipe *recipe, const Goal *goal)
{
	const Watermark *watermark = recipe->history != NULL ? recipe->history->watermark : NULL;

	return goal_has_range(goal) && watermark != NULL &&
		   (watermark->is_time ||
			!(is_time_and_no_number(goal->typed_start) || is_time_and_no_number(goal->typed_end)));
}

/* A model that has no such ranges is tested whole. */
static Subject
subject_of(const Recipe *recipe, const Goal *goal)
{
	Subject subject = {recipe};

	if (goal_has_range(goal) && recipe->calendar != NULL)
	{
		TimeRange range = calendar_widen(recipe->calendar, goal_range(goal, recipe->calendar));

		subject.slice.ranges = rangeset_of(range);
		subject.condition = is_within(recipe, range);
	}
	else if (is_range_of_watermark(recipe, goal))
	{
		ReadWindow window = increment_window(recipe, goal);

		subject.condition =
			is_between(recipe, recipe->history->watermark->column, constant_literal(window.start),
					   constant_literal(window.end));
	}
	return subject;
}

List *
audit_stored(const Recipe *recipe, const Goal *goal)
{
	const Model *model = recipe->model;
	Subject subject = subject_of(recipe, goal);
	const char *label = subject.condition == NULL
							? STORED
							: psprintf(STORED " in [%s, %s)", goal->typed_start, goal->typed_end);
	List *results = NIL;
	ListCell *cell;

	if (!can_be_tested(recipe))
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("cannot test model \"%s\" before it is built as it is defined",
							   model->name),
						errhint("Run the model.")));
	foreach (cell, sandbox_tests(model, PREFER_BUILT))
	{
		TestResult *result = palloc(sizeof(TestResult));

		*result = probe_result(examine(&subject, lfirst(cell)), label);
		if (!XactReadOnly)
			test_log_add(model->identity, 0, result);
		results = lappend(results, result);
	}
	return results;
}
