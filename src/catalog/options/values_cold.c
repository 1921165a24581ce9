/*
 * values_cold.c
 *	  Reading the option cold_storage.
 *
 * Its canonical form has "after" and "action" and, as far as they apply, "tablespace" or "schema".
 */
#include "postgres.h"

#include "catalog/options/parse.h"
#include "util/json.h"

static void
check_place(const Option *option, JsonbValue *typed, const JsonbValue *fields, const char *place,
			const char *action)
{
	if (json_get(fields, place) != NULL &&
		strcmp(json_scalar(json_get(fields, "action")), action) != 0)
		value_reject(option, typed,
					 psprintf("\"%s\" goes only with the action \"%s\".", place, action));
}

char *
read_cold_storage(const Option *option, JsonbValue *value, const char *zone)
{
	static const Field known[] = {
		{"after", read_age, true},
		{"action", read_choice},
		{"tablespace", read_name},
		{"schema", read_name},
		{NULL},
	};
	JsonbValue *fields = json_root(json_merge(json_parse("{\"action\": \"freeze\"}"),
											  json_parse(read_fields(option, value, known, zone))));

	check_place(option, value, fields, "tablespace", "move");
	check_place(option, value, fields, "schema", "detach");
	if (strcmp(json_scalar(json_get(fields, "action")), "move") == 0 &&
		json_get(fields, "tablespace") == NULL)
		value_reject(option, value, "The action \"move\" needs \"tablespace\".");
	return json_source(fields);
}
