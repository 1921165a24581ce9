/*
 * tests.c
 *	  The option "tests": reading it as people type it, and turning it into a list of DataTest.
 */
#include "postgres.h"

#include "common/shortest_dec.h"
#include "miscadmin.h"
#include "nodes/value.h"

#include "catalog/options/parse.h"
#include "catalog/options/tests.h"
#include "util/json.h"
#include "util/sql.h"
#include "util/strings.h"

#define PERCENT 100

/* Keeps rounding from making a share tolerate one row fewer. */
#define SHARE_SLACK 1e-9

static JsonbValue *
read_severity(const Option *option, JsonbValue *value, const char *zone)
{
	Option severity = *option;

	severity.choices = "error, warn, warning";
	return strcmp(json_scalar(read_choice(&severity, value, zone)), "error") != 0
			   ? json_string("warn")
			   : NULL;
}

/* A count is kept as a number, and a share as a string such as "0.5%". */
static JsonbValue *
read_tolerance(const Option *option, JsonbValue *value, const char *zone)
{
	char *word = value_word(option, value);
	size_t length = strlen(word);
	Datum number;

	if (sql_try_input(INT8OID, word, &number) && DatumGetInt64(number) >= 0)
		return DatumGetInt64(number) > 0 ? read_row_number(option, value, zone) : NULL;
	if (length == 0 || word[length - 1] != '%' ||
		!sql_try_input(FLOAT8OID, pnstrdup(word, length - 1), &number) ||
		!(DatumGetFloat8(number) >= 0 && DatumGetFloat8(number) <= PERCENT))
		value_reject(option, value,
					 "Tolerate a whole number of rows, as 5, or a share from \"0%\" to \"100%\".");
	return json_string(psprintf("%s%%", double_to_shortest_decimal(DatumGetFloat8(number))));
}

static JsonbValue *
read_accepted_value(const Option *option, JsonbValue *value, const char *zone)
{
	if (json_scalar(value) == NULL)
		value_reject(option, value,
					 "An accepted value is a string, a number or a boolean. NULL always passes; "
					 "not_null tests for it.");
	return value;
}

static JsonbValue *
read_accepted_values(const Option *option, JsonbValue *value, const char *zone)
{
	if (value->type == jbvString && strchr(json_scalar(value), ',') != NULL)
		value_reject(option, value,
					 "That may be one accepted value or several. Write them as an array.");
	return read_each(option, value, zone, read_accepted_value);
}

static JsonbValue *
read_relation(const Option *option, JsonbValue *value, const char *zone)
{
	JsonbValue *json = read_sql(option, value, zone);

	(void) model_parse_name(json_scalar(value));
	return json;
}

static JsonbValue *
read_bounds(const Option *option, JsonbValue *value, const char *zone)
{
	static const Field fields[] = {{"min", read_row_number}, {"max", read_row_number}, {NULL}};

	if (!json_is_object(value) || json_members(value) == NIL)
		value_reject(option, value, "A row_count has \"min\", \"max\" or both.");
	return read_fields(option, value, fields, zone);
}

/* clang-format off */
#define COMMON_FIELDS {"name", read_text}, {"severity", read_severity}, {"where", read_sql}
#define TOLERANCE {"tolerate", read_tolerance}
/* clang-format on */
#define MOST_FIELDS 8

/* The first field of each is the kind's name. */
static const Field kinds[][MOST_FIELDS] = {
	[TEST_NOT_NULL] = {{"not_null", read_names, true}, COMMON_FIELDS, TOLERANCE},
	[TEST_UNIQUE] = {{"unique", read_names, true}, COMMON_FIELDS, TOLERANCE},
	[TEST_ACCEPTED_VALUES] = {{"accepted_values", read_name, true},
							  {"values", read_accepted_values, true},
							  COMMON_FIELDS,
							  TOLERANCE},
	[TEST_RELATIONSHIPS] = {{"relationships", read_names, true},
							{"to", read_relation, true},
							{"field", read_names},
							COMMON_FIELDS,
							TOLERANCE},
	[TEST_ROW_COUNT] = {{"row_count", read_bounds, true}, COMMON_FIELDS, TOLERANCE},
	[TEST_FRESHNESS] = {{"freshness", read_duration, true}, {"field", read_name}, COMMON_FIELDS},
	[TEST_SQL] = {{"sql", read_sql, true}, COMMON_FIELDS, TOLERANCE},
};

static TestKind
kind_of(const Option *option, JsonbValue *object)
{
	List *names = NIL;
	List *found = NIL;
	ListCell *cell;

	for (TestKind kind = 0; kind < lengthof(kinds); kind++)
	{
		names = lappend(names, unconstify(char *, kinds[kind][0].name));
		foreach (cell, json_members(object))
		{
			if (strcmp(text_fold(((JsonMember *) lfirst(cell))->key), llast(names)) == 0)
				found = lappend_int(found, (int) kind);
		}
	}
	if (list_length(found) != 1)
		value_reject(option, object,
					 psprintf("A test is an object with just one of: %s.", text_join(names, ", ")));
	return (TestKind) linitial_int(found);
}

static void
fill_kind_fields(DataTest *test, JsonbValue *object)
{
	JsonbValue *subject = json_get(object, kinds[test->kind][0].name);
	List *fields = value_names(json_get(object, "field"));
	ListCell *cell;

	if (test->kind == TEST_ROW_COUNT)
	{
		test->min = value_row_number(json_get(subject, "min"), 0);
		test->max = value_row_number(json_get(subject, "max"), -1);
	}
	else if (test->kind == TEST_FRESHNESS)
	{
		test->age = json_scalar(subject);
		test->columns = fields;
	}
	else if (test->kind == TEST_SQL)
		test->sql = json_scalar(subject);
	else
		test->columns = value_names(subject);

	test->to = json_scalar(json_get(object, "to"));
	test->fields = fields != NIL ? fields : test->columns;
	foreach (cell, json_items(json_get(object, "values")))
		test->values = lappend(test->values, json_scalar(lfirst(cell)));
}

/* Its name is NULL unless it was given one. */
static DataTest *
test_from_json(JsonbValue *object)
{
	DataTest *test = palloc0(sizeof(DataTest));
	JsonbValue *tolerance = json_get(object, "tolerate");

	while (json_get(object, kinds[test->kind][0].name) == NULL)
		test->kind++;
	test->name = json_scalar(json_get(object, "name"));
	test->source = json_source(object);
	test->warns = json_get(object, "severity") != NULL;
	test->where = json_scalar(json_get(object, "where"));
	if (tolerance != NULL && tolerance->type == jbvString)
		test->tolerated_share = strtod(json_scalar(tolerance), NULL) / PERCENT;
	else
		test->tolerated_rows = value_row_number(tolerance, 0);
	fill_kind_fields(test, object);
	return test;
}

static JsonbValue *
read_test(const Option *option, JsonbValue *value, const char *zone)
{
	JsonbValue *json = read_fields(option, value, kinds[kind_of(option, value)], zone);
	const DataTest *test = test_from_json(json);

	if (list_length(test->fields) != list_length(test->columns))
		value_reject(option, value, "Its \"field\" must name as many columns as it tests.");
	if (test->max >= 0 && test->min > test->max)
		value_reject(option, value, "Its \"min\" is above its \"max\".");
	return json;
}

JsonbValue *
read_tests(const Option *option, JsonbValue *value, const char *zone)
{
	JsonbValue *json = read_each(option, value, zone, read_test);
	List *names = NIL;
	ListCell *cell;

	foreach (cell, json_items(json))
	{
		char *name = json_scalar(json_get(lfirst(cell), "name"));

		CHECK_FOR_INTERRUPTS();
		if (name == NULL)
			continue;
		if (list_member(names, makeString(name)))
			value_reject(option, lfirst(cell), "Another test has that name.");
		names = lappend(names, makeString(name));
	}
	return json;
}

static bool
name_is_taken(const List *tests, const char *name)
{
	const ListCell *cell;

	CHECK_FOR_INTERRUPTS();
	foreach (cell, tests)
	{
		const char *other = ((DataTest *) lfirst(cell))->name;

		if (other != NULL && strcmp(other, name) == 0)
			return true;
	}
	return false;
}

/* Each earlier test with the same stem has used up a number. */
static char *
choose_name(const List *tests, const DataTest *test, List **stems)
{
	char *stem = text_join(
		lcons(unconstify(char *, kinds[test->kind][0].name), list_copy(test->columns)), "_");
	int number = 1;
	ListCell *cell;

	foreach (cell, *stems)
		number += strcmp(lfirst(cell), stem) == 0;
	*stems = lappend(*stems, stem);
	for (;; number++)
	{
		char *name = number > 1 ? psprintf("%s_%d", stem, number) : stem;

		if (!name_is_taken(tests, name))
			return name;
	}
}

List *
data_tests_of(const Model *model)
{
	List *tests = NIL;
	List *stems = NIL;
	ListCell *cell;

	foreach (cell, json_items(model->options.tests))
		tests = lappend(tests, test_from_json(lfirst(cell)));
	foreach (cell, tests)
	{
		DataTest *test = lfirst(cell);

		if (test->name == NULL)
			test->name = choose_name(tests, test, &stems);
	}
	return tests;
}

const char *
data_test_severity(const DataTest *test)
{
	return test->warns ? "warn" : "error";
}

bool
data_test_tolerates(const DataTest *test, int64 failures, int64 rows)
{
	return failures <= test->tolerated_rows ||
		   (double) failures <= test->tolerated_share * (double) rows + SHARE_SLACK;
}

bool
data_tests_equal(const Model *a, const Model *b)
{
	JsonbValue *left = a->options.tests;
	JsonbValue *right = b->options.tests;

	if (left == NULL || right == NULL)
		return left == right;
	return strcmp(json_source(left), json_source(right)) == 0;
}
