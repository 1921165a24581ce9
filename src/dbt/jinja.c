/*
 * jinja.c
 *	  What the Jinja of dbt's nodes names.
 *
 * Jinja is never evaluated, so a name counts even in a branch that dbt did not take.  dbt has
 * resolved the Jinja of queries, and left that of hooks as typed.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/value.h"

#include "dbt/jinja.h"
#include "util/strings.h"

#define SPACES " \t\r\n"

static const char *const opaque_macros[] = {"macro.dbt.is_incremental",
											"macro.dbt.should_full_refresh",
											"macro.dbt.should_store_failures",
											"macro.dbt.run_query",
											"macro.dbt.statement",
											"macro.dbt.load_relation",
											"macro.dbt.load_cached_relation"};

static const char *
skip_spaces(const char *c)
{
	return c + strspn(c, SPACES);
}

/* The end of the text, if it has no such word. */
static const char *
skip_past(const char *c, const char *word)
{
	const char *found = strstr(c, word);

	return found != NULL ? found + strlen(word) : c + strlen(c);
}

static bool
is_quote(char c)
{
	return c == '\'' || c == '"';
}

static const char *
skip_string(const char *c)
{
	char quote = *c++;

	while (*c != '\0' && *c != quote)
		c += *c == '\\' && c[1] != '\0' ? 2 : 1;
	return *c != '\0' ? c + 1 : c;
}

static bool
is_name_part(char c)
{
	return isalnum((unsigned char) c) || c == '_' || c == '.' || IS_HIGHBIT_SET(c);
}

/* Reads the arguments of ref() or source(), from their parenthesis on.  Gives where they end. */
static const char *
read_input(JinjaName *name, const char *open)
{
	const char *c = skip_spaces(open + 1);
	const char *input = NULL;

	while (is_quote(*c))
	{
		const char *end = skip_string(c);

		input = pnstrdup(c + 1, Max(end - c - 2, 0));
		c = end + strspn(end, SPACES ",");
	}
	if (*c != ')')
		return open;
	name->input = input;
	c = skip_spaces(c + 1);
	name->is_rendered = strncmp(c, ".render()", strlen(".render()")) == 0;
	return name->is_rendered ? c + strlen(".render()") : c;
}

/* Adds the next attribute, written as .name or as ['name'].  Gives where it ends; NULL if none. */
static const char *
read_attribute(StringInfo path, const char *c)
{
	bool is_subscript = *c == '[';
	const char *start = skip_spaces(c + (*c != '\0'));
	const char *end;

	if (is_subscript ? !is_quote(*start) : *c != '.')
		return NULL;
	for (end = start += is_subscript; is_name_part(*end); end++)
		;
	if (end == start || (is_subscript && (!is_quote(*end) || *skip_spaces(end + 1) != ']')))
		return NULL;
	appendStringInfo(path, ".%.*s", (int) (end - start), start);
	return is_subscript ? skip_spaces(end + 1) + 1 : end;
}

/* dbt's variables are also attributes of these two. */
static char *
without_context(char *path)
{
	return strncmp(path, "builtins.", strlen("builtins.")) == 0 ||
				   strncmp(path, "context.", strlen("context.")) == 0
			   ? strchr(path, '.') + 1
			   : path;
}

/* Gives where the name ends. */
static const char *
read_name(JinjaName *name, const char *start)
{
	const char *end = start;
	StringInfo path = makeStringInfo();
	const char *next;
	const char *dot;

	while (is_name_part(*end))
		appendStringInfoChar(path, *end++);
	while ((next = read_attribute(path, skip_spaces(end))) != NULL)
		end = next;
	name->path = without_context(pstrdup(path->data));
	pfree(path->data);
	dot = strrchr(name->path, '.');
	name->last = dot != NULL ? dot + 1 : name->path;
	end = skip_spaces(end);
	name->is_call = *end == '(';
	if (name->is_call && (strcmp(name->path, "ref") == 0 || strcmp(name->path, "source") == 0))
		return read_input(name, end);
	return end;
}

/* Reads the inside of a tag, up to its two closing characters.  Gives where it ends. */
static const char *
read_tag(List **names, const char *c, const char *close)
{
	int braces = 0;

	while (*c != '\0' && (braces > 0 || strncmp(c, close, 2) != 0))
	{
		if (is_quote(*c))
			c = skip_string(c);
		else if (is_name_part(*c))
		{
			JinjaName *name = palloc0(sizeof(JinjaName));

			/* What is assigned to is no use of the name. */
			c = read_name(name, c);
			if (c[0] != '=' || c[1] == '=')
				*names = lappend(*names, name);
		}
		else
		{
			braces += (*c == '{') - (*c == '}');
			c++;
		}
	}
	return skip_past(c, close);
}

/* The JinjaName of a template.  Comments, strings and the SQL around the tags have none. */
static List *
jinja_names(const char *text)
{
	List *names = NIL;

	while ((text = strchr(text, '{')) != NULL)
	{
		int before = list_length(names);

		CHECK_FOR_INTERRUPTS();
		if (text[1] == '#')
			text = skip_past(text + 2, "#}");
		else if (text[1] == '{')
			text = read_tag(&names, text + 2, "}}");
		else if (text[1] == '%')
		{
			text = read_tag(&names, text + 2, "%}");
			if (list_length(names) == before + 1 &&
				strcmp(((JinjaName *) llast(names))->path, "raw") == 0)
				text = skip_past(text, "endraw");
		}
		else
			text++;
	}
	return names;
}

static bool
is_opaque(const char *id)
{
	for (size_t i = 0; i < lengthof(opaque_macros); i++)
	{
		if (strcmp(id, opaque_macros[i]) == 0)
			return true;
	}
	return false;
}

/* Adds the ids of the macros that a node or macro calls.  Gives the names of the opaque ones. */
static List *
follow_calls(List **ids, const JsonbValue *caller)
{
	List *names = NIL;
	ListCell *cell;

	foreach (cell, json_items(json_get(json_get(caller, "depends_on"), "macros")))
	{
		char *id = json_scalar(lfirst(cell));

		if (id != NULL && is_opaque(id))
			names = list_concat(names, jinja_names(psprintf("{{ %s() }}", strrchr(id, '.') + 1)));
		else if (id != NULL)
			*ids = list_append_unique(*ids, makeString(id));
	}
	return names;
}

/* Predicates that dbt_project.yml gives may have Jinja, which is not in the node's code. */
static List *
names_of_predicates(const DbtNode *node, const char *key)
{
	List *names = NIL;
	ListCell *cell;

	foreach (cell, json_items(json_get(json_get(node->json, "unrendered_config"), key)))
	{
		if (json_scalar(lfirst(cell)) != NULL)
			names = list_concat(names, jinja_names(json_scalar(lfirst(cell))));
	}
	return names;
}

List *
jinja_names_of_nodes(const Manifest *manifest, const List *nodes)
{
	List *names = NIL;
	List *ids = NIL;
	const ListCell *cell;

	foreach (cell, nodes)
	{
		const DbtNode *node = lfirst(cell);

		names = list_concat(names, jinja_names(manifest_text(node->json, "raw_code")));
		names = list_concat(names, follow_calls(&ids, node->json));
		names = list_concat(names, names_of_predicates(node, "incremental_predicates"));
		names = list_concat(names, names_of_predicates(node, "predicates"));
	}
	for (int i = 0; i < list_length(ids); i++)
	{
		const char *id = strVal(list_nth(ids, i));
		const JsonbValue *macro = json_get(manifest->macros, id);
		List *own = jinja_names(manifest_text(macro, "macro_sql"));

		own = list_concat(own, follow_calls(&ids, macro));
		foreach (cell, own)
			((JinjaName *) lfirst(cell))->macro = id;
		names = list_concat(names, own);
	}
	return names;
}

const JinjaName *
jinja_find_call(const List *names, const char *last)
{
	const ListCell *cell;

	foreach (cell, names)
	{
		const JinjaName *name = lfirst(cell);

		if (name->is_call && strcmp(name->last, last) == 0)
			return name;
	}
	return NULL;
}

bool
jinja_asks_first_run(const Manifest *manifest, const DbtNode *node)
{
	List *names = jinja_names_of_nodes(manifest, list_make1(unconstify(DbtNode *, node)));
	ListCell *cell;

	foreach (cell, names)
	{
		if (strcmp(((JinjaName *) lfirst(cell))->path, "flags.FULL_REFRESH") == 0)
			return true;
	}
	return jinja_find_call(names, "is_incremental") != NULL ||
		   jinja_find_call(names, "should_full_refresh") != NULL;
}

/* NULL unless just one parent goes by the name. */
static const char *
input_relation(const JinjaName *name, const DbtNode *node)
{
	const DbtNode *found = NULL;
	ListCell *cell;

	foreach (cell, node->parents)
	{
		const DbtNode *parent = lfirst(cell);

		if (!node_is_named(parent, name->input) ||
			node_is(parent, "source") != (strcmp(name->path, "source") == 0))
			continue;
		if (found != NULL || node_is_ephemeral(parent))
			return NULL;
		found = parent;
	}
	return found != NULL ? node_relation_text(found) : NULL;
}

/* What the inside of {{ }} stands for; or NULL. */
static const char *
hook_value(const char *expression, const DbtNode *node)
{
	JinjaName name = {0};

	if (*read_name(&name, expression) != '\0')
		return NULL;
	if (name.input != NULL)
		return input_relation(&name, node);
	if (strcmp(name.path, "this") == 0)
		return node_relation_text(node);
	if (strcmp(name.path, "this.schema") == 0)
		return node_relation(node)->schemaname;
	if (strcmp(name.path, "this.name") == 0 || strcmp(name.path, "this.table") == 0 ||
		strcmp(name.path, "this.identifier") == 0)
		return node_relation(node)->relname;
	return NULL;
}

char *
jinja_fill_hook(const char *text, const DbtNode *node)
{
	StringInfo sql = makeStringInfo();

	while (*text != '\0')
	{
		if (strncmp(text, "{%", 2) == 0)
			return NULL;
		if (strncmp(text, "{#", 2) == 0)
			text = skip_past(text, "#}");
		else if (strncmp(text, "{{", 2) == 0)
		{
			const char *close = strstr(text, "}}");
			const char *value =
				close != NULL ? hook_value(text_trim(pnstrdup(text + 2, close - text - 2)), node)
							  : NULL;

			if (value == NULL)
				return NULL;
			appendStringInfoString(sql, value);
			text = close + 2;
		}
		else
			appendStringInfoChar(sql, *text++);
	}
	return sql->data;
}
