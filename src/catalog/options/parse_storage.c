/*
 * parse_storage.c
 *	  Reading the options that say how a model's relation is stored, shared and kept fresh.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/value.h"

#include "catalog/options/parse.h"
#include "slice/calendar.h"
#include "util/json.h"
#include "util/strings.h"

#define PRIVILEGES "select, insert, update, delete, truncate, references, trigger"

static JsonbValue *
string_value(const char *text)
{
	return json_root(json_parse(json_string(text)));
}

char *
read_text(const Option *option, JsonbValue *value, const char *zone)
{
	const char *text = json_scalar(value);

	if (text == NULL)
		value_reject(option, value, NULL);
	text = text_trim(text);
	return text[0] != '\0' ? json_string(text) : NULL;
}

/* An object with keys of the user's choice.  A member whose value is null or empty is left out. */
static char *
read_map(const Option *option, JsonbValue *object, const char *zone, OptionReader *read_key,
		 OptionReader *read_value)
{
	List *keys = NIL;
	List *pairs = NIL;
	ListCell *cell;

	if (!json_is_object(object))
		value_reject(option, object, NULL);
	foreach (cell, json_members(object))
	{
		const JsonMember *member = lfirst(cell);
		char *key = read_key(option, string_value(member->key), zone);
		char *json =
			member->value->type != jbvNull ? read_value(option, member->value, zone) : NULL;

		CHECK_FOR_INTERRUPTS();
		if (key == NULL)
			value_reject(option, object, "A key cannot be empty.");
		if (list_member(keys, makeString(key)))
			value_reject(option, object, psprintf("It has the key %s twice.", key));
		keys = lappend(keys, makeString(key));
		if (json != NULL)
			pairs = lappend(pairs, psprintf("%s: %s", key, json));
	}
	return pairs != NIL ? json_object_of(pairs) : NULL;
}

char *
read_labels(const Option *option, JsonbValue *value, const char *zone)
{
	return read_map(option, value, zone, read_text, read_text);
}

/* dbt writes {"description": text}. */
static char *
read_column_comment(const Option *option, JsonbValue *value, const char *zone)
{
	JsonbValue *description = json_is_object(value) && list_length(json_members(value)) == 1
								  ? json_get(value, "description")
								  : NULL;

	return read_text(option, description != NULL ? description : value, zone);
}

char *
read_column_comments(const Option *option, JsonbValue *value, const char *zone)
{
	return read_map(option, value, zone, read_name, read_column_comment);
}

static char *
read_privilege(const Option *option, JsonbValue *value, const char *zone)
{
	Option privilege = *option;

	privilege.choices = PRIVILEGES;
	return read_choice(&privilege, value, zone);
}

char *
read_grants(const Option *option, JsonbValue *value, const char *zone)
{
	return read_map(option, value, zone, read_privilege, read_names);
}

static char *
read_word(const Option *option, JsonbValue *value, const char *zone)
{
	const char *word = value_word(option, value);

	return word[0] != '\0' ? json_string(word) : NULL;
}

/* The server judges the names and the values, when the model is defined. */
char *
read_storage_parameters(const Option *option, JsonbValue *value, const char *zone)
{
	return read_map(option, value, zone, read_word, read_word);
}

/* The names and the values are judged when they are set. */
char *
read_settings(const Option *option, JsonbValue *value, const char *zone)
{
	return read_map(option, value, zone, read_word, read_text);
}

char *
read_configuration_policy(const Option *option, JsonbValue *value, const char *zone)
{
	return strcmp(value_word(option, value), "skip") == 0 ? json_string("continue")
														  : read_choice(option, value, zone);
}

/* A bare number counts minutes, as in dbt's refresh_interval_minutes. */
char *
read_refresh_interval(const Option *option, JsonbValue *value, const char *zone)
{
	const char *word = value_word(option, value);
	bool is_number = word[0] != '\0' && strspn(word, "0123456789.") == strlen(word);
	char *json =
		read_duration(option, is_number ? string_value(psprintf("%s minutes", word)) : value, zone);
	Interval interval = value_interval(json != NULL ? json_root(json_parse(json)) : NULL);

	if (calendar_span(&interval) < USECS_PER_MINUTE)
		value_reject(option, value, "It must be at least one minute.");
	return json;
}
