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

/* These make JSON text from text, from a list of JSON texts, and from a list of json_pair. */
extern char *json_string(const char *text);
extern char *json_pair(const char *key, const char *json);
extern char *json_array_of(const List *items);
extern char *json_object_of(const List *pairs);

#endif
