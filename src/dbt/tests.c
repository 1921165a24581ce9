/*
 * tests.c
 *	  The data tests of an imported model.
 *
 * dbt tests a whole table after writing it, and a run tests each slice before writing it.  dbt's
 * four built-in tests mean the same on a slice.  Any other is arbitrary SQL, and is imported only
 * for the strategy "table", whose one slice is the whole table.
 */
#include "postgres.h"

#include "dbt/compiled_sql.h"
#include "dbt/definition.h"
#include "dbt/frozen_sql.h"
#include "util/strings.h"

/* A project or a package may have its own test of that name. */
static bool
is_builtin(const DbtNode *test, const char *name)
{
	const JsonbValue *metadata = json_get(test->json, "test_metadata");
	ListCell *cell;

	foreach (cell, json_items(json_get(json_get(test->json, "depends_on"), "macros")))
	{
		const char *id = json_scalar(lfirst(cell));
		const char *dot = id != NULL ? strrchr(id, '.') : NULL;

		if (dot != NULL && strcmp(dot, psprintf(".test_%s", name)) == 0 &&
			strcmp(id, psprintf("macro.dbt.test_%s", name)) != 0)
			return false;
	}
	return manifest_says(metadata, "name", name) && manifest_value(metadata, "namespace") == NULL;
}

/* With quote: false, a string is SQL.  Any string may be Jinja. */
static bool
has_plain_values(const JsonbValue *arguments)
{
	ListCell *cell;

	foreach (cell, json_items(json_get(arguments, "values")))
	{
		const JsonbValue *value = lfirst(cell);

		if (value->type == jbvString && (manifest_says(arguments, "quote", "false") ||
										 strstr(json_scalar(value), "{{") != NULL))
			return false;
	}
	return json_is_array(manifest_value(arguments, "values"));
}

/* The node that a test reads besides its subject; the subject if there is none. */
static const DbtNode *
other_node(const DbtNode *test)
{
	const List *others = list_delete_ptr(list_copy(test->parents), test->subject);

	return others != NIL ? linitial(others) : test->subject;
}

/*
 * The members that say what is tested; NIL if it cannot be said.  dbt's unique and accepted_values
 * count bad values and ours count bad rows, which is the same only if none may pass.
 */
static List *
test_members(const DbtNode *test, int64 tolerance)
{
	const JsonbValue *metadata = json_get(test->json, "test_metadata");
	const JsonbValue *arguments = json_get(metadata, "kwargs");
	JsonMember *column = json_pair(manifest_text(metadata, "name"),
								   json_string(manifest_text(arguments, "column_name")));

	if (is_builtin(test, "not_null") || (is_builtin(test, "unique") && tolerance == 0))
		return list_make1(column);
	if (is_builtin(test, "accepted_values") && tolerance == 0 && has_plain_values(arguments))
		return list_make2(column, json_pair("values", json_get(arguments, "values")));
	if (is_builtin(test, "relationships") &&
		(other_node(test) != test->subject || strstr(manifest_text(arguments, "to"), "ref(")))
		return list_make3(column,
						  json_pair("to", json_string(node_relation_text(other_node(test)))),
						  json_pair("field", json_string(manifest_text(arguments, "field"))));
	return NIL;
}

/* Why its compiled SQL cannot be the test; NULL if it can. */
static const char *
why_not_sql(const DbtDefinition *def, const DbtNode *test)
{
	const char *arguments = json_is_object(json_get(test->json, "test_metadata"))
								? json_source(json_get(test->json, "test_metadata"))
								: "";

	if (def->strategy != strategy_by_name("table"))
		return "its SQL is about the whole table, and a run tests only the new rows";
	if (list_length(test->parents) > 1)
		return "its SQL reads other models too";
	if (manifest_value(test->json, "compiled_code") == NULL)
		return "the manifest has no compiled SQL for it";
	if (strstr(arguments, "run_started_at") != NULL ||
		strstr(arguments, "modules.datetime") != NULL)
		return "its arguments have the time of the run that compiled it";
	return frozen_sql_reason(def->manifest, test);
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

/* Gives why the test cannot be added, or NULL. */
static const char *
add_test(DbtDefinition *def, const DbtNode *test, const char *name, bool warns, int64 tolerance)
{
	JsonbValue *where = manifest_value(test->config, "where");
	List *members = test_members(test, tolerance);
	const char *why = members == NIL ? why_not_sql(def, test) : NULL;

	if (why != NULL)
		return why;

	/* Compiled SQL has the where in it. */
	if (members == NIL)
		members = list_make1(json_pair(
			"sql", json_string(compiled_sql_of(def->manifest, test, test->subject, "slice").sql)));
	else if (where != NULL)
		members = lappend(members, json_pair("where", where));
	members = lappend(members, json_pair("name", json_string(name)));
	if (warns)
		members = lappend(members, json_pair("severity", json_string("warn")));
	if (tolerance > 0)
		members = lappend(members, json_pair("tolerate", json_integer(tolerance)));
	dbt_definition_add(
		def, (OptionPart){psprintf("test %s", name), "tests", json_object_of(members), PART_ITEM});
	return NULL;
}

/* A test that warns of fewer failures than it fails on becomes two. */
static void
translate_test(DbtDefinition *def, const DbtNode *test)
{
	const char *name = manifest_text(test->json, "name");
	const char *label = psprintf("test %s", name);
	bool warns = pg_strcasecmp(manifest_text(test->config, "severity"), "warn") == 0;
	int64 without_warning = tolerated(manifest_text_or(test->config, "warn_if", "!= 0"));
	int64 tolerance =
		warns ? without_warning : tolerated(manifest_text_or(test->config, "error_if", "!= 0"));
	const char *why;

	if (tolerance < 0 ||
		strcmp(manifest_text_or(test->config, "fail_calc", "count(*)"), "count(*)") != 0)
		why = "it does not fail on a count of rows";
	else if (manifest_value(test->config, "limit") != NULL &&
			 strtoi64(manifest_text(test->config, "limit"), NULL, 10) <= tolerance)
		why = "its limit keeps it from failing";
	else if (other_node(test) != test->subject && other_node(test)->is_skipped)
		why = psprintf("it reads %s, which is skipped", other_node(test)->id);
	else
		why = add_test(def, test, name, warns, tolerance);

	if (why != NULL)
		dbt_definition_leave_out(def, label, why);
	else if (tolerance > 0 && def->strategy->keeps_rows)
		dbt_definition_leave_out(def, label,
								 "it counts the failures of each run, not of the whole table");
	if (without_warning >= 0 && without_warning < tolerance && !other_node(test)->is_skipped)
		(void) add_test(def, test, psprintf("%s_warn", name), true, without_warning);
}

void
dbt_translate_tests(DbtDefinition *def)
{
	ListCell *cell;

	foreach (cell, def->node->tests)
		translate_test(def, lfirst(cell));
}
