/*
 * evaluate.c
 *	  Putting one data test to some rows.
 *
 * It runs the test's query, counts what that finds, and keeps a sample.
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

typedef struct Sampling
{
	TestOutcome *finding;
	MemoryContext context;
} Sampling;

/* The rows of each batch, as they come in the order of time. */
typedef struct Census
{
	const CompiledModel *compiled;
	Sampling sampling;
	TimeRange batch;
	int64 rows;
} Census;

/* A run's result keeps no context, and a position would point into text that nobody wrote. */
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

/* With no select, it finds the offenders. */
static int64
scan(const TestInput *subject, const DataTest *test, const char *select, RowCallback callback,
	 void *arg)
{
	MemoryContext context = CurrentMemoryContext;
	const NamedRows *tables = SQL_TABLES({"incr_rows", subject->rows});
	volatile uint64 count = 0;

	PG_TRY();
	{
		count = sql_scan_tree(
			failing_rows_analyze(subject, test,
								 select != NULL ? select : failing_rows_select(subject, test)),
			subject->rows != NULL ? tables : NULL, callback, arg);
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
add_to_sample(const Sampling *sampling, const List *pairs)
{
	MemoryContext context = MemoryContextSwitchTo(sampling->context);

	if (list_length(sampling->finding->sample) < SAMPLE_ROWS)
		sampling->finding->sample = lappend(sampling->finding->sample, json_object_of(pairs));
	MemoryContextSwitchTo(context);
}

static void
sample_row(TupleTableSlot *row, void *arg)
{
	const Sampling *sampling = arg;
	List *pairs = NIL;

	if (list_length(sampling->finding->sample) == SAMPLE_ROWS)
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
evaluate_failing_rows(const TestInput *subject, TestOutcome *finding)
{
	finding->failures +=
		scan(subject, finding->test, NULL, sample_row, &(Sampling){finding, CurrentMemoryContext});
}

static void
take_count(TupleTableSlot *row, void *count)
{
	bool isnull;

	*(int64 *) count = DatumGetInt64(slot_getattr(row, 1, &isnull));
}

int64
evaluate_count(const TestInput *subject, const DataTest *test)
{
	int64 count = 0;

	if (subject->rows != NULL && test->where == NULL)
		return rows_count(subject->rows);
	(void) scan(subject, test, "SELECT pg_catalog.count(*) FROM slice", take_count, &count);
	return count;
}

void
evaluate_values(const TestInput *subject, const DataTest *test, RowCallback callback, void *arg)
{
	(void) scan(subject, test, failing_rows_select_values(subject->compiled, test), callback, arg);
}

/* The failures of a row_count are the rows that it is short, or over.  batch may be NULL. */
static void
judge_count(const Sampling *sampling, int64 rows, bool is_complete, const char *batch)
{
	TestOutcome *finding = sampling->finding;
	const DataTest *test = finding->test;
	bool is_short = is_complete && rows < test->min;
	int64 bound = is_short ? test->min : test->max;
	int64 failures = is_short ? bound - rows : bound >= 0 ? Max(0, rows - bound) : 0;
	List *pairs = list_make1(json_pair("rows", json_integer(rows)));

	finding->rows += rows;
	finding->failures += failures;
	if (data_test_tolerates(test, failures, bound))
		return;
	finding->exceeded = true;
	finding->remark = MemoryContextStrdup(
		sampling->context, psprintf("counts " INT64_FORMAT " where its %s is " INT64_FORMAT, rows,
									is_short ? "min" : "max", bound));
	add_to_sample(sampling,
				  batch != NULL ? lappend(pairs, json_pair("batch", json_string(batch))) : pairs);
}

/* A batch that has not ended may yet get its rows. */
static void
judge_batch(const Census *census)
{
	const CompiledModel *compiled = census->compiled;
	ZonedTime now = zoned_time_of_instant(compiled->macro_values->run_started_at,
										  compiled->model->options.timezone);

	if (census->batch.start < AXIS_END)
		judge_count(&census->sampling, census->rows,
					census->batch.end <= zoned_time_to_point(now, compiled->calendar),
					point_to_text(census->batch.start, compiled->calendar));
}

static void
count_time(TupleTableSlot *row, void *arg)
{
	Census *census = arg;
	bool isnull;
	Datum value = slot_getattr(row, 1, &isnull);
	TimePoint time = axis_from_datum(value, isnull, census->compiled->time_type);
	int64 rows = DatumGetInt64(slot_getattr(row, 2, &isnull));

	if (time < census->batch.start || time >= census->batch.end)
	{
		judge_batch(census);
		census->batch = calendar_batch(census->compiled->calendar, time);
		census->rows = 0;
	}
	census->rows += rows;
}

static void
count_batches(const TestInput *subject, TestOutcome *finding)
{
	const CompiledModel *compiled = subject->compiled;
	Census census = {compiled, {finding, CurrentMemoryContext}, RANGE_UNDATED};

	if (subject->rows != NULL)
	{
		census.batch = subject->slice.ranges->ranges[0];
		census.rows = evaluate_count(subject, finding->test);
	}
	else
		(void) scan(subject, finding->test,
					psprintf("SELECT %s, pg_catalog.count(*) FROM slice GROUP BY 1 ORDER BY 1",
							 sql_column_names(compiled->query->columns,
											  list_make1_int(compiled->time.column))),
					count_time, &census);
	judge_batch(&census);
}

/* With only a min, the count stops there. */
static void
count_table(const TestInput *subject, TestOutcome *finding)
{
	const DataTest *test = finding->test;
	int64 rows = test->max >= 0 ? evaluate_count(subject, test)
								: scan(subject, test,
									   psprintf("SELECT FROM slice LIMIT " INT64_FORMAT, test->min),
									   NULL, NULL);

	judge_count(&(Sampling){finding, CurrentMemoryContext}, rows, true, NULL);
	if (test->max < 0 && rows == test->min)
		finding->rows = ROWS_UNCOUNTED;
}

void
evaluate_run(const TestInput *subject, TestOutcome *finding)
{
	const DataTest *test = finding->test;

	if (test->kind == TEST_ROW_COUNT && subject->compiled->calendar != NULL)
		count_batches(subject, finding);
	else if (test->kind == TEST_ROW_COUNT)
		count_table(subject, finding);
	else if (test->kind == TEST_FRESHNESS)
	{
		finding->rows = ROWS_UNCOUNTED;
		finding->remark = psprintf("finds no row of the last %s", test->age);
		evaluate_failing_rows(subject, finding);
	}
	else
	{
		finding->rows += evaluate_count(subject, test);
		evaluate_failing_rows(subject, finding);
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
	TestInput subject = {compiled, rows, .are_all = true};

	if (test->kind == TEST_UNIQUE)
		check_comparable(compiled, test);
	PG_TRY();
	{
		query_check_privileges(&(ModelQuery){
			.tree = failing_rows_analyze(&subject, test, failing_rows_select(&subject, test))});
	}
	PG_CATCH();
	{
		rethrow_for(test, context);
	}
	PG_END_TRY();
	rows_free(rows);
}

TestResult
evaluate_result(const TestOutcome *finding, const char *slice)
{
	const DataTest *test = finding->test;
	bool passes =
		!finding->exceeded && (test->kind == TEST_ROW_COUNT ||
							   data_test_tolerates(test, finding->failures, Max(finding->rows, 0)));

	return (TestResult){
		.test = test->name,
		.severity = data_test_severity(test),
		.slice = slice,
		.status = passes		? TEST_PASSED
				  : test->warns ? TEST_WARNED
								: TEST_FAILED,
		.rows = finding->rows,
		.failures = finding->failures,
		.sample = finding->sample != NIL ? json_source(json_array_of(finding->sample)) : NULL,
	};
}

char *
evaluate_explain(const TestOutcome *finding)
{
	if (finding->remark != NULL)
		return psprintf("Test \"%s\" %s.", finding->test->name, finding->remark);
	return psprintf("Test \"%s\" finds " INT64_FORMAT " bad %s in " INT64_FORMAT " tested.",
					finding->test->name, finding->failures, finding->failures == 1 ? "row" : "rows",
					finding->rows);
}
