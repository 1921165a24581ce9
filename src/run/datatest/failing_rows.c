/*
 * failing_rows.c
 *	  The query that finds the rows which fail a data test.
 *
 * Each test is a query on "slice", which is the rows that are about to be written or else the
 * stored ones, less those that the test's "where" leaves out.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "utils/lsyscache.h"

#include "analyze/query.h"
#include "relation/target.h"
#include "run/datatest/failing_rows.h"
#include "util/strings.h"
#include "write/method/history.h"

static char *
column_names(const CompiledModel *compiled, const DataTest *test)
{
	return sql_column_names(compiled->query->columns, test_before_write_columns(compiled, test));
}

/* An item for FROM, with the query's columns. */
static char *
stored_rows(const CompiledModel *compiled, const char *condition)
{
	const Model *model = compiled->model;

	if (!model->strategy->stored)
		return compiled_subquery(model);
	return psprintf("(SELECT %s FROM %s t WHERE %s AND %s)",
					sql_column_names(compiled->query->columns, NIL),
					sql_relation_name(model->relid),
					model->strategy->keeps_versions ? write_is_current(compiled) : "true",
					condition != NULL ? condition : "true");
}

static TimeRange
window_of(const TestInput *input)
{
	const RangeSet *set = input->slice.ranges;
	const Calendar *calendar = input->compiled->calendar;
	const char *zone = input->compiled->model->options.timezone;

	if (set == NULL || set->count == 0)
		return (TimeRange){DT_NOBEGIN, DT_NOEND};
	return (TimeRange){point_to_instant(set->ranges[0].start, calendar, zone),
					   point_to_instant(set->ranges[set->count - 1].end, calendar, zone)};
}

/*
 * SQL that parses both with and without parentheses cannot close them early.  That is checked at
 * each use, since a model may be defined before its tests can be tried.  A newline ends a comment.
 */
static const char *
tested_rows(const DataTest *test)
{
	if (test->where == NULL)
		return "true";
	(void) query_parse(psprintf("SELECT WHERE %s", test->where));
	return psprintf("(%s\n)", test->where);
}

Query *
failing_rows_analyze(const TestInput *input, const DataTest *test, const char *select)
{
	const CompiledModel *compiled = input->compiled;
	const char *names = sql_column_names(compiled->query->columns, NIL);
	const char *sql =
		psprintf("WITH slice AS NOT MATERIALIZED (SELECT %s FROM %s slice (%s) WHERE %s) %s", names,
				 input->rows != NULL ? "incr_rows" : stored_rows(compiled, input->condition), names,
				 tested_rows(test), select);

	return statement_bind(target_analyze(sql, input->rows), compiled->macro_values,
						  window_of(input));
}

static char *
has_no_null(const CompiledModel *compiled, const DataTest *test)
{
	return psprintf("pg_catalog.num_nulls(%s) OPERATOR(pg_catalog.=) 0",
					column_names(compiled, test));
}

static char *
select_duplicates(const CompiledModel *compiled, const DataTest *test)
{
	return psprintf("SELECT %s FROM (SELECT *, pg_catalog.count(*) OVER (PARTITION BY %s)"
					" AS \"incr count\" FROM slice WHERE %s) s"
					" WHERE \"incr count\" OPERATOR(pg_catalog.>) 1",
					sql_column_names(compiled->query->columns, NIL), column_names(compiled, test),
					has_no_null(compiled, test));
}

/* Here and in a relationship, equality is what the model's own query would mean by it. */
static char *
select_unaccepted(const CompiledModel *compiled, const DataTest *test)
{
	List *literals = NIL;
	ListCell *cell;

	foreach (cell, test->values)
		literals = lappend(literals, quote_literal_cstr(lfirst(cell)));
	return psprintf("SELECT * FROM slice WHERE NOT (%s IN (%s))", column_names(compiled, test),
					text_join(literals, ", "));
}

static char *
is_missing_from(const DataTest *test, const char *relation)
{
	List *equalities = NIL;

	for (int i = 0; i < list_length(test->columns); i++)
		equalities =
			lappend(equalities, psprintf("r.%s = s.%s", quote_identifier(list_nth(test->fields, i)),
										 quote_identifier(list_nth(test->columns, i))));
	return psprintf("NOT EXISTS (SELECT FROM %s r WHERE %s)", relation,
					text_join(equalities, " AND "));
}

/* A row may refer to another of its own model, among the new rows or the stored ones. */
static char *
select_orphans(const TestInput *input, const DataTest *test)
{
	const CompiledModel *compiled = input->compiled;
	Oid relid = RangeVarGetRelid(model_parse_name(test->to), NoLock, false);
	const Model *to = model_by_relation(relid);
	List *conditions = list_make1(has_no_null(compiled, test));

	if (to == NULL || to->model_id != compiled->model->model_id)
		conditions = lappend(conditions, is_missing_from(test, sql_relation_name(relid)));
	else
	{
		if (input->rows != NULL && !input->are_written)
			conditions = lappend(conditions, is_missing_from(test, "incr_rows"));
		if (!input->are_all)
			conditions = lappend(conditions, is_missing_from(test, stored_rows(compiled, NULL)));
	}
	return psprintf("SELECT * FROM slice s WHERE %s", text_join(conditions, " AND "));
}

/* The column that says how new a row is, as SQL. */
static char *
time_column(const CompiledModel *compiled, const DataTest *test)
{
	static const char *const options[] = {"event_time", "updated_at", "watermark"};
	TupleDesc desc = compiled->query->columns;
	List *column = test_before_write_columns(compiled, test);

	for (size_t i = 0; column == NIL && i < lengthof(options); i++)
		column = compiled_columns(compiled, options[i]);
	if (column == NIL ||
		!axis_accepts_type(getBaseType(TupleDescAttr(desc, linitial_int(column) - 1)->atttypid)))
		ereport(ERROR, (errcode(ERRCODE_DATATYPE_MISMATCH),
						errmsg("a freshness test of model \"%s\" needs a column of dates or times",
							   compiled->model->name),
						errhint("Name one in the test's \"field\".")));
	return sql_column_names(desc, column);
}

static char *
select_staleness(const CompiledModel *compiled, const DataTest *test)
{
	const char *column = time_column(compiled, test);

	return psprintf(
		"SELECT (SELECT pg_catalog.max(%s) FROM slice) AS %s WHERE NOT EXISTS (SELECT FROM slice"
		" WHERE %s OPERATOR(pg_catalog.>=) (%s OPERATOR(pg_catalog.-) %s::pg_catalog.interval))",
		column, column, column,
		evaluate_literal(TIMESTAMPTZOID,
						 TimestampTzGetDatum(compiled->macro_values->run_started_at)),
		quote_literal_cstr(test->age));
}

const char *
failing_rows_select(const TestInput *input, const DataTest *test)
{
	const CompiledModel *compiled = input->compiled;

	switch (test->kind)
	{
		case TEST_NOT_NULL:
			return psprintf("SELECT * FROM slice WHERE NOT %s", has_no_null(compiled, test));
		case TEST_UNIQUE:
			return select_duplicates(compiled, test);
		case TEST_ACCEPTED_VALUES:
			return select_unaccepted(compiled, test);
		case TEST_RELATIONSHIPS:
			return select_orphans(input, test);
		case TEST_FRESHNESS:
			return select_staleness(compiled, test);
		case TEST_SQL:
			return psprintf("SELECT * FROM %s q", query_enclose(test->sql));
		case TEST_ROW_COUNT:
			break;
	}
	return "SELECT FROM slice";
}

const char *
failing_rows_select_values(const CompiledModel *compiled, const DataTest *test)
{
	return psprintf("SELECT %s FROM slice WHERE %s", column_names(compiled, test),
					has_no_null(compiled, test));
}
