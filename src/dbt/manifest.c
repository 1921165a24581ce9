/*
 * manifest.c
 *	  Reading the nodes of dbt's manifest.json, and the edges between them.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "catalog/model.h"
#include "dbt/manifest.h"

const char *
manifest_text(const JsonbValue *object, const char *key)
{
	const char *text = json_scalar(json_get(object, key));

	return text != NULL ? text : "";
}

const char *
manifest_text_or(const JsonbValue *object, const char *key, const char *fallback)
{
	const char *text = manifest_text(object, key);

	return text[0] != '\0' ? text : fallback;
}

bool
manifest_says(const JsonbValue *object, const char *key, const char *text)
{
	return strcmp(manifest_text(object, key), text) == 0;
}

JsonbValue *
manifest_value(const JsonbValue *object, const char *key)
{
	JsonbValue *value = json_get(object, key);

	if (value != NULL && value->type == jbvBinary)
		return JsonContainerSize(value->val.binary.data) > 0 ? value : NULL;
	return manifest_says(object, key, "") ? NULL : value;
}

bool
node_is(const DbtNode *node, const char *kind)
{
	return strcmp(node->kind, kind) == 0;
}

bool
node_is_ephemeral(const DbtNode *node)
{
	return manifest_says(node->config, "materialized", "ephemeral");
}

bool
node_is_disabled(const DbtNode *node)
{
	return manifest_says(node->config, "enabled", "false");
}

bool
node_is_named(const DbtNode *node, const char *name)
{
	const char *dot = strrchr(node->id, '.');

	return strcmp(manifest_text_or(node->json, "name", dot != NULL ? dot + 1 : ""), name) == 0;
}

List *
node_with_inlined(const DbtNode *node)
{
	List *nodes = list_make1(unconstify(DbtNode *, node));

	for (int i = 0; i < list_length(nodes); i++)
	{
		ListCell *cell;

		CHECK_FOR_INTERRUPTS();
		foreach (cell, ((DbtNode *) list_nth(nodes, i))->parents)
		{
			if (node_is_ephemeral(lfirst(cell)))
				nodes = list_append_unique_ptr(nodes, lfirst(cell));
		}
	}
	return nodes;
}

List *
node_inputs(const DbtNode *node)
{
	List *inputs = NIL;
	ListCell *reader;
	ListCell *parent;

	foreach (reader, node_with_inlined(node))
	{
		foreach (parent, ((DbtNode *) lfirst(reader))->parents)
		{
			if (!node_is_ephemeral(lfirst(parent)) && !node_is(lfirst(parent), "function"))
				inputs = list_append_unique_ptr(inputs, lfirst(parent));
		}
	}
	return inputs;
}

const char *
node_relation_text(const DbtNode *node)
{
	const char *database = manifest_text(node->json, "database");
	const char *prefix =
		node->relation[0] == '"' ? psprintf("\"%s\".", database) : psprintf("%s.", database);

	return node->relation +
		   (strncmp(node->relation, prefix, strlen(prefix)) == 0 ? strlen(prefix) : 0);
}

RangeVar *
node_relation(const DbtNode *node)
{
	return model_parse_name(node_relation_text(node));
}

static int
compare_ids(const void *a, const void *b)
{
	return strcmp(((const DbtNode *) a)->id, ((const DbtNode *) b)->id);
}

DbtNode *
manifest_find(const Manifest *manifest, const char *id)
{
	return bsearch(&(DbtNode){.id = id}, manifest->nodes, manifest->count, sizeof(DbtNode),
				   compare_ids);
}

static void
check_document(const JsonbValue *root, const char *argument)
{
	const JsonbValue *metadata = json_get(root, "metadata");

	if (strstr(manifest_text(metadata, "dbt_schema_version"), "/manifest/") == NULL ||
		!json_is_object(json_get(root, "nodes")))
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("%s is not a manifest of dbt", argument),
						errhint("Pass the contents of target/manifest.json.")));
	if (!manifest_says(metadata, "adapter_type", "postgres"))
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("%s was compiled for adapter \"%s\"", argument,
							   manifest_text(metadata, "adapter_type")),
						errdetail("Its SQL and its strategies are those of another database."),
						errhint("Compile the project with a target of type postgres.")));
}

static void
link_node(const Manifest *manifest, DbtNode *node)
{
	ListCell *cell;

	foreach (cell, json_items(json_get(json_get(node->json, "depends_on"), "nodes")))
	{
		const char *id = json_scalar(lfirst(cell));
		DbtNode *parent = id != NULL ? manifest_find(manifest, id) : NULL;

		if (parent != NULL)
			node->parents = list_append_unique_ptr(node->parents, parent);
	}
	if (!node_is(node, "test") || node_is_disabled(node))
		return;
	node->subject = list_length(node->parents) == 1
						? linitial(node->parents)
						: manifest_find(manifest, manifest_text(node->json, "attached_node"));
	if (node->subject != NULL)
		node->subject->tests = lappend(node->subject->tests, node);
}

/* dbt writes no cycle.  One that is there all the same is refused when its models are defined. */
static void
place_node(Manifest *manifest, DbtNode *node)
{
	ListCell *cell;

	check_stack_depth();
	if (node->placed)
		return;
	node->placed = true;
	foreach (cell, node->parents)
		place_node(manifest, lfirst(cell));
	manifest->order = lappend(manifest->order, node);
}

Manifest *
manifest_read(Jsonb *document, const char *argument)
{
	const JsonbValue *root = json_root(document);
	Manifest *manifest = palloc0(sizeof(Manifest));
	List *members;
	ListCell *cell;

	check_document(root, argument);
	members =
		list_concat(json_members(json_get(root, "nodes")), json_members(json_get(root, "sources")));
	manifest->macros = json_get(root, "macros");
	manifest->generated_at = manifest_text(json_get(root, "metadata"), "generated_at");
	manifest->nodes = palloc(list_length(members) * sizeof(DbtNode));
	foreach (cell, members)
	{
		const JsonMember *member = lfirst(cell);

		manifest->nodes[manifest->count++] = (DbtNode){
			.id = member->key,
			.kind = manifest_text(member->value, "resource_type"),
			.relation = manifest_text(member->value, "relation_name"),
			.json = member->value,
			.config = json_get(member->value, "config"),
		};
	}
	qsort(manifest->nodes, manifest->count, sizeof(DbtNode), compare_ids);
	for (int i = 0; i < manifest->count; i++)
		link_node(manifest, &manifest->nodes[i]);
	for (int i = 0; i < manifest->count; i++)
		place_node(manifest, &manifest->nodes[i]);
	return manifest;
}
