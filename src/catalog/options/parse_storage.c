/*
 * parse_storage.c
 *	  Reading the options that configure a model's relation: its partitions, cold storage, grants,
 *	  comments and so on.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/value.h"

#include "catalog/options/parse.h"
#include "slice/calendar.h"
#include "util/json.h"
#include "util/sql.h"
#include "util/strings.h"

#define PRIVILEGES "select, insert, update, delete, truncate, references, trigger"

JsonbValue *
read_text(const Option *option, JsonbValue *value, const char *zone)
{
	const char *text = json_scalar(value);

	if (text == NULL)
		value_reject(option, value, NULL);
	text = text_trim(text);
	return text[0] != '\0' ? json_string(text) : NULL;
}

/* An object with keys of the user's choice.  A member whose value is null or empty is left out. */
static JsonbValue *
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
		char *key = json_scalar(read_key(option, json_string(member->key), zone));
		JsonbValue *json =
			member->value->type != jbvNull ? read_value(option, member->value, zone) : NULL;

		CHECK_FOR_INTERRUPTS();
		if (key == NULL)
			value_reject(option, object, "A key cannot be empty.");
		if (list_member(keys, makeString(key)))
			value_reject(option, object,
						 psprintf("It has the key %s twice.", json_source(json_string(key))));
		keys = lappend(keys, makeString(key));
		if (json != NULL)
			pairs = lappend(pairs, json_pair(key, json));
	}
	return pairs != NIL ? json_object_of(pairs) : NULL;
}

JsonbValue *
read_labels(const Option *option, JsonbValue *value, const char *zone)
{
	return read_map(option, value, zone, read_text, read_text);
}

/* dbt writes {"description": text}. */
static JsonbValue *
read_column_comment(const Option *option, JsonbValue *value, const char *zone)
{
	JsonbValue *description = json_is_object(value) && list_length(json_members(value)) == 1
								  ? json_get(value, "description")
								  : NULL;

	return read_text(option, description != NULL ? description : value, zone);
}

JsonbValue *
read_column_comments(const Option *option, JsonbValue *value, const char *zone)
{
	return read_map(option, value, zone, read_name, read_column_comment);
}

static JsonbValue *
read_privilege(const Option *option, JsonbValue *value, const char *zone)
{
	Option privilege = *option;

	privilege.choices = PRIVILEGES;
	return read_choice(&privilege, value, zone);
}

JsonbValue *
read_grants(const Option *option, JsonbValue *value, const char *zone)
{
	return read_map(option, value, zone, read_privilege, read_names);
}

static JsonbValue *
read_word(const Option *option, JsonbValue *value, const char *zone)
{
	const char *word = value_word(option, value);

	return word[0] != '\0' ? json_string(word) : NULL;
}

/* The server checks the names and the values, when the model is defined. */
JsonbValue *
read_storage_parameters(const Option *option, JsonbValue *value, const char *zone)
{
	return read_map(option, value, zone, read_word, read_word);
}

/* The names and the values are checked when they are set. */
JsonbValue *
read_settings(const Option *option, JsonbValue *value, const char *zone)
{
	return read_map(option, value, zone, read_word, read_text);
}

JsonbValue *
read_configuration_policy(const Option *option, JsonbValue *value, const char *zone)
{
	return strcmp(value_word(option, value), "skip") == 0 ? json_string("continue")
														  : read_choice(option, value, zone);
}

/* A bare number counts minutes, as in dbt's refresh_interval_minutes. */
JsonbValue *
read_refresh_interval(const Option *option, JsonbValue *value, const char *zone)
{
	const char *word = value_word(option, value);
	bool is_number = word[0] != '\0' && strspn(word, "0123456789.") == strlen(word);
	JsonbValue *json =
		read_duration(option, is_number ? json_string(psprintf("%s minutes", word)) : value, zone);
	Interval interval = value_interval(json);

	if (calendar_span(&interval) < USECS_PER_MINUTE)
		value_reject(option, value, "It must be at least one minute.");
	return json;
}

/*
 * Reading the option that says how a table is partitioned.
 *
 * Its canonical form has a field and, as far as they apply, a granularity or an interval, a start
 * and an end.  dbt's data_type and range are folded into those.
 */

#define MAX_INTERVAL INT64CONST(1000000000000000000)

static int64
parse_integer(const Option *option, JsonbValue *value)
{
	Datum number;

	if (!sql_try_input(INT8OID, value_word(option, value), &number))
		value_reject(option, value,
					 "\"interval\", \"start\" and \"end\" take whole numbers. A length of time "
					 "goes in \"granularity\".");
	return DatumGetInt64(number);
}

static JsonbValue *
read_integer(const Option *option, JsonbValue *value, const char *zone)
{
	return json_integer(parse_integer(option, value));
}

static JsonbValue *
read_width(const Option *option, JsonbValue *value, const char *zone)
{
	int64 width = parse_integer(option, value);

	if (width < 1 || width > MAX_INTERVAL)
		value_reject(option, value, "The interval must be from 1 to 10^18.");
	return read_integer(option, value, zone);
}

static JsonbValue *
read_range(const Option *option, JsonbValue *value, const char *zone)
{
	static const Field fields[] = {
		{"interval", read_width, true}, {"start", read_integer}, {"end", read_integer}, {NULL}};

	return read_fields(option, value, fields, zone);
}

/* Gives the method that the type's name stands for. */
static JsonbValue *
read_data_type(const Option *option, JsonbValue *value, const char *zone)
{
	static const char *const methods[][2] = {
		{"date", "time"},	   {"timestamp", "time"}, {"timestamptz", "time"},
		{"datetime", "time"},  {"int64", "number"},	  {"int", "number"},
		{"integer", "number"}, {"bigint", "number"},  {"smallint", "number"},
		{"string", "list"},	   {"text", "list"},	  {"boolean", "list"},
	};
	const char *word = value_word(option, value);

	for (size_t i = 0; i < lengthof(methods); i++)
	{
		if (strcmp(word, methods[i][0]) == 0)
			return json_string(methods[i][1]);
	}
	value_reject(option, value,
				 "\"data_type\" is date, timestamp, int64 or string, and may be left out.");
}

/* A field of an integer range, which may stand by itself or inside "range". */
static JsonbValue *
range_field(const Option *option, JsonbValue *typed, const JsonbValue *fields, const char *name)
{
	JsonbValue *outer = json_get(fields, name);
	JsonbValue *inner = json_get(json_get(fields, "range"), name);

	if (outer != NULL && inner != NULL && !json_equal(outer, inner))
		value_reject(option, typed, psprintf("It has two values for \"%s\".", name));
	return outer != NULL ? outer : inner;
}

static List *
add_pair(List *pairs, const char *name, JsonbValue *value)
{
	return value != NULL ? lappend(pairs, json_pair(name, value)) : pairs;
}

static List *
range_pairs(const Option *option, JsonbValue *typed, const JsonbValue *fields)
{
	JsonbValue *interval = range_field(option, typed, fields, "interval");
	JsonbValue *start = range_field(option, typed, fields, "start");
	JsonbValue *end = range_field(option, typed, fields, "end");

	if (interval == NULL && (start != NULL || end != NULL))
		value_reject(option, typed, "An integer range needs \"interval\".");
	if (start != NULL && end != NULL && parse_integer(option, start) >= parse_integer(option, end))
		value_reject(option, typed, "\"start\" must be less than \"end\".");
	return add_pair(add_pair(add_pair(NIL, "interval", interval), "start", start), "end", end);
}

JsonbValue *
read_partition_by(const Option *option, JsonbValue *value, const char *zone)
{
	static const Field known[] = {
		{"field", read_name, true}, {"granularity", read_size},
		{"interval", read_width},	{"start", read_integer},
		{"end", read_integer},		{"data_type", read_data_type},
		{"range", read_range},		{NULL},
	};
	JsonbValue *fields = read_fields(option, value, known, zone);
	JsonbValue *granularity = json_get(fields, "granularity");
	const char *declared = json_scalar(json_get(fields, "data_type"));
	List *pairs = range_pairs(option, value, fields);
	const char *method = granularity != NULL ? "time" : pairs != NIL ? "number" : NULL;

	if (granularity != NULL && pairs != NIL)
		value_reject(option, value,
					 "\"granularity\" is for a time and \"interval\" for an integer; give one.");
	if (declared != NULL && method != NULL && strcmp(declared, method) != 0)
		value_reject(option, value,
					 psprintf("Its \"data_type\" does not go with \"%s\".",
							  granularity != NULL ? "granularity" : "interval"));
	if (declared != NULL && method == NULL && strcmp(declared, "number") == 0)
		value_reject(option, value, "An integer range needs \"interval\".");
	if (declared != NULL && method == NULL && strcmp(declared, "time") == 0)
		pairs = list_make1(json_pair("granularity", json_string("day")));

	pairs = add_pair(pairs, "granularity", granularity);
	return json_object_of(add_pair(pairs, "field", json_get(fields, "field")));
}

/*
 * Reading the option cold_storage.
 *
 * Its canonical form has "after" and "action" and, as far as they apply, "tablespace" or "schema".
 */

static void
check_place(const Option *option, JsonbValue *typed, const JsonbValue *fields, const char *place,
			const char *action)
{
	if (json_get(fields, place) != NULL &&
		strcmp(json_scalar(json_get(fields, "action")), action) != 0)
		value_reject(option, typed,
					 psprintf("\"%s\" goes only with the action \"%s\".", place, action));
}

JsonbValue *
read_cold_storage(const Option *option, JsonbValue *value, const char *zone)
{
	static const Field known[] = {
		{"after", read_age, true},
		{"action", read_choice},
		{"tablespace", read_name},
		{"schema", read_name},
		{NULL},
	};
	JsonbValue *fields =
		json_root(json_merge(json_parse("{\"action\": \"freeze\"}"),
							 JsonbValueToJsonb(read_fields(option, value, known, zone))));

	check_place(option, value, fields, "tablespace", "move");
	check_place(option, value, fields, "schema", "detach");
	if (strcmp(json_scalar(json_get(fields, "action")), "move") == 0 &&
		json_get(fields, "tablespace") == NULL)
		value_reject(option, value, "The action \"move\" needs \"tablespace\".");
	return fields;
}
