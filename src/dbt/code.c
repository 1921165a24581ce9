/*
 * code.c
 *	  The SQL and the Jinja of dbt's nodes.
 *
 * Jinja is never evaluated.  dbt has resolved that of queries, and left that of hooks as typed.
 */
#include "postgres.h"

#include "common/keywords.h"
#include "miscadmin.h"
#include "nodes/parsenodes.h"
#include "parser/parser.h"
#include "parser/scanner.h"

#include "dbt/code.h"
#include "util/scope.h"
#include "util/text.h"

/* Where each token starts, so that strings and comments are left as they are. */
static List *
token_starts(const char *sql)
{
	Scope scope = scope_enter_settings();
	List *starts = NIL;
	core_yy_extra_type extra;
	core_yyscan_t scanner;
	core_YYSTYPE value;
	YYLTYPE start;

	scope_set("standard_conforming_strings", "on");
	scanner = scanner_init(sql, &extra, &ScanKeywords, ScanKeywordTokens);
	while (core_yylex(&value, &start, scanner) != 0)
		starts = lappend_int(starts, start);
	scanner_finish(scanner);
	scope_leave(scope);
	return starts;
}

static const DbtNode *
node_named_at(const Manifest *manifest, const char *text)
{
	for (const DbtNode *node = manifest->nodes; node < manifest->nodes + manifest->count; node++)
	{
		size_t length = strlen(node->relation);

		if (length > 0 && strncmp(text, node->relation, length) == 0 &&
			!isalnum((unsigned char) text[length]) && text[length] != '_' &&
			!IS_HIGHBIT_SET(text[length]))
			return node;
	}
	return NULL;
}

Code
code_of(const Manifest *manifest, const DbtNode *node, const DbtNode *subject,
		const char *subject_name)
{
	const char *text = text_trim(manifest_text(node->json, "compiled_code"));
	size_t database_length = node_relation_text(subject) - subject->relation;
	StringInfo sql = makeStringInfo();
	bool reads_subject = false;
	int copied = 0;
	ListCell *cell;

	foreach (cell, token_starts(text))
	{
		int start = lfirst_int(cell);
		const DbtNode *named =
			start >= copied && strncmp(text + start, subject->relation, database_length) == 0
				? node_named_at(manifest, text + start)
				: NULL;
		bool is_subject = named != NULL && strcmp(named->relation, subject->relation) == 0;

		CHECK_FOR_INTERRUPTS();
		if (named == NULL)
			continue;
		appendBinaryStringInfo(sql, text + copied, start - copied);
		appendStringInfoString(sql, is_subject ? subject_name : node_relation_text(named));
		copied = start + (int) strlen(named->relation);
		reads_subject |= is_subject;
	}
	appendStringInfoString(sql, text + copied);
	return (Code){sql->data, reads_subject};
}

static List *
add_called_macros(List *ids, const JsonbValue *caller)
{
	ListCell *cell;

	foreach (cell, json_items(json_get(json_get(caller, "depends_on"), "macros")))
	{
		char *id = json_scalar(lfirst(cell));

		if (id != NULL)
			ids = list_append_unique(ids, makeString(id));
	}
	return ids;
}

bool
code_mentions(const Manifest *manifest, const List *nodes, const char *word)
{
	List *ids = NIL;
	bool found = false;
	const ListCell *cell;

	foreach (cell, nodes)
	{
		const DbtNode *node = lfirst(cell);

		ids = add_called_macros(ids, node->json);
		found |= strstr(manifest_text(node->json, "raw_code"), word) != NULL;
	}
	for (int i = 0; !found && i < list_length(ids); i++)
	{
		const JsonbValue *macro = json_get(manifest->macros, strVal(list_nth(ids, i)));

		if (manifest_says(macro, "package_name", "dbt") ||
			manifest_says(macro, "package_name", "dbt_postgres"))
			continue;
		found = strstr(manifest_text(macro, "macro_sql"), word) != NULL;
		ids = add_called_macros(ids, macro);
	}
	return found;
}

char *
code_of_hook(const char *jinja, const DbtNode *node)
{
	StringInfo sql = makeStringInfo();
	const char *open;

	if (strstr(jinja, "{%") != NULL || strstr(jinja, "{#") != NULL)
		return NULL;
	while ((open = strstr(jinja, "{{")) != NULL)
	{
		const char *close = strstr(open, "}}");

		if (close == NULL || strcmp(text_trim(pnstrdup(open + 2, close - open - 2)), "this") != 0)
			return NULL;
		appendBinaryStringInfo(sql, jinja, (int) (open - jinja));
		appendStringInfoString(sql, node_relation_text(node));
		jinja = close + 2;
	}
	appendStringInfoString(sql, jinja);
	return sql->data;
}

static const RangeVar *
changed_relation(Node *statement)
{
	switch (nodeTag(statement))
	{
		case T_AlterTableStmt:
			return ((AlterTableStmt *) statement)->relation;
		case T_CreatePolicyStmt:
			return ((CreatePolicyStmt *) statement)->table;
		case T_CreateTrigStmt:
			return ((CreateTrigStmt *) statement)->relation;
		case T_DeleteStmt:
			return ((DeleteStmt *) statement)->relation;
		case T_IndexStmt:
			return ((IndexStmt *) statement)->if_not_exists ? NULL
															: ((IndexStmt *) statement)->relation;
		case T_InsertStmt:
			return ((InsertStmt *) statement)->relation;
		case T_MergeStmt:
			return ((MergeStmt *) statement)->relation;
		case T_UpdateStmt:
			return ((UpdateStmt *) statement)->relation;
		default:
			return NULL;
	}
}

bool
code_changes_relation(const char *sql, const DbtNode *node)
{
	const RangeVar *own = node_relation(node);
	ListCell *cell;

	foreach (cell, raw_parser(sql, RAW_PARSE_DEFAULT))
	{
		const RangeVar *name = changed_relation(lfirst_node(RawStmt, cell)->stmt);

		if (name != NULL && strcmp(name->relname, own->relname) == 0 &&
			(name->schemaname == NULL || own->schemaname == NULL ||
			 strcmp(name->schemaname, own->schemaname) == 0))
			return true;
	}
	return false;
}
