/*
 * values_partition.c
 *	  Reading the option that says how a table is partitioned.
 *
 * Its canonical form has a field and, as far as they apply, a granularity or an interval, a start
 * and an end.  dbt's data_type and range are folded into those.
 */
#include "postgres.h"

#include "catalog/options/parse.h"
#include "util/json.h"
#include "util/sql.h"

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

static char *
read_integer(const Option *option, JsonbValue *value, const char *zone)
{
	return psprintf(INT64_FORMAT, parse_integer(option, value));
}

static char *
read_width(const Option *option, JsonbValue *value, const char *zone)
{
	int64 width = parse_integer(option, value);

	if (width < 1 || width > MAX_INTERVAL)
		value_reject(option, value, "The interval must be from 1 to 10^18.");
	return read_integer(option, value, zone);
}

static char *
read_range(const Option *option, JsonbValue *value, const char *zone)
{
	static const Field fields[] = {
		{"interval", read_width, true}, {"start", read_integer}, {"end", read_integer}, {NULL}};

	return read_fields(option, value, fields, zone);
}

/* Gives the method that the type's name stands for. */
static char *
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

	if (outer != NULL && inner != NULL && strcmp(json_source(outer), json_source(inner)) != 0)
		value_reject(option, typed, psprintf("It has two values for \"%s\".", name));
	return outer != NULL ? outer : inner;
}

static List *
add_pair(List *pairs, const char *name, JsonbValue *value)
{
	return value != NULL ? lappend(pairs, json_pair(name, json_source(value))) : pairs;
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

char *
read_partition_by(const Option *option, JsonbValue *value, const char *zone)
{
	static const Field known[] = {
		{"field", read_name, true}, {"granularity", read_size},
		{"interval", read_width},	{"start", read_integer},
		{"end", read_integer},		{"data_type", read_data_type},
		{"range", read_range},		{NULL},
	};
	JsonbValue *fields = json_root(json_parse(read_fields(option, value, known, zone)));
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
