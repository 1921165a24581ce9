/*
 * json.h
 *	  Reading and writing small JSON values.  A NULL pointer stands for a missing value.
 */
#ifndef INCR_UTIL_JSON_H
#define INCR_UTIL_JSON_H

#include "nodes/pg_list.h"
#include "utils/jsonb.h"

typedef struct JsonMember
{
	char *key;
	JsonbValue *value;
} JsonMember;

extern Jsonb *json_parse(const char *text);
extern JsonbValue *json_root(Jsonb *document);
extern Jsonb *json_merge(Jsonb *object, Jsonb *overrides); /* either may be NULL */

extern bool json_is_object(const JsonbValue *value);
extern bool json_is_array(const JsonbValue *value);
extern JsonbValue *json_get(const JsonbValue *object, const char *key);
extern List *json_members(const JsonbValue *object); /* of JsonMember */
extern List *json_items(JsonbValue *value); /* of an array; any other value is its own one item */

extern char *json_scalar(const JsonbValue *value); /* its text; NULL for a null or a container */
extern char *json_source(JsonbValue *value);	   /* as JSON */
extern bool json_equal(JsonbValue *a, JsonbValue *b);

/* Each makes a value in the current memory context, with a copy of all that it is given. */
extern JsonbValue *json_literal(const char *source); /* from JSON text */
extern JsonbValue *json_null(void);
extern JsonbValue *json_bool(bool flag);
extern JsonbValue *json_integer(int64 number);
extern JsonbValue *json_string(const char *text);
extern JsonbValue *json_array_of(const List *items); /* of JsonbValue */
extern JsonbValue *
json_object_of(const List *members); /* of JsonMember; a repeated key's last wins */
extern JsonbValue *json_object_with(const char *key, JsonbValue *value);

extern JsonMember *json_pair(const char *key, JsonbValue *value);

#endif
