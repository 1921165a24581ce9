/*
 * evaluate.c
 *	  Running one data test's query on some rows, and counting and sampling those that fail.
 */
#include "postgres.h"

#include "common/jsonapi.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "run/datatest/failing_rows.h"
#include "slice/timestamp.h"
#include "util/json.h"
#include "util/strings.h"

#define SAMPLE_ROWS 5
#define SAMPLE_VALUE_SIZE 200

typedef struct SampleContext
{
	TestOutcome *outcome;
	MemoryContext context;
} SampleContext;

/* The rows of each batch, as they come in the order of time. */
typedef struct BatchCountState
{
	const CompiledModel *compiled;
	SampleContext sampling;
	TimeRange batch;
	int64 rows;
} BatchCountState;

/*
 * Name the test in the message, since a run's result keeps no context.  The SQL is generated, so
 * a position in it would not help.
 */
static void __attribute__((noreturn)) rethrow_for(const DataTest *test, MemoryContext context)
{
	ErrorData *error;

	MemoryContextSwitchTo(context);
	error = CopyErrorData();
	FlushErrorState();
	error->message = psprintf("data test \"%s\": %s", test->name, error->message);
	error->cursorpos = 0;
	ReThrowError(error);
}

/* If select is NULL, the query finds the failing rows. */
static int64
run_test_query(const TestInput *input, const DataTest *test, const char *select,
			   RowCallback callback, void *arg)
{
	MemoryContext context = CurrentMemoryContext;
	const NamedRows *tables = SQL_TABLES({"incr_rows", input->rows});
	volatile uint64 count = 0;

	PG_TRY();
	{
		count = sql_scan_tree(
			failing_rows_analyze(input, test,
								 select != NULL ? select : failing_rows_select(input, test)),
			input->rows != NULL ? tables : NULL, callback, arg);
	}
	PG_CATCH();
	{
		rethrow_for(test, context);
	}
	PG_END_TRY();
	return (int64) count;
}

static char *
value_text(Oid type, Datum value)
{
	Oid output;
	bool is_varlena;

	getTypeOutputInfo(type, &output, &is_varlena);
	return OidOutputFunctionCall(output, value);
}

char *
evaluate_literal(Oid type, Datum value)
{
	return psprintf(
		"%s::%s", quote_literal_cstr(value_text(type, value)),
		format_type_extended(type, -1, FORMAT_TYPE_FORCE_QUALIFY | FORMAT_TYPE_TYPEMOD_GIVEN));
}

static JsonbValue *
value_json(Oid type, Datum value)
{
	char *text = value_text(type, value);

	if (type == BOOLOID)
		return json_bool(DatumGetBool(value));
	if (strlen(text) > SAMPLE_VALUE_SIZE)
		return json_string(psprintf("%s...", text_clip(text, SAMPLE_VALUE_SIZE)));
	if ((type == INT2OID || type == INT4OID || type == INT8OID || type == NUMERICOID ||
		 type == FLOAT4OID || type == FLOAT8OID) &&
		IsValidJsonNumber(text, (int) strlen(text)))
		return json_literal(text);
	return json_string(text);
}

static void
add_to_sample(const SampleContext *sampling, const List *pairs)
{
	MemoryContext context = MemoryContextSwitchTo(sampling->context);

	if (list_length(sampling->outcome->sample) < SAMPLE_ROWS)
		sampling->outcome->sample = lappend(sampling->outcome->sample, json_object_of(pairs));
	MemoryContextSwitchTo(context);
}

static void
sample_row(TupleTableSlot *row, void *arg)
{
	const SampleContext *sampling = arg;
	List *pairs = NIL;

	if (list_length(sampling->outcome->sample) == SAMPLE_ROWS)
		return;
	slot_getallattrs(row);
	for (int i = 0; i < row->tts_tupleDescriptor->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(row->tts_tupleDescriptor, i);

		pairs = lappend(pairs, json_pair(NameStr(column->attname),
										 row->tts_isnull[i]
											 ? json_null()
											 : value_json(column->atttypid, row->tts_values[i])));
	}
	add_to_sample(sampling, pairs);
}

void
evaluate_failing_rows(const TestInput *input, TestOutcome *outcome)
{
	outcome->failures += run_test_query(input, outcome->test, NULL, sample_row,
										&(SampleContext){outcome, CurrentMemoryContext});
}

static void
take_count(TupleTableSlot *row, void *count)
{
	bool isnull;

	*(int64 *) count = DatumGetInt64(slot_getattr(row, 1, &isnull));
}

int64
evaluate_count(const TestInput *input, const DataTest *test)
{
	int64 count = 0;

	if (input->rows != NULL && test->where == NULL)
		return rows_count(input->rows);
	(void) run_test_query(input, test, "SELECT pg_catalog.count(*) FROM slice", take_count, &count);
	return count;
}

void
evaluate_values(const TestInput *input, const DataTest *test, RowCallback callback, void *arg)
{
	(void) run_test_query(input, test, failing_rows_select_values(input->compiled, test), callback,
						  arg);
}

/* A row_count has a failure for each row too few or too many.  batch may be NULL. */
static void
check_row_count(const SampleContext *sampling, int64 rows, bool is_complete, const char *batch)
{
	TestOutcome *outcome = sampling->outcome;
	const DataTest *test = outcome->test;
	bool is_short = is_complete && rows < test->min;
	int64 bound = is_short ? test->min : test->max;
	int64 failures = is_short ? bound - rows : bound >= 0 ? Max(0, rows - bound) : 0;
	List *pairs = list_make1(json_pair("rows", json_integer(rows)));

	outcome->rows += rows;
	outcome->failures += failures;
	if (data_test_tolerates(test, failures, bound))
		return;
	outcome->exceeded = true;
	outcome->remark = MemoryContextStrdup(
		sampling->context, psprintf("counts " INT64_FORMAT " where its %s is " INT64_FORMAT, rows,
									is_short ? "min" : "max", bound));
	add_to_sample(sampling,
				  batch != NULL ? lappend(pairs, json_pair("batch", json_string(batch))) : pairs);
}

/* A batch that has not ended may yet get its rows. */
static void
check_batch_count(const BatchCountState *state)
{
	const CompiledModel *compiled = state->compiled;
	ZonedTime now = zoned_time_of_instant(compiled->macro_values->run_started_at,
										  compiled->model->options.timezone);

	if (state->batch.start < AXIS_END)
		check_row_count(&state->sampling, state->rows,
						state->batch.end <= zoned_time_to_point(now, compiled->calendar),
						point_to_text(state->batch.start, compiled->calendar));
}

static void
count_time(TupleTableSlot *row, void *arg)
{
	BatchCountState *state = arg;
	bool isnull;
	Datum value = slot_getattr(row, 1, &isnull);
	TimePoint time = axis_from_datum(value, isnull, state->compiled->time_type);
	int64 rows = DatumGetInt64(slot_getattr(row, 2, &isnull));

	if (time < state->batch.start || time >= state->batch.end)
	{
		check_batch_count(state);
		state->batch = calendar_batch(state->compiled->calendar, time);
		state->rows = 0;
	}
	state->rows += rows;
}

static void
count_batches(const TestInput *input, TestOutcome *outcome)
{
	const CompiledModel *compiled = input->compiled;
	BatchCountState state = {compiled, {outcome, CurrentMemoryContext}, RANGE_UNDATED};

	if (input->rows != NULL)
	{
		state.batch = input->slice.ranges->ranges[0];
		state.rows = evaluate_count(input, outcome->test);
	}
	else
		(void) run_test_query(
			input, outcome->test,
			psprintf(
				"SELECT %s, pg_catalog.count(*) FROM slice GROUP BY 1 ORDER BY 1",
				sql_column_names(compiled->query->columns, list_make1_int(compiled->time.column))),
			count_time, &state);
	check_batch_count(&state);
}

/* With only a min, the count stops there. */
static void
count_table(const TestInput *input, TestOutcome *outcome)
{
	const DataTest *test = outcome->test;
	int64 rows = test->max >= 0
					 ? evaluate_count(input, test)
					 : run_test_query(input, test,
									  psprintf("SELECT FROM slice LIMIT " INT64_FORMAT, test->min),
									  NULL, NULL);

	check_row_count(&(SampleContext){outcome, CurrentMemoryContext}, rows, true, NULL);
	if (test->max < 0 && rows == test->min)
		outcome->rows = ROWS_UNCOUNTED;
}

void
evaluate_run(const TestInput *input, TestOutcome *outcome)
{
	const DataTest *test = outcome->test;

	if (test->kind == TEST_ROW_COUNT && input->compiled->calendar != NULL)
		count_batches(input, outcome);
	else if (test->kind == TEST_ROW_COUNT)
		count_table(input, outcome);
	else if (test->kind == TEST_FRESHNESS)
	{
		outcome->rows = ROWS_UNCOUNTED;
		outcome->remark = psprintf("finds no row of the last %s", test->age);
		evaluate_failing_rows(input, outcome);
	}
	else
	{
		outcome->rows += evaluate_count(input, test);
		evaluate_failing_rows(input, outcome);
	}
}

static void
check_comparable(const CompiledModel *compiled, const DataTest *test)
{
	ListCell *cell;

	if (list_length(test->columns) > INDEX_MAX_KEYS)
		ereport(ERROR, (errcode(ERRCODE_TOO_MANY_COLUMNS),
						errmsg("a unique test cannot have more than %d columns", INDEX_MAX_KEYS)));
	foreach (cell, test_before_write_columns(compiled, test))
	{
		Form_pg_attribute column = TupleDescAttr(compiled->query->columns, lfirst_int(cell) - 1);

		if (!OidIsValid(lookup_type_cache(column->atttypid, TYPECACHE_LT_OPR)->lt_opr))
			ereport(ERROR, (errcode(ERRCODE_DATATYPE_MISMATCH),
							errmsg("a unique test cannot take column \"%s\", of type %s",
								   NameStr(column->attname), format_type_be(column->atttypid)),
							errdetail("The type has no B-tree ordering."),
							errhint("Cast the column in the query, to text or jsonb, say.")));
	}
}

void
evaluate_check(const CompiledModel *compiled, const DataTest *test)
{
	MemoryContext context = CurrentMemoryContext;
	Rows *rows = rows_create(compiled->query->columns);
	TestInput input = {compiled, rows, .are_all = true};

	if (test->kind == TEST_UNIQUE)
		check_comparable(compiled, test);
	PG_TRY();
	{
		query_check_privileges(&(ModelQuery){
			.tree = failing_rows_analyze(&input, test, failing_rows_select(&input, test))});
	}
	PG_CATCH();
	{
		rethrow_for(test, context);
	}
	PG_END_TRY();
	rows_free(rows);
}

TestResult
evaluate_result(const TestOutcome *outcome, const char *slice)
{
	const DataTest *test = outcome->test;
	bool passes =
		!outcome->exceeded && (test->kind == TEST_ROW_COUNT ||
							   data_test_tolerates(test, outcome->failures, Max(outcome->rows, 0)));

	return (TestResult){
		.test = test->name,
		.severity = data_test_severity(test),
		.slice = slice,
		.status = passes		? TEST_PASSED
				  : test->warns ? TEST_WARNED
								: TEST_FAILED,
		.rows = outcome->rows,
		.failures = outcome->failures,
		.sample = outcome->sample != NIL ? json_source(json_array_of(outcome->sample)) : NULL,
	};
}

char *
evaluate_explain(const TestOutcome *outcome)
{
	if (outcome->remark != NULL)
		return psprintf("Test \"%s\" %s.", outcome->test->name, outcome->remark);
	return psprintf("Test \"%s\" finds " INT64_FORMAT " bad %s in " INT64_FORMAT " tested.",
					outcome->test->name, outcome->failures, outcome->failures == 1 ? "row" : "rows",
					outcome->rows);
}
