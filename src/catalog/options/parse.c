/*
 * parse.c
 *	  Reading flags, numbers and names as people type them.
 */
#include "postgres.h"

#include "common/shortest_dec.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/varlena.h"

#include "catalog/options/parse.h"
#include "util/json.h"
#include "util/sql.h"
#include "util/strings.h"

#define MAX_COUNT 100000

void
value_reject(const Option *option, JsonbValue *value, const char *detail)
{
	ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("invalid value for option \"%s\": %s", option->name, json_source(value)),
					detail ? errdetail("%s", detail) : 0,
					errhint("It takes a value such as %s.", option->example)));
}

char *
value_word(const Option *option, JsonbValue *value)
{
	const char *text = json_scalar(value);

	if (text == NULL)
		value_reject(option, value, NULL);
	return text_fold(text);
}

char *
read_flag(const Option *option, JsonbValue *value, const char *zone)
{
	bool flag;

	if (!parse_bool(value_word(option, value), &flag))
		value_reject(option, value, NULL);
	return pstrdup(flag ? "true" : "false");
}

char *
read_tracking(const Option *option, JsonbValue *value, const char *zone)
{
	return strcmp(value_word(option, value), "auto") == 0 ? NULL : read_flag(option, value, zone);
}

static char *
read_whole_number(const Option *option, JsonbValue *value, int least)
{
	Datum number;

	if (!sql_try_input(INT8OID, value_word(option, value), &number) ||
		DatumGetInt64(number) < least || DatumGetInt64(number) > MAX_COUNT)
		value_reject(option, value,
					 psprintf("It must be a whole number from %d to %d.", least, MAX_COUNT));
	return psprintf("%d", (int) DatumGetInt64(number));
}

char *
read_count(const Option *option, JsonbValue *value, const char *zone)
{
	return read_whole_number(option, value, 0);
}

char *
read_positive_count(const Option *option, JsonbValue *value, const char *zone)
{
	return read_whole_number(option, value, 1);
}

char *
read_row_number(const Option *option, JsonbValue *value, const char *zone)
{
	Datum number;

	if (!sql_try_input(INT8OID, value_word(option, value), &number) || DatumGetInt64(number) < 0)
		value_reject(option, value, "It must be a whole number of rows, and not negative.");
	return psprintf(INT64_FORMAT, DatumGetInt64(number));
}

int64
value_row_number(const JsonbValue *value, int64 fallback)
{
	return value != NULL ? strtoi64(json_scalar(value), NULL, 10) : fallback;
}

char *
read_share(const Option *option, JsonbValue *value, const char *zone)
{
	char *word = value_word(option, value);
	size_t length = strlen(word);
	double whole = 1;
	Datum number;

	if (length > 0 && word[length - 1] == '%')
	{
		word[length - 1] = '\0';
		whole = 100;
	}
	if (!sql_try_input(FLOAT8OID, word, &number) ||
		!(DatumGetFloat8(number) >= 0 && DatumGetFloat8(number) <= whole))
		value_reject(option, value, "It must be a share from 0 to 1.");
	return double_to_shortest_decimal(DatumGetFloat8(number) / whole);
}

char *
read_choice(const Option *option, JsonbValue *value, const char *zone)
{
	char *word = value_word(option, value);
	List *choices;
	ListCell *cell;

	(void) SplitIdentifierString(pstrdup(option->choices), ',', &choices);
	foreach (cell, choices)
	{
		if (strcmp(lfirst(cell), word) == 0)
			return json_string(word);
	}
	value_reject(option, value, psprintf("It must be one of: %s.", option->choices));
}

/* The identifiers in a value, each as JSON and quoted if it needs it, without repeats. */
static List *
split_names(const Option *option, JsonbValue *value)
{
	List *seen = NIL;
	List *result = NIL;
	ListCell *item;

	foreach (item, json_items(value))
	{
		JsonbValue *text = lfirst(item);
		List *names;
		ListCell *cell;

		if (text->type != jbvString || !SplitIdentifierString(json_scalar(text), ',', &names))
			value_reject(option, value,
						 "Names are read as SQL identifiers: commas go between them, and double "
						 "quotes around one that has spaces or capitals.");
		foreach (cell, names)
		{
			String *name = makeString(lfirst(cell));

			CHECK_FOR_INTERRUPTS();
			if (name->sval[0] == '\0')
				value_reject(option, value, "A name cannot be empty.");
			if (!list_member(seen, name))
				result = lappend(result, json_string(quote_identifier(name->sval)));
			seen = lappend(seen, name);
		}
	}
	return result;
}

char *
read_name(const Option *option, JsonbValue *value, const char *zone)
{
	List *names = split_names(option, value);

	if (list_length(names) != 1)
		value_reject(option, value, "It must name one column.");
	return linitial(names);
}

char *
read_names(const Option *option, JsonbValue *value, const char *zone)
{
	List *names = split_names(option, value);

	return names != NIL ? json_array_of(names) : NULL;
}

char *
read_vars(const Option *option, JsonbValue *value, const char *zone)
{
	if (!json_is_object(value))
		value_reject(option, value, NULL);
	return json_source(value);
}

List *
value_names(JsonbValue *value)
{
	List *result = NIL;
	ListCell *item;

	foreach (item, json_items(value))
	{
		List *names;

		if (!SplitIdentifierString(json_scalar(lfirst(item)), ',', &names))
			elog(ERROR, "malformed name in a model's options");
		result = list_concat(result, names);
	}
	return result;
}
