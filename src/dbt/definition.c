/*
 * definition.c
 *	  Collecting the parts of a definition, and joining them into options.
 */
#include "postgres.h"

#include "nodes/value.h"

#include "dbt/definition.h"

static OptionPart *
copy_part(OptionPart part)
{
	OptionPart *copy = palloc(sizeof(OptionPart));

	*copy = part;
	return copy;
}

void
dbt_definition_require_part(DbtDefinition *def, OptionPart part)
{
	def->required = lappend(def->required, copy_part(part));
}

void
dbt_definition_require(DbtDefinition *def, const char *option, JsonbValue *json)
{
	dbt_definition_require_part(def, (OptionPart){option, option, json});
}

void
dbt_definition_add(DbtDefinition *def, OptionPart part)
{
	def->optional = lappend(def->optional, copy_part(part));
}

void
dbt_definition_leave_out(DbtDefinition *def, const char *what, const char *why)
{
	def->left_out = lappend(def->left_out, psprintf("%s: %s", what, why));
}

void
dbt_definition_refuse(const char *problem, const char *hint)
{
	ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED), errmsg_internal("%s", problem),
					errhint("%s", hint)));
}

static JsonbValue *
join_parts(const List *parts, const OptionPart *first)
{
	List *items = NIL;
	const ListCell *cell;

	if (first->form == PART_WHOLE)
		return first->json;
	foreach (cell, parts)
	{
		const OptionPart *part = lfirst(cell);

		if (strcmp(part->option, first->option) == 0)
			items = lappend(items, first->form == PART_ITEM ? (void *) part->json
															: linitial(json_members(part->json)));
	}
	return first->form == PART_ITEM ? json_array_of(items) : json_object_of(items);
}

List *
dbt_definition_options(const List *parts)
{
	List *seen = NIL;
	List *pairs = NIL;
	const ListCell *cell;

	foreach (cell, parts)
	{
		const OptionPart *part = lfirst(cell);
		String *option = makeString(pstrdup(part->option));

		if (list_member(seen, option))
			continue;
		seen = lappend(seen, option);
		pairs = lappend(pairs, json_pair(part->option, join_parts(parts, part)));
	}
	return json_members(json_object_of(pairs));
}
