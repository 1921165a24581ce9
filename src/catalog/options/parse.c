/*
 * parse.c
 *	  Reading flags, numbers, names, and objects with named fields, as people type them.
 */
#include "postgres.h"

#include "common/shortest_dec.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/varlena.h"

#include "catalog/model.h"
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

JsonbValue *
read_flag(const Option *option, JsonbValue *value, const char *zone)
{
	bool flag;

	if (!parse_bool(value_word(option, value), &flag))
		value_reject(option, value, NULL);
	return json_bool(flag);
}

JsonbValue *
read_tracking(const Option *option, JsonbValue *value, const char *zone)
{
	return strcmp(value_word(option, value), "auto") == 0 ? NULL : read_flag(option, value, zone);
}

static JsonbValue *
read_whole_number(const Option *option, JsonbValue *value, int least)
{
	Datum number;

	if (!sql_try_input(INT8OID, value_word(option, value), &number) ||
		DatumGetInt64(number) < least || DatumGetInt64(number) > MAX_COUNT)
		value_reject(option, value,
					 psprintf("It must be a whole number from %d to %d.", least, MAX_COUNT));
	return json_integer(DatumGetInt64(number));
}

JsonbValue *
read_count(const Option *option, JsonbValue *value, const char *zone)
{
	return read_whole_number(option, value, 0);
}

JsonbValue *
read_positive_count(const Option *option, JsonbValue *value, const char *zone)
{
	return read_whole_number(option, value, 1);
}

JsonbValue *
read_row_number(const Option *option, JsonbValue *value, const char *zone)
{
	Datum number;

	if (!sql_try_input(INT8OID, value_word(option, value), &number) || DatumGetInt64(number) < 0)
		value_reject(option, value, "It must be a whole number of rows, and not negative.");
	return json_integer(DatumGetInt64(number));
}

int64
value_row_number(const JsonbValue *value, int64 fallback)
{
	return value != NULL ? strtoi64(json_scalar(value), NULL, 10) : fallback;
}

JsonbValue *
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
	return json_literal(double_to_shortest_decimal(DatumGetFloat8(number) / whole));
}

int
option_choice_number(const Option *option, const char *word)
{
	const char *choice = option->choices;

	for (int number = 1; *choice != '\0'; number++)
	{
		size_t length = strcspn(choice, ",");

		if (strncmp(choice, word, length) == 0 && word[length] == '\0')
			return number;
		choice += length + strspn(choice + length, ", ");
	}
	return 0;
}

JsonbValue *
read_choice(const Option *option, JsonbValue *value, const char *zone)
{
	char *word = value_word(option, value);

	if (option_choice_number(option, word) == 0)
		value_reject(option, value, psprintf("It must be one of: %s.", option->choices));
	return json_string(word);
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

JsonbValue *
read_name(const Option *option, JsonbValue *value, const char *zone)
{
	List *names = split_names(option, value);

	if (list_length(names) != 1)
		value_reject(option, value, "It must name one column.");
	return linitial(names);
}

JsonbValue *
read_names(const Option *option, JsonbValue *value, const char *zone)
{
	List *names = split_names(option, value);

	return names != NIL ? json_array_of(names) : NULL;
}

JsonbValue *
read_vars(const Option *option, JsonbValue *value, const char *zone)
{
	if (!json_is_object(value))
		value_reject(option, value, NULL);
	return value;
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

static const Field *
find_field(const Option *option, JsonbValue *object, const Field *fields, const char *name)
{
	List *known = NIL;

	for (; fields->name != NULL; fields++)
	{
		if (strcmp(fields->name, text_fold(name)) == 0)
			return fields;
		known = lappend(known, unconstify(char *, fields->name));
	}
	value_reject(option, object,
				 psprintf("\"%s\" is not one of its fields: %s.", name, text_join(known, ", ")));
}

JsonbValue *
read_fields(const Option *option, JsonbValue *object, const Field *fields, const char *zone)
{
	JsonMember shorthand = {unconstify(char *, fields->name), object};
	List *members = json_is_object(object) ? json_members(object) : list_make1(&shorthand);
	List *pairs = NIL;

	for (const Field *field = fields; field->name != NULL; field++)
	{
		JsonbValue *json = NULL;
		bool seen = false;
		ListCell *cell;

		foreach (cell, members)
		{
			const JsonMember *member = lfirst(cell);

			if (find_field(option, object, fields, member->key) != field ||
				member->value->type == jbvNull)
				continue;
			if (seen)
				value_reject(option, object, psprintf("It has \"%s\" twice.", field->name));
			seen = true;
			json = field->read(option, member->value, zone);
		}
		if (json != NULL)
			pairs = lappend(pairs, json_pair(field->name, json));
		else if (field->required)
			value_reject(option, object, psprintf("It needs \"%s\".", field->name));
	}
	return json_object_of(pairs);
}

/* SQL text is kept as typed, and parsed where it is used. */
JsonbValue *
read_sql(const Option *option, JsonbValue *value, const char *zone)
{
	if (value->type != jbvString)
		value_reject(option, value, NULL);
	return json_string(text_trim(json_scalar(value)));
}

JsonbValue *
read_each(const Option *option, JsonbValue *value, const char *zone, OptionReader *read)
{
	List *items = NIL;
	ListCell *cell;

	foreach (cell, json_items(value))
		items = lappend(items, read(option, lfirst(cell), zone));
	return items != NIL ? json_array_of(items) : NULL;
}

JsonbValue *
read_sql_list(const Option *option, JsonbValue *value, const char *zone)
{
	return read_each(option, value, zone, read_sql);
}

static JsonbValue *
read_unique(const Option *option, JsonbValue *value, const char *zone)
{
	JsonbValue *flag = read_flag(option, value, zone);

	return flag->val.boolean ? flag : NULL;
}

static JsonbValue *
read_index_type(const Option *option, JsonbValue *value, const char *zone)
{
	const char *type = value_word(option, value);

	return strcmp(type, "btree") != 0 ? json_string(type) : NULL;
}

static JsonbValue *
read_index(const Option *option, JsonbValue *value, const char *zone)
{
	static const Field fields[] = {
		{"columns", read_sql_list, true}, {"unique", read_unique},
		{"type", read_index_type},		  {"where", read_sql},
		{"include", read_names},		  {NULL},
	};

	return read_fields(option, value, fields, zone);
}

JsonbValue *
read_indexes(const Option *option, JsonbValue *value, const char *zone)
{
	return read_each(option, value, zone, read_index);
}

JsonbValue *
read_filter_sources(const Option *option, JsonbValue *value, const char *zone)
{
	static const Field fields[] = {
		{"event_time", read_name, true},
		{"before", read_duration},
		{"after", read_duration},
		{NULL},
	};
	List *pairs = NIL;
	ListCell *cell;

	if (!json_is_object(value))
		value_reject(option, value, NULL);
	foreach (cell, json_members(value))
	{
		const JsonMember *source = lfirst(cell);

		(void) model_parse_name(source->key);
		pairs = lappend(pairs, json_pair(text_trim(source->key),
										 read_fields(option, source->value, fields, zone)));
	}
	return pairs != NIL ? json_object_of(pairs) : NULL;
}
