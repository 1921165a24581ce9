/*
 * hashes.c
 *	  The hashes of a model's query that are stored with its built definition.
 */
#include "postgres.h"

#include "analyze/fingerprint.h"
#include "plan/definition/hashes.h"
#include "util/json.h"
#include "util/scope.h"

typedef struct RemakeContext
{
	const Model *model;
	Jsonb *old;
	Jsonb *hashes;
} RemakeContext;

static JsonbValue *
member_of(Jsonb *hashes, const char *member)
{
	return json_get(json_root(hashes), member);
}

static bool
same_json(JsonbValue *a, JsonbValue *b)
{
	return a == NULL || b == NULL ? a == b : json_equal(a, b);
}

static bool
same_vars(Jsonb *a, Jsonb *b)
{
	return same_json(json_root(a), json_root(b));
}

static char *
hexadecimal(uint64 hash)
{
	return psprintf("%llx", (unsigned long long) hash);
}

static char *
value_hash(const ModelQuery *query, const char *name)
{
	return hexadecimal(fingerprint_of_value(query, name));
}

static JsonbValue *
hash_each_column(const ModelQuery *query, char *(*hash)(const ModelQuery *, const char *) )
{
	List *pairs = NIL;

	for (int i = 0; i < query->columns->natts; i++)
	{
		const char *name = NameStr(TupleDescAttr(query->columns, i)->attname);

		pairs = lappend(pairs, json_pair(name, json_string(hash(query, name))));
	}
	return json_object_of(pairs);
}

bool
hashes_have(Jsonb *hashes, const char *member, const char *hash)
{
	const char *own = json_scalar(member_of(hashes, member));

	return own != NULL && strcmp(own, hash) == 0;
}

/* The hashes of each column are slow to make, so they come from old where they can. */
static Jsonb *
hash_query(const Model *model, const ModelQuery *query, const char *under_vars, Jsonb *old)
{
	uint64 objects;
	const char *whole = query_fingerprint(query, &objects);
	const char *stored = hexadecimal(fingerprint_as_stored(query));
	bool same = hashes_have(old, HASH_QUERY, whole);
	List *pairs =
		list_make5(json_pair(HASH_QUERY, json_string(whole)),
				   json_pair(HASH_OBJECTS, json_string(hexadecimal(objects))),
				   json_pair(HASH_STORED, json_string(stored)),
				   json_pair(HASH_ROWS, same ? member_of(old, HASH_ROWS)
											 : json_string(fingerprint_of_column(query, NULL))),
				   json_pair(HASH_COLUMNS, same ? member_of(old, HASH_COLUMNS)
												: hash_each_column(query, fingerprint_of_column)));

	if (under_vars != NULL && strcmp(under_vars, whole) != 0)
		pairs = lappend(pairs, json_pair(HASH_VARS, json_string(under_vars)));
	if (model->strategy->keeps_rows)
		pairs = lappend(pairs, json_pair(HASH_VALUES, hashes_have(old, HASH_STORED, stored) &&
															  member_of(old, HASH_VALUES) != NULL
														  ? member_of(old, HASH_VALUES)
														  : hash_each_column(query, value_hash)));
	return JsonbValueToJsonb(json_object_of(pairs));
}

static ModelQuery *
analyze_with_own_vars(const Model *model)
{
	return query_analyze(model->query, &(MacroValues){.vars = model->options.vars});
}

static void
remake(void *arg)
{
	RemakeContext *context = arg;
	SavedContext scope = model_enter(context->model);

	context->hashes =
		hash_query(context->model, analyze_with_own_vars(context->model), NULL, context->old);
	scope_leave(scope);
}

/* NULL if the query fails. */
static Jsonb *
try_to_hash(const Model *model, Jsonb *old)
{
	RemakeContext context = {model, old, NULL};
	ErrorData *error = try_in_subxact(remake, &context);

	if (error != NULL && failure_is_contention(error))
		ReThrowError(error);
	return context.hashes;
}

Jsonb *
hashes_make(const CompiledModel *compiled, const BuiltDefinition *built)
{
	const Model *model = compiled->model;
	const ModelQuery *query = compiled->declared;
	Jsonb *own_vars = model->options.vars;
	Jsonb *old =
		built != NULL && built->server == built_definition_this_server() ? built->hashes : NULL;

	/* Once incremental_query has taken over, the sources of the first build may be gone. */
	if (query == NULL && built != NULL && strcmp(built->model.query, model->query) == 0)
	{
		Jsonb *hashes = try_to_hash(model, old);

		return hashes != NULL ? hashes : built->hashes;
	}
	if (query == NULL)
		return hash_query(model, analyze_with_own_vars(model), NULL, old);
	if (!query->uses_vars ||
		same_vars(own_vars, compiled->macro_values != NULL ? compiled->macro_values->vars : NULL))
		return hash_query(model, query, NULL, old);
	return hash_query(model, analyze_with_own_vars(model), query_fingerprint(query, NULL), old);
}

Jsonb *
hashes_remake(const BuiltDefinition *built)
{
	return try_to_hash(&built->model, NULL);
}

bool
hashes_differ(Jsonb *a, Jsonb *b, const char *member)
{
	return !same_json(member_of(a, member), member_of(b, member));
}

bool
hashes_differ_by_vars(Jsonb *a, Jsonb *b)
{
	JsonbValue *of_a = member_of(a, HASH_VARS);
	JsonbValue *of_b = member_of(b, HASH_VARS);

	return (of_a != NULL || of_b != NULL) &&
		   !same_json(of_a != NULL ? of_a : member_of(a, HASH_QUERY),
					  of_b != NULL ? of_b : member_of(b, HASH_QUERY));
}

List *
hashes_changed_columns(Jsonb *a, Jsonb *b, const char *member)
{
	List *names = NIL;
	ListCell *cell;

	foreach (cell, json_members(member_of(b, member)))
	{
		const JsonMember *column = lfirst(cell);
		JsonbValue *other = json_get(member_of(a, member), column->key);

		if (other != NULL && !same_json(other, column->value))
			names = lappend(names, column->key);
	}
	return names;
}

bool
hashes_have_column(Jsonb *hashes, const char *name)
{
	return json_get(member_of(hashes, HASH_COLUMNS), name) != NULL;
}
