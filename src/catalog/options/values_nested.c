/*
 * values_nested.c
 *	  Reading options whose values are objects with fields of their own.
 */
#include "postgres.h"

#include "catalog/model.h"
#include "catalog/options/parse.h"
#include "util/json.h"
#include "util/strings.h"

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

char *
read_fields(const Option *option, JsonbValue *object, const Field *fields, const char *zone)
{
	JsonMember shorthand = {unconstify(char *, fields->name), object};
	List *members = json_is_object(object) ? json_members(object) : list_make1(&shorthand);
	List *pairs = NIL;

	for (const Field *field = fields; field->name != NULL; field++)
	{
		char *json = NULL;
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
char *
read_sql(const Option *option, JsonbValue *value, const char *zone)
{
	if (value->type != jbvString)
		value_reject(option, value, NULL);
	return json_string(text_trim(json_scalar(value)));
}

char *
read_each(const Option *option, JsonbValue *value, const char *zone, OptionReader *read)
{
	List *items = NIL;
	ListCell *cell;

	foreach (cell, json_items(value))
		items = lappend(items, read(option, lfirst(cell), zone));
	return items != NIL ? json_array_of(items) : NULL;
}

char *
read_sql_list(const Option *option, JsonbValue *value, const char *zone)
{
	return read_each(option, value, zone, read_sql);
}

static char *
read_unique(const Option *option, JsonbValue *value, const char *zone)
{
	char *flag = read_flag(option, value, zone);

	return strcmp(flag, "true") == 0 ? flag : NULL;
}

static char *
read_index_type(const Option *option, JsonbValue *value, const char *zone)
{
	const char *type = value_word(option, value);

	return strcmp(type, "btree") != 0 ? json_string(type) : NULL;
}

static char *
read_index(const Option *option, JsonbValue *value, const char *zone)
{
	static const Field fields[] = {
		{"columns", read_sql_list, true}, {"unique", read_unique},
		{"type", read_index_type},		  {"where", read_sql},
		{"include", read_names},		  {NULL},
	};

	return read_fields(option, value, fields, zone);
}

char *
read_indexes(const Option *option, JsonbValue *value, const char *zone)
{
	return read_each(option, value, zone, read_index);
}

char *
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
