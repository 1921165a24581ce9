/*
 * function_body.c
 *	  What the text of a function in SQL or PL/pgSQL names.
 *
 * Such a body is not analyzed until it runs, and a polymorphic one cannot be.  Both languages use
 * the server's lexer, so this goes by tokens.  It may find too much, such as a call where an alias
 * has a list of columns; it must not find too little.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/namespace.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_proc.h"
#include "miscadmin.h"
#include "nodes/value.h"
#include "parser/scanner.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/varlena.h"

#include "analyze/function_body.h"
#include "util/scope.h"

#define PATH_SETTING "search_path="

/* parser/scanner.h promises these codes.  Those below the first are single characters. */
enum
{
	TOKEN_WORD = 258,
	TOKEN_UNICODE_WORD,
	TOKEN_STRING = 261,
	TOKEN_OPERATOR = 265,
	TOKEN_CAST = 268,
	TOKEN_LESS_EQUALS = 272,
	TOKEN_GREATER_EQUALS,
	TOKEN_NOT_EQUALS,
};

typedef struct Token
{
	int code;
	char *text; /* of a word, a string or an operator */
	bool may_be_keyword;
	int opening; /* the bracket that it is inside, or -1 */
	int closing; /* of an opening bracket: its match */
} Token;

/* The name of a WITH query, and the tokens for which it hides a relation. */
typedef struct CteScope
{
	const char *name;
	int first;
	int last;
} CteScope;

typedef struct BodyScan
{
	const char *text;
	List *tokens;
	List *ctes;
	FunctionBody *body;
} BodyScan;

static const Token *
token_at(const BodyScan *scan, int at)
{
	static const Token none = {.opening = -1};

	return at >= 0 && at < list_length(scan->tokens) ? list_nth(scan->tokens, at) : &none;
}

static bool
is_code(const BodyScan *scan, int at, int code)
{
	return token_at(scan, at)->code == code;
}

/* Whether a token is one of some keywords, which are given with a space around each. */
static bool
is_keyword(const BodyScan *scan, int at, const char *keywords)
{
	const Token *token = token_at(scan, at);
	char spaced[NAMEDATALEN + 2];

	if (!token->may_be_keyword)
		return false;
	snprintf(spaced, sizeof(spaced), " %s ", token->text);
	return strstr(keywords, spaced) != NULL;
}

static char *
operator_name(int code, core_YYSTYPE value)
{
	switch (code)
	{
		case TOKEN_OPERATOR:
			return value.str;
		case TOKEN_LESS_EQUALS:
			return "<=";
		case TOKEN_GREATER_EQUALS:
			return ">=";
		case TOKEN_NOT_EQUALS:
			return "<>";
		default:
			return code < TOKEN_WORD && strchr("+-*/%^<>=", code) ? psprintf("%c", code) : NULL;
	}
}

/* With no keywords, the lexer gives each as a word. */
static void
read_tokens(void *arg)
{
	static const ScanKeywordList no_keywords = {0};
	BodyScan *scan = arg;
	core_yy_extra_type extra;
	core_yyscan_t lexer = scanner_init(scan->text, &extra, &no_keywords, NULL);
	core_YYSTYPE value;
	int location;
	int opening = -1;
	int code;

	extra.escape_string_warning = false;
	while ((code = core_yylex(&value, &location, lexer)) != 0)
	{
		Token *token = palloc(sizeof(Token));
		int at = list_length(scan->tokens);

		CHECK_FOR_INTERRUPTS();
		if (code == TOKEN_UNICODE_WORD)
			elog(ERROR, "a name is written with escapes");
		if ((code == ')' || code == ']') && opening >= 0)
		{
			((Token *) list_nth(scan->tokens, opening))->closing = at;
			opening = token_at(scan, opening)->opening;
		}
		*token =
			(Token){.code = code,
					.text = code == TOKEN_WORD || code == TOKEN_STRING ? value.str
																	   : operator_name(code, value),
					.may_be_keyword = code == TOKEN_WORD && scan->text[location] != '"' &&
									  !is_code(scan, at - 1, '.'),
					.opening = opening,
					.closing = at};
		scan->tokens = lappend(scan->tokens, token);
		if (code == '(' || code == '[')
			opening = at;
	}
	scanner_finish(lexer);
}

/* The next token that is not inside this one's brackets. */
static int
skip(const BodyScan *scan, int at)
{
	return Max(at, token_at(scan, at)->closing) + 1;
}

/* The token that ends the statement, or the brackets, that this one is in. */
static int
end_of_level(const BodyScan *scan, int at)
{
	while (!is_code(scan, at, 0) && !is_code(scan, at, ';') && !is_code(scan, at, ')') &&
		   !is_code(scan, at, ']'))
		at = skip(scan, at);
	return at;
}

static void
read_ctes(BodyScan *scan, int with)
{
	bool is_recursive = is_keyword(scan, with + 1, " recursive ");

	for (int at = with + is_recursive; is_code(scan, at + 1, TOKEN_WORD);)
	{
		CteScope *cte = palloc(sizeof(CteScope));

		cte->name = token_at(scan, at + 1)->text;
		at = is_code(scan, at + 2, '(') ? skip(scan, at + 2) : at + 2;
		while (is_keyword(scan, at, " as not materialized "))
			at++;
		if (!is_code(scan, at, '('))
			return;
		at = skip(scan, at);
		cte->first = is_recursive ? with : at;
		cte->last = end_of_level(scan, at);
		scan->ctes = lappend(scan->ctes, cte);
		if (!is_code(scan, at, ','))
			return;
	}
}

static bool
is_cte(const BodyScan *scan, int at)
{
	ListCell *cell;

	foreach (cell, scan->ctes)
	{
		const CteScope *cte = lfirst(cell);

		if (at >= cte->first && at <= cte->last && strcmp(cte->name, token_at(scan, at)->text) == 0)
			return true;
	}
	return false;
}

/* One item of a FROM list.  A subquery's own FROM is met later. */
static void
read_from_item(BodyScan *scan, int at)
{
	int last;

	check_stack_depth();
	while (is_keyword(scan, at, " only lateral "))
		at++;
	if (is_code(scan, at, '(') && !is_keyword(scan, at + 1, " select values with table "))
		read_from_item(scan, at + 1);
	if (!is_code(scan, at, TOKEN_WORD) ||
		(is_keyword(scan, at, " rows ") && is_keyword(scan, at + 1, " from ")))
		return;
	for (last = at; is_code(scan, last + 1, '.') && is_code(scan, last + 2, TOKEN_WORD);)
		last += 2;
	if (scan->body->relation == NULL && !is_code(scan, last + 1, '(') &&
		(last > at || !is_cte(scan, at)))
		scan->body->relation = token_at(scan, last)->text;
}

static void
read_from_list(BodyScan *scan, int at)
{
	int end = end_of_level(scan, at);

	read_from_item(scan, at);
	for (;
		 at < end && !is_keyword(scan, at, " where group order window select into loop returning ");
		 at = skip(scan, at))
	{
		if (is_code(scan, at, ','))
			read_from_item(scan, at + 1);
	}
}

/* FROM also occurs in IS DISTINCT FROM, and among the arguments of a few functions. */
static bool
starts_from_list(const BodyScan *scan, int at)
{
	return is_keyword(scan, at, " from ") && !is_keyword(scan, at - 1, " distinct ") &&
		   !is_keyword(scan, token_at(scan, at)->opening - 1, " extract substring trim overlay ");
}

static int
count_arguments(const BodyScan *scan, int opening)
{
	int count = !is_code(scan, opening + 1, ')');

	for (int at = opening + 1; at < token_at(scan, opening)->closing; at = skip(scan, at))
		count += is_code(scan, at, ',');
	return count;
}

static bool
is_string(const BodyScan *scan, int at, const char *text)
{
	return is_code(scan, at, TOKEN_STRING) && pg_strcasecmp(token_at(scan, at)->text, text) == 0;
}

static void
add_name(List **names, char *name)
{
	*names = list_append_unique(*names, makeString(name));
}

static void
read_setting(BodyScan *scan, int name, int argument_count)
{
	int opening = token_at(scan, name)->opening;
	bool takes_empty_for_none = argument_count == 2 && is_keyword(scan, opening - 1, " nullif ") &&
								is_string(scan, skip(scan, name + 1) + 1, "");

	if (is_code(scan, name + 2, TOKEN_STRING) && !takes_empty_for_none)
		add_name(&scan->body->settings, token_at(scan, name + 2)->text);
}

/* "row.name" calls name(row), if the row has no such field. */
static void
read_call(BodyScan *scan, int at)
{
	bool has_arguments = is_code(scan, at + 1, '(');
	bool follows_dot = is_code(scan, at - 1, '.');
	BodyCall *call;

	if (!has_arguments && !follows_dot)
		return;
	call = palloc(sizeof(BodyCall));
	*call =
		(BodyCall){has_arguments && follows_dot ? token_at(scan, at - 2)->text : NULL,
				   token_at(scan, at)->text, has_arguments ? count_arguments(scan, at + 1) : -1};
	scan->body->calls = lappend(scan->body->calls, call);
	if (has_arguments && strcmp(call->name, "current_setting") == 0)
		read_setting(scan, at, call->argument_count);
}

static void
read_word(BodyScan *scan, int at)
{
	add_name(&scan->body->words, token_at(scan, at)->text);
	read_call(scan, at);
	if (is_keyword(scan, at, " with "))
		read_ctes(scan, at);
	else if (starts_from_list(scan, at))
		read_from_list(scan, at + 1);
	else if (is_keyword(scan, at, " join table update "))
		read_from_item(scan, at + 1);
	else if (is_keyword(scan, at, " execute "))
		scan->body->is_dynamic = true;
}

static bool
is_clock_literal(const BodyScan *scan, int at)
{
	static const char *const types = " date time timetz timestamp timestamptz zone ";

	return (is_string(scan, at, "now") || is_string(scan, at, "today") ||
			is_string(scan, at, "yesterday") || is_string(scan, at, "tomorrow")) &&
		   (is_keyword(scan, at - 1, types) || is_code(scan, at + 1, TOKEN_CAST) ||
			is_keyword(scan, at + 2, types));
}

static bool
asks_for_outcome(const BodyScan *scan)
{
	for (int at = 0; at < list_length(scan->tokens); at++)
	{
		if (is_keyword(scan, at, " found diagnostics ") ||
			(is_keyword(scan, at, " exception ") && is_keyword(scan, at + 1, " when ")))
			return true;
	}
	return false;
}

/* PL/pgSQL reserves none of these words, and the THEN of a CASE may be followed by a column. */
static bool
starts_statement_without_value(const BodyScan *scan, int at)
{
	if (!is_keyword(scan, at, " perform raise assert ") || token_at(scan, at)->opening >= 0 ||
		!(is_code(scan, at + 1, TOKEN_WORD) || is_code(scan, at + 1, TOKEN_STRING)) ||
		!(is_code(scan, at - 1, ';') || is_keyword(scan, at - 1, " begin then else loop ")))
		return false;
	for (; at >= 0 && !is_code(scan, at, ';'); at--)
	{
		if (is_keyword(scan, at, " case "))
			return false;
	}
	return true;
}

FunctionBody *
function_body_scan(const char *text)
{
	BodyScan scan = {text, .body = palloc0(sizeof(FunctionBody))};
	bool outcomes_matter;

	if (try_in_subxact(read_tokens, &scan) != NULL)
		return NULL;
	outcomes_matter = asks_for_outcome(&scan);
	for (int at = 0; at < list_length(scan.tokens); at++)
	{
		const Token *token = token_at(&scan, at);

		CHECK_FOR_INTERRUPTS();
		if (!outcomes_matter && starts_statement_without_value(&scan, at))
			at = end_of_level(&scan, at);
		else if (token->code == TOKEN_WORD)
			read_word(&scan, at);
		else if (token->code == TOKEN_STRING)
			scan.body->reads_clock |= is_clock_literal(&scan, at);
		else if (token->text != NULL)
			add_name(&scan.body->operators, token->text);
	}
	return scan.body;
}

List *
function_body_operators(const FunctionBody *body, const List *path)
{
	List *operators = NIL;
	const ListCell *cell;

	foreach (cell, body->operators)
	{
		CatCList *candidates =
			SearchSysCacheList1(OPERNAMENSP, CStringGetDatum(strVal(lfirst(cell))));

		for (int i = 0; i < candidates->n_members; i++)
		{
			Form_pg_operator form = (Form_pg_operator) GETSTRUCT(&candidates->members[i]->tuple);

			if (form->oid >= FirstNormalObjectId &&
				(list_member_oid(path, form->oprnamespace) ||
				 list_member(body->words, makeString(get_namespace_name(form->oprnamespace)))))
				operators = lappend_oid(operators, form->oid);
		}
		ReleaseCatCacheList(candidates);
	}
	return operators;
}

List *
function_body_path(HeapTuple function, const List *callers_path)
{
	bool isnull;
	Datum array = SysCacheGetAttr(PROCOID, function, Anum_pg_proc_proconfig, &isnull);
	List *path = list_copy(callers_path);
	List *names = NIL;
	Datum *settings;
	int count = 0;
	ListCell *cell;

	if (!isnull)
		deconstruct_array(DatumGetArrayTypeP(array), TEXTOID, -1, false, TYPALIGN_INT, &settings,
						  NULL, &count);
	for (int i = 0; i < count; i++)
	{
		char *setting = TextDatumGetCString(settings[i]);

		if (strncmp(setting, PATH_SETTING, strlen(PATH_SETTING)) == 0)
			(void) SplitIdentifierString(setting + strlen(PATH_SETTING), ',', &names);
	}
	foreach (cell, names)
		path = lappend_oid(path, get_namespace_oid(lfirst(cell), true));
	return path;
}
