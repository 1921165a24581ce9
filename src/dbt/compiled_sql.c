/*
 * compiled_sql.c
 *	  The compiled SQL of dbt's nodes.
 */
#include "postgres.h"

#include "common/keywords.h"
#include "miscadmin.h"
#include "parser/scanner.h"

#include "dbt/compiled_sql.h"
#include "util/scope.h"
#include "util/strings.h"

/* Where each token starts, so that strings and comments are left as they are. */
static List *
token_starts(const char *sql)
{
	SavedContext scope = scope_enter_settings();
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

CompiledSql
compiled_sql_of(const Manifest *manifest, const DbtNode *node, const DbtNode *subject,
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
	return (CompiledSql){sql->data, reads_subject};
}
