/*
 * frozen_sql.c
 *	  Finding compiled SQL that dbt would write otherwise in a later run.
 *
 * dbt evaluates Jinja in each run, and a manifest has the SQL of one moment.  That SQL stays right
 * only if the Jinja depends on nothing but the project, or on the shape of inputs that are still as
 * it saw them.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "nodes/nodeFuncs.h"
#include "utils/date.h"
#include "utils/datetime.h"
#include "utils/lsyscache.h"

#include "analyze/query.h"
#include "dbt/frozen_sql.h"
#include "dbt/jinja.h"
#include "project/refs.h"
#include "util/sql.h"
#include "util/strings.h"

/* What dbt Fusion may write in place of a node's Jinja. */
#define WITHHELD_CODE "--placeholder--"

/* The comment that dbt_utils.star leaves if its relation was not there. */
#define STAR_WITHOUT_COLUMNS "No columns were returned"

/* Each list ends with NULL. */
static const char *const queries[] = {"run_query", "statement", "load_result",
									  "execute",   "add_query", NULL};
static const char *const run_variables[] = {"run_started_at",
											"invocation_id",
											"invocation_args_dict",
											"selected_resources",
											"dbt_metadata_envs",
											"thread_id",
											"model.batch",
											"random",
											NULL};
static const char *const clock_methods[] = {"now", "utcnow", "today", NULL};
static const char *const sql_clocks[] = {"current_", "localtime", "now",		"today",
										 "tomorrow", "yesterday", "_timestamp", NULL};
static const char *const listings[] = {"list_relations_without_caching", "list_schemas",
									   "check_schema_exists", NULL};
static const char *const look_ups[] = {"get_relation", "load_relation", "load_cached_relation",
									   "already_exists", NULL};
static const char *const column_look_ups[] = {"get_columns_in_relation", "get_columns_in_table",
											  "get_missing_columns", "get_column_schema_from_query",
											  NULL};

/* They read flags.WHICH only to say that a relation has no columns, which is checked here too. */
static const char *const column_macros[] = {"macro.dbt_utils.default__star",
											"macro.dbt_utils.default__union_relations", NULL};

/* The names in a query that may be columns of its inputs. */
typedef struct ColumnNames
{
	List *read;	  /* of String */
	List *filled; /* of String: outputs that are a typed NULL */
	bool has_star;
} ColumnNames;

static bool
is_among(const char *word, const char *const *words)
{
	for (; word != NULL && *words != NULL; words++)
	{
		if (strcmp(word, *words) == 0)
			return true;
	}
	return false;
}

/* Whether it is that variable, or an attribute of it. */
static bool
starts_with(const JinjaName *name, const char *variable)
{
	size_t length = strlen(variable);

	return strncmp(name->path, variable, length) == 0 &&
		   (name->path[length] == '\0' || name->path[length] == '.');
}

static const JinjaName *
find_any_call(const List *names, const char *const *words)
{
	const JinjaName *found = NULL;

	for (; found == NULL && *words != NULL; words++)
		found = jinja_find_call(names, *words);
	return found;
}

static bool
uses_variable(const List *names, const char *variable)
{
	const ListCell *cell;

	foreach (cell, names)
	{
		if (starts_with(lfirst(cell), variable))
			return true;
	}
	return false;
}

static const char *
describe(const JinjaName *name)
{
	const char *path = name->path + (name->path[0] == '.');

	return name->macro != NULL ? psprintf("%s, in %s", path, name->macro) : path;
}

/* A date spine asks the database for its length, which is constant if its bounds are. */
static bool
is_constant_spine(const JinjaName *name, const DbtNode *node)
{
	const char *sql = manifest_text(node->json, "compiled_code");

	if (name->macro == NULL || strstr(name->macro, "__get_intervals_between") == NULL)
		return false;
	for (const char *const *clock = sql_clocks; *clock != NULL; clock++)
	{
		if (strstr(text_fold(sql), *clock) != NULL)
			return false;
	}
	return refs_names(query_parse(sql)->stmt) == NIL;
}

/* A template may give run_query or flags another name, and use that. */
static bool
asks_database(const JinjaName *name)
{
	return strcmp(name->path, "run_query") == 0 ||
		   (name->is_call && (is_among(name->last, queries) || is_among(name->last, listings)));
}

static bool
reads_flag(const JinjaName *name, const List *names)
{
	bool is_flag = starts_with(name, "flags")
					   ? isupper((unsigned char) name->last[0])
					   : strcmp(name->last, "WHICH") == 0 && uses_variable(names, "flags");

	return is_flag && !is_among(name->macro, column_macros);
}

/* A package may have a macro with the name of one of Python's methods. */
static bool
reads_clock(const Manifest *manifest, const JinjaName *name, const List *names)
{
	return (name->is_call || starts_with(name, "modules")) && name->last != name->path &&
		   is_among(name->last, clock_methods) &&
		   json_get(manifest->macros, psprintf("macro.%s", name->path)) == NULL &&
		   uses_variable(names, "modules");
}

static bool
differs_by_run(const JinjaName *name)
{
	for (const char *const *variable = run_variables; *variable != NULL; variable++)
	{
		if (starts_with(name, *variable))
			return true;
	}
	return false;
}

/*
 * A manifest does not say what a var was set to.  One that a scheduler sets to the day of the run
 * shows as a date near that of the manifest, which is in the SQL and not in the Jinja.
 */
static const char *
date_from_var(const Manifest *manifest, const DbtNode *node, const List *names)
{
	Datum written;

	if ((jinja_find_call(names, "var") == NULL && jinja_find_call(names, "env_var") == NULL) ||
		!sql_try_input(DATEOID, manifest->generated_at, &written) ||
		DATE_NOT_FINITE(DatumGetDateADT(written)))
		return NULL;
	for (int offset = -1; offset <= 1; offset++)
	{
		int year;
		int month;
		int day;
		const char *date;

		j2date(DatumGetDateADT(written) + offset + POSTGRES_EPOCH_JDATE, &year, &month, &day);
		date = psprintf("%04d-%02d-%02d", year, month, day);
		if (strstr(manifest_text(node->json, "compiled_code"), date) != NULL &&
			strstr(manifest_text(node->json, "raw_code"), date) == NULL)
			return date;
	}
	return NULL;
}

const char *
frozen_sql_reason(const Manifest *manifest, const DbtNode *node)
{
	List *names = jinja_names_of_nodes(manifest, node_with_inlined(node));
	bool is_incremental = manifest_says(node->config, "materialized", "incremental");
	const char *date = date_from_var(manifest, node, names);
	ListCell *cell;

	if (manifest_says(node->json, "raw_code", WITHHELD_CODE))
		return "the manifest withholds its Jinja, which may give other SQL in each run";
	foreach (cell, names)
	{
		const JinjaName *name = lfirst(cell);

		/* The two manifests of an incremental model have both answers. */
		bool asks_full_refresh = strcmp(name->path, "flags.FULL_REFRESH") == 0 ||
								 strcmp(name->last, "should_full_refresh") == 0;

		if (asks_database(name) && !is_constant_spine(name, node))
			return psprintf(
				"its SQL has the answer that the database gave when it was compiled (%s)",
				describe(name));
		if (asks_full_refresh ? !is_incremental : reads_flag(name, names))
			return psprintf("its SQL depends on the dbt command that compiled it (%s)",
							describe(name));
		if (differs_by_run(name) || reads_clock(manifest, name, names))
			return psprintf("its SQL has a value of the run that compiled it (%s)", describe(name));
	}
	return date != NULL
			   ? psprintf("its SQL has the day on which it was compiled, %s, from a var", date)
			   : NULL;
}

static bool
collect_columns(Node *node, void *arg)
{
	ColumnNames *names = arg;

	if (node == NULL)
		return false;
	if (IsA(node, ColumnRef))
	{
		Node *field = llast(((ColumnRef *) node)->fields);

		names->has_star |= IsA(field, A_Star);
		names->read = lappend(names->read, field);
	}
	if (IsA(node, ResTarget))
	{
		const ResTarget *output = (ResTarget *) node;
		const Node *value = output->val != NULL && IsA(output->val, TypeCast)
								? ((TypeCast *) output->val)->arg
								: NULL;

		if (output->name != NULL && value != NULL && IsA(value, A_Const) &&
			((const A_Const *) value)->isnull)
			names->filled = lappend(names->filled, makeString(output->name));
	}
	return raw_expression_tree_walker(node, collect_columns, arg);
}

/* Of String. */
static List *
columns_of(Oid relid)
{
	List *columns = NIL;
	char *name;

	for (AttrNumber column = 1; (name = get_attname(relid, column, true)) != NULL; column++)
		columns = lappend(columns, makeString(name));
	return columns;
}

static bool
overlap(const List *a, const List *b)
{
	return list_length(list_difference(a, b)) < list_length(a);
}

/*
 * A macro that finds no relation finds no columns, and writes SQL all the same: it leaves them out,
 * or gives a NULL for each.
 */
static bool
saw_columns(const DbtDefinition *def, const List *inputs)
{
	ColumnNames names = {NIL};
	const ListCell *cell;

	(void) collect_columns(query_parse(def->query)->stmt, &names);
	foreach (cell, inputs)
	{
		const DbtNode *input = lfirst(cell);
		List *columns = columns_of(OidIsValid(input->relid)
									   ? input->relid
									   : RangeVarGetRelid(node_relation(input), NoLock, true));

		if (columns == NIL || (!names.has_star && !overlap(columns, names.read)))
			return false;
		names.filled = list_difference(names.filled, list_difference(names.filled, columns));
	}
	return inputs != NIL && names.filled == NIL && strstr(def->query, STAR_WITHOUT_COLUMNS) == NULL;
}

/* A macro that finds no relation writes SQL that does not read it. */
static bool
saw_relations(const DbtDefinition *def, const List *inputs)
{
	const ListCell *cell;

	foreach (cell, inputs)
	{
		if (strstr(def->query, node_relation_text(lfirst(cell))) == NULL)
			return false;
	}
	return inputs != NIL;
}

void
frozen_sql_check_inputs(DbtDefinition *def)
{
	List *names = jinja_names_of_nodes(def->manifest, node_with_inlined(def->node));
	const JinjaName *look_up = find_any_call(names, look_ups);
	const JinjaName *column_look_up = find_any_call(names, column_look_ups);
	const char *hint = "Compile the project against a database in which its inputs are built.";
	List *inputs = node_inputs(def->node);

	if (look_up != NULL && uses_variable(names, "this") && !def->reads_itself)
		dbt_definition_refuse(
			psprintf("its SQL may depend on whether its own table existed (%s)", describe(look_up)),
			"Make it an incremental model, and ask is_incremental().");
	if (look_up != NULL && !saw_relations(def, inputs))
		dbt_definition_refuse(
			psprintf("its SQL lacks a relation that it looked for (%s)", describe(look_up)), hint);
	if (column_look_up == NULL)
		return;
	if (!saw_columns(def, inputs))
		dbt_definition_refuse(
			psprintf("its SQL lacks columns that it looked for (%s)", describe(column_look_up)),
			hint);
	dbt_definition_leave_out(def, column_look_up->last,
							 "import it again when an input gets other columns");
}
