/*
 * json.c
 *	  Reading and writing small JSON values.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/numeric.h"

#include "util/compat.h"
#include "util/json.h"

Jsonb *
json_parse(const char *text)
{
	return DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum(text)));
}

JsonbValue *
json_root(Jsonb *document)
{
	JsonbValue *value;

	if (document == NULL)
		return NULL;
	value = palloc(sizeof(JsonbValue));
	if (!JsonbExtractScalar(&document->root, value))
		JsonbToJsonbValue(document, value);
	return value;
}

Jsonb *
json_merge(Jsonb *object, Jsonb *overrides)
{
	if (object == NULL || overrides == NULL)
		return object != NULL ? object : overrides;
	return DatumGetJsonbP(
		DirectFunctionCall2(jsonb_concat, JsonbPGetDatum(object), JsonbPGetDatum(overrides)));
}

bool
json_is_object(const JsonbValue *value)
{
	return value != NULL && value->type == jbvBinary &&
		   JsonContainerIsObject(value->val.binary.data);
}

bool
json_is_array(const JsonbValue *value)
{
	return value != NULL && value->type == jbvBinary &&
		   JsonContainerIsArray(value->val.binary.data);
}

JsonbValue *
json_get(const JsonbValue *object, const char *key)
{
	if (!json_is_object(object))
		return NULL;
	return getKeyJsonValueFromContainer(object->val.binary.data, key, (int) strlen(key), NULL);
}

List *
json_members(const JsonbValue *object)
{
	List *members = NIL;
	JsonbIterator *iterator;
	JsonbIteratorToken token;
	JsonbValue key;

	if (!json_is_object(object))
		return NIL;
	iterator = JsonbIteratorInit(object->val.binary.data);
	while ((token = JsonbIteratorNext(&iterator, &key, true)) != WJB_DONE)
	{
		JsonMember *member;

		if (token != WJB_KEY)
			continue;
		member = palloc(sizeof(JsonMember));
		member->key = json_scalar(&key);
		member->value = palloc(sizeof(JsonbValue));
		JsonbIteratorNext(&iterator, member->value, true);
		members = lappend(members, member);
	}
	return members;
}

List *
json_items(JsonbValue *value)
{
	List *items = NIL;

	if (!json_is_array(value))
		return value != NULL ? list_make1(value) : NIL;
	for (uint32 i = 0; i < JsonContainerSize(value->val.binary.data); i++)
		items = lappend(items, getIthJsonbValueFromContainer(value->val.binary.data, i));
	return items;
}

/* The loops over what a user has listed all come through here, so they can be cancelled. */
char *
json_scalar(const JsonbValue *value)
{
	CHECK_FOR_INTERRUPTS();
	if (value == NULL)
		return NULL;
	switch (value->type)
	{
		case jbvString:
			return pnstrdup(value->val.string.val, value->val.string.len);
		case jbvNumeric:
			return numeric_normalize(value->val.numeric);
		case jbvBool:
			return pstrdup(value->val.boolean ? "true" : "false");
		default:
			return NULL;
	}
}

char *
json_source(JsonbValue *value)
{
	Jsonb *document = JsonbValueToJsonb(value);

	return JsonbToCString(NULL, &document->root, VARSIZE(document));
}

bool
json_equal(JsonbValue *a, JsonbValue *b)
{
	return strcmp(json_source(a), json_source(b)) == 0;
}

static JsonbValue *
copy_value(JsonbValue value)
{
	return memcpy(palloc(sizeof(value)), &value, sizeof(value));
}

JsonbValue *
json_literal(const char *source)
{
	return json_root(json_parse(source));
}

JsonbValue *
json_null(void)
{
	return copy_value((JsonbValue){.type = jbvNull});
}

JsonbValue *
json_bool(bool flag)
{
	return copy_value((JsonbValue){.type = jbvBool, .val.boolean = flag});
}

JsonbValue *
json_integer(int64 number)
{
	return copy_value((JsonbValue){.type = jbvNumeric, .val.numeric = int64_to_numeric(number)});
}

JsonbValue *
json_string(const char *text)
{
	return copy_value(
		(JsonbValue){.type = jbvString, .val.string = {(int) strlen(text), pstrdup(text)}});
}

JsonMember *
json_pair(const char *key, JsonbValue *value)
{
	JsonMember *member = palloc(sizeof(JsonMember));

	*member = (JsonMember){pstrdup(key), value};
	return member;
}

JsonbValue *
json_array_of(const List *items)
{
	JsonbParseState *state = NULL;
	const ListCell *cell;

	pushJsonbValue(&state, WJB_BEGIN_ARRAY, NULL);
	foreach (cell, items)
		pushJsonbValue(&state, WJB_ELEM, lfirst(cell));
	return json_root(JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_ARRAY, NULL)));
}

JsonbValue *
json_object_of(const List *members)
{
	JsonbParseState *state = NULL;
	const ListCell *cell;

	pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
	foreach (cell, members)
	{
		const JsonMember *member = lfirst(cell);

		pushJsonbValue(&state, WJB_KEY, json_string(member->key));
		pushJsonbValue(&state, WJB_VALUE, member->value);
	}
	return json_root(JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_OBJECT, NULL)));
}

JsonbValue *
json_object_with(const char *key, JsonbValue *value)
{
	return json_object_of(list_make1(json_pair(key, value)));
}
