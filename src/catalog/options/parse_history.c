/*
 * parse_history.c
 *	  Reading the options of histories, in our spelling or in dbt's.
 */
#include "postgres.h"

#include "common/keywords.h"
#include "nodes/value.h"
#include "parser/scanner.h"
#include "utils/builtins.h"

#include "catalog/options/parse.h"
#include "util/json.h"
#include "util/sql.h"
#include "util/strings.h"

/* Keeps an interval as a string, a number as a number.  The watermark's type says which fits. */
JsonbValue *
read_grace(const Option *option, JsonbValue *value, const char *zone)
{
	const char *word = value_word(option, value);
	Datum number;

	if (strspn(word, "0123456789.+") < strlen(word) || !sql_try_input(NUMERICOID, word, &number))
		return read_age(option, value, zone);
	if (strpbrk(word, "123456789") == NULL)
		return json_string(NO_AGE);
	return json_literal(DatumGetCString(
		DirectFunctionCall1(numeric_out, DirectFunctionCall1(numeric_trim_scale, number))));
}

/* Whether a comma after the text would be part of a comment. */
static bool
ends_in_comment(const char *sql)
{
	core_yy_extra_type extra;
	core_yyscan_t scanner;
	core_YYSTYPE value;
	YYLTYPE start;
	int end = (int) strlen(sql);
	bool sees_comma = false;

	if (strstr(sql, "--") == NULL)
		return false;
	scanner = scanner_init(psprintf("%s,", sql), &extra, &ScanKeywords, ScanKeywordTokens);
	while (core_yylex(&value, &start, scanner) != 0)
		sees_comma = start == end;
	scanner_finish(scanner);
	return !sees_comma;
}

/* The items of an ORDER BY, as one string. */
JsonbValue *
read_ordering(const Option *option, JsonbValue *value, const char *zone)
{
	List *items = NIL;
	ListCell *cell;

	foreach (cell, json_items(value))
	{
		const JsonbValue *item = lfirst(cell);

		if (item->type != jbvString || text_trim(json_scalar(item))[0] == '\0')
			value_reject(option, value, NULL);
		if (items != NIL && ends_in_comment(llast(items)))
			llast(items) = psprintf("%s\n", (char *) llast(items));
		items = lappend(items, text_trim(json_scalar(item)));
	}
	return items != NIL ? json_string(text_join(items, ", ")) : NULL;
}

JsonbValue *
read_refusal(const Option *option, JsonbValue *value, const char *zone)
{
	JsonbValue *flag = read_flag(option, value, zone);

	if (flag->val.boolean)
		value_reject(option, value,
					 "It can only refuse a full refresh. A model that is built anew by every run "
					 "has the strategy table.");
	return flag;
}

JsonbValue *
read_meta_columns(const Option *option, JsonbValue *value, const char *zone)
{
	static const Field fields[] = {
		{"valid_from", read_name}, {"valid_to", read_name},	  {"is_deleted", read_name},
		{"scd_id", read_name},	   {"updated_at", read_name}, {NULL},
	};
	List *keys = NIL;
	List *pairs = NIL;
	ListCell *cell;

	if (!json_is_object(value))
		value_reject(option, value, NULL);
	foreach (cell, json_members(value))
	{
		const JsonMember *member = lfirst(cell);
		char *key = text_fold(member->key);

		if (strncmp(key, "dbt_", 4) == 0)
			key += 4;
		if (member->value->type == jbvNull)
			continue;
		if (list_member(keys, makeString(key)))
			value_reject(option, value, psprintf("It has \"%s\" twice.", key));
		keys = lappend(keys, makeString(key));
		pairs = lappend(pairs, json_pair(key, member->value));
	}
	return pairs != NIL ? read_fields(option, json_object_of(pairs), fields, zone) : NULL;
}

/* Whether SQL adds to a time, or takes from it, outside its strings. */
static bool
has_arithmetic(const char *sql)
{
	bool in_string = false;

	for (const char *c = sql; *c != '\0'; c++)
	{
		in_string ^= *c == '\'';
		if (!in_string && (*c == '+' || *c == '-' || strncmp(c, "add", 3) == 0))
			return true;
	}
	return false;
}

/* dbt takes SQL here, such as to_date('9999-12-31'), of which only the quoted time counts. */
JsonbValue *
read_open_end(const Option *option, JsonbValue *value, const char *zone)
{
	char *word = value_word(option, value);
	char *quote = strchr(word, '\'');

	if (quote != NULL && has_arithmetic(word))
		value_reject(option, value, "It must be one time, and not a calculation.");
	if (quote != NULL)
		word = pnstrdup(quote + 1, strcspn(quote + 1, "'"));
	if (strcmp(word, "infinity") == 0)
		return json_string(word);
	return read_time(option, json_string(word), zone);
}
