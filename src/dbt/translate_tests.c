/*
 * translate_tests.c
 *	  The data tests of an imported model.
 *
 * dbt tests a whole table once it is written, and we test each slice before.  Its four own tests
 * mean the same on a slice.  Any other is arbitrary SQL, and does only where the slice is all.
 */
#include "postgres.h"

#include "dbt/code.h"
#include "dbt/draft.h"
#include "util/text.h"

static bool
is_builtin(const JsonbValue *metadata, const char *name)
{
	return manifest_says(metadata, "name", name) && manifest_value(metadata, "namespace") == NULL;
}

/* With quote: false, a string is SQL. */
static bool
has_plain_values(const JsonbValue *arguments)
{
	ListCell *cell;

	foreach (cell, json_items(json_get(arguments, "values")))
	{
		if (manifest_says(arguments, "quote", "false") &&
			((JsonbValue *) lfirst(cell))->type == jbvString)
			return false;
	}
	return manifest_value(arguments, "values") != NULL;
}

/* The node that a test reads besides its subject; the subject if there is none. */
static const DbtNode *
other_node(const DbtNode *test)
{
	const List *others = list_delete_ptr(list_copy(test->parents), test->subject);

	return others != NIL ? linitial(others) : test->subject;
}

/* The members that say what is tested; NIL if it cannot be said. */
static List *
test_members(const Draft *draft, const DbtNode *test)
{
	const JsonbValue *metadata = json_get(test->json, "test_metadata");
	const JsonbValue *arguments = json_get(metadata, "kwargs");
	char *column = json_pair(manifest_text(metadata, "name"),
							 json_string(manifest_text(arguments, "column_name")));

	if (is_builtin(metadata, "not_null") || is_builtin(metadata, "unique"))
		return list_make1(column);
	if (is_builtin(metadata, "accepted_values") && has_plain_values(arguments))
		return list_make2(column, json_pair("values", json_source(json_get(arguments, "values"))));
	if (is_builtin(metadata, "relationships") &&
		(other_node(test) != test->subject || strstr(manifest_text(arguments, "to"), "ref(")))
		return list_make3(column,
						  json_pair("to", json_string(node_relation_text(other_node(test)))),
						  json_pair("field", json_string(manifest_text(arguments, "field"))));
	return NIL;
}

static List *
sql_test_members(Draft *draft, const DbtNode *test, const char *label)
{
	if (draft->strategy != STRATEGY_TABLE)
		draft_leave_out(draft, label,
						"its SQL is about the whole table, and a run tests only the new rows");
	else if (list_length(test->parents) > 1)
		draft_leave_out(draft, label, "its SQL reads other models too");
	else
		return list_make1(json_pair(
			"sql", json_string(code_of(draft->manifest, test, test->subject, "slice").sql)));
	return NIL;
}

/* How many failures a condition such as "> 10" lets pass; -1 if it is of another form. */
static int64
tolerated(const char *condition)
{
	const char *text = text_trim(condition);
	size_t length = strspn(text, "!<>=");
	const char *comparison = pnstrdup(text, length);
	char *end;
	int64 number = strtoi64(text + length, &end, 10);

	if (end == text + length || *end != '\0' || number < 0)
		return -1;
	if (strcmp(comparison, ">") == 0)
		return number;
	if (strcmp(comparison, ">=") == 0)
		return number - 1;
	return (strcmp(comparison, "!=") == 0 || strcmp(comparison, "<>") == 0) && number == 0 ? 0 : -1;
}

static void
translate_test(Draft *draft, const DbtNode *test)
{
	const char *name = manifest_text(test->json, "name");
	const char *label = psprintf("test %s", name);
	bool warns = pg_strcasecmp(manifest_text(test->config, "severity"), "warn") == 0;
	int64 tolerance = tolerated(manifest_text(test->config, warns ? "warn_if" : "error_if"));
	JsonbValue *where = manifest_value(test->config, "where");
	List *members = test_members(draft, test);

	if (tolerance < 0 || !manifest_says(test->config, "fail_calc", "count(*)"))
	{
		draft_leave_out(draft, label, "it does not fail on a count of rows");
		return;
	}

	/* Compiled SQL has the where in it. */
	if (members != NIL && where != NULL)
		members = lappend(members, json_pair("where", json_source(where)));
	if (members == NIL && (members = sql_test_members(draft, test, label)) == NIL)
		return;
	members = lappend(members, json_pair("name", json_string(name)));
	if (warns)
		members = lappend(members, json_pair("severity", json_string("warn")));
	if (tolerance > 0)
		members = lappend(members, json_pair("tolerate", psprintf(INT64_FORMAT, tolerance)));
	draft_add(draft, (Piece){label, "tests", json_object_of(members), PIECE_ITEM});
}

void
translate_tests(Draft *draft)
{
	ListCell *cell;

	foreach (cell, draft->node->tests)
		translate_test(draft, lfirst(cell));
}
