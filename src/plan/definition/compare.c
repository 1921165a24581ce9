/*
 * compare.c
 *	  In which aspects a model's definition differs from what is built.
 *
 * Options are compared as they are stored, the query by its hashes, and the relation as it is.
 */
#include "postgres.h"

#include "analyze/coerce.h"
#include "analyze/fingerprint.h"
#include "catalog/options/options.h"
#include "plan/definition/compare.h"
#include "plan/definition/hashes.h"
#include "util/json.h"
#include "util/strings.h"

static char *
option_source(const Model *model, const char *name)
{
	JsonbValue *value = options_lookup(model, name);

	return value != NULL ? json_source(value) : "unset";
}

List *
compare_options(const Model *old, const Model *new, Aspects aspects)
{
	List *differences = NIL;
	ListCell *cell;

	foreach (cell, options_of_aspects(aspects))
	{
		const char *name = lfirst(cell);
		const char *from = option_source(old, name);
		const char *to = option_source(new, name);

		if (strcmp(from, to) != 0)
			differences = lappend(differences, psprintf("%s goes from %s to %s", name,
														text_clip(from, NAMEDATALEN),
														text_clip(to, NAMEDATALEN)));
	}
	return differences;
}

static void
add_difference(DefinitionDiff *diff, Aspect aspect, char *phrase)
{
	diff->aspects |= aspect;
	diff->differences = lappend(diff->differences, phrase);
}

static void
note_options(DefinitionDiff *diff, Aspect aspect)
{
	ListCell *cell;

	foreach (cell, compare_options(&diff->built->model, diff->compiled->model, aspect))
		add_difference(diff, aspect, lfirst(cell));
}

/* Two strategies have different options, and saying so would add nothing. */
static void
compare_configs(DefinitionDiff *diff)
{
	const Model *old = &diff->built->model;
	const Model *new = diff->compiled->model;

	if (old->strategy != new->strategy)
		add_difference(
			diff, ASPECT_STRATEGY,
			psprintf("strategy goes from %s to %s", old->strategy->name, new->strategy->name));
	else if (compareJsonbContainers(&old->config->root, &new->config->root) == 0)
		return;
	else
	{
		note_options(diff, ASPECT_KEY);
		note_options(diff, ASPECT_BATCHES);
		note_options(diff, ASPECT_PARTITIONING);
		note_options(diff, ASPECT_WRITING);
	}
	note_options(diff, ASPECT_ROWS);
	if (compare_options(old, new, ASPECT_BEGIN) != NIL)
		diff->aspects |= ASPECT_BEGIN;
}

/* Both were made by the same release of the server. */
static void
compare_hashes(DefinitionDiff *diff, Jsonb *old)
{
	Jsonb *new = diff->hashes;
	ListCell *cell;

	if (hashes_differ(old, new, HASH_OBJECTS) && diff->compiled->model->strategy->stored &&
		diff->built->model.strategy->stored)
		diff->aspects |= ASPECT_OBJECTS;
	if (hashes_differ(old, new, HASH_ROWS))
		add_difference(diff, ASPECT_ROWS,
					   "the query, or a view, policy or function beneath it, changed");
	else if (hashes_differ(old, new, HASH_COLUMNS))
	{
		List *changed = hashes_changed_columns(old, new, HASH_COLUMNS);

		foreach (cell, changed)
			add_difference(
				diff, ASPECT_EXPRESSIONS,
				psprintf("column %s is computed differently", quote_identifier(lfirst(cell))));
		if (changed == NIL)
			diff->aspects |= ASPECT_SELECT_LIST;
	}
}

/*
 * Another release of the server may print the same query differently.  So the built text is hashed
 * again, which shows what has changed in the text, though not in the objects beneath it.
 */
static void
compare_across_releases(DefinitionDiff *diff)
{
	Jsonb *remade;

	if (!hashes_differ(diff->built->hashes, diff->hashes, HASH_STORED))
		return;
	remade = hashes_remake(diff->built);
	if (remade != NULL)
		compare_hashes(diff, remade);
	else
		add_difference(diff, ASPECT_ROWS, "the query changed");
	diff->aspects |= ASPECT_SERVER;
}

static void
compare_queries(DefinitionDiff *diff)
{
	DefinitionDiff by_hashes = *diff;

	if (hashes_differ_by_vars(diff->built->hashes, diff->hashes))
		diff->aspects |= ASPECT_VARS;
	if (diff->built->server == built_definition_this_server())
	{
		compare_hashes(diff, diff->built->hashes);
		return;
	}
	by_hashes.aspects = 0;
	by_hashes.differences = NIL;
	compare_hashes(&by_hashes, diff->built->hashes);
	if (by_hashes.aspects != 0)
		compare_across_releases(diff);
}

/* Sort the columns that differ into those to alter, to ignore, and to leave to the policy. */
static void
compare_column(DefinitionDiff *diff, ColumnChange *column)
{
	SchemaPolicy policy = coerce_policy(diff->compiled->model);
	bool stays = column->kind == COLUMN_GONE || (column->kind == COLUMN_NEW && !column->needed);

	if (column->kind == COLUMN_GONE && policy == SCHEMA_APPEND_NEW_COLUMNS)
		return;
	if (stays && policy == SCHEMA_IGNORE)
	{
		diff->ignored = lappend(diff->ignored, model_relation_describe(column));
		return;
	}
	add_difference(diff, ASPECT_COLUMNS, model_relation_describe(column));
	diff->columns = lappend(diff->columns, column);
}

static void
compare_relation(DefinitionDiff *diff)
{
	ListCell *cell;

	diff->schema_diff = model_relation_compare(diff->compiled);
	foreach (cell, diff->schema_diff.columns)
		compare_column(diff, lfirst(cell));
	if (diff->schema_diff.order && diff->columns == NIL)
		add_difference(diff, ASPECT_COLUMNS, "the columns are in another order");
	if (diff->schema_diff.frame && !(diff->aspects & (ASPECT_STRATEGY | ASPECTS_OF_LAYOUT)))
		add_difference(diff, ASPECT_RELATION, "its relation is not laid out as its options say");
	else if (diff->schema_diff.frame)
		diff->aspects |= ASPECT_RELATION;
}

/* A view holds its query by OIDs and column numbers, whichever have those names by now. */
static void
compare_view(DefinitionDiff *diff)
{
	const Model *model = diff->compiled->model;
	const ModelQuery *wanted = diff->compiled->declared;
	const ModelQuery *held;

	if (!strategy_holds_query(model->strategy) ||
		(diff->aspects & (ASPECT_STRATEGY | ASPECT_RELATION | ASPECT_COLUMNS | ASPECTS_OF_LOGIC)))
		return;

	held = query_of_view(model->relid);
	if (list_difference_oid(held->relations, wanted->relations) != NIL)
		add_difference(diff, ASPECT_NAMES, "a relation beneath it was replaced");
	else if (!hashes_have(diff->hashes, HASH_QUERY, query_fingerprint(held, NULL)))
		add_difference(diff, ASPECT_NAMES, "a name in its query has come to mean something else");
}

DefinitionDiff *
definition_diff(const BuiltDefinition *built, const CompiledModel *compiled)
{
	DefinitionDiff *diff = palloc0(sizeof(DefinitionDiff));

	diff->compiled = compiled;
	diff->built = built;
	diff->hashes = hashes_make(compiled, built);
	if (built != NULL)
	{
		compare_configs(diff);
		compare_queries(diff);
	}
	compare_relation(diff);
	if (built != NULL)
		compare_view(diff);
	return diff;
}

char *
compare_summary(const List *differences, Aspects aspects)
{
	if (differences != NIL)
		return text_join(differences, "; ");
	if (aspects & ASPECT_SERVER)
		return "PostgreSQL was updated, and the objects that the query uses cannot be compared";
	if (aspects & (ASPECT_VARS | ASPECT_SELECT_LIST))
		return "a var, or the form of the query, changed";
	return OBJECTS_CHANGED;
}
