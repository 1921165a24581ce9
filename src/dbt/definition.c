/*
 * definition.c
 *	  Collecting the pieces of a definition, and joining them into options.
 */
#include "postgres.h"

#include "nodes/value.h"

#include "dbt/definition.h"

static Piece *
copy_piece(Piece piece)
{
	Piece *copy = palloc(sizeof(Piece));

	*copy = piece;
	return copy;
}

void
dbt_definition_require_piece(DbtDefinition *draft, Piece piece)
{
	draft->essentials = lappend(draft->essentials, copy_piece(piece));
}

void
dbt_definition_require(DbtDefinition *draft, const char *option, JsonbValue *json)
{
	dbt_definition_require_piece(draft, (Piece){option, option, json});
}

void
dbt_definition_add(DbtDefinition *draft, Piece piece)
{
	draft->extras = lappend(draft->extras, copy_piece(piece));
}

void
dbt_definition_leave_out(DbtDefinition *draft, const char *what, const char *why)
{
	draft->left_out = lappend(draft->left_out, psprintf("%s: %s", what, why));
}

void
dbt_definition_refuse(const char *problem, const char *hint)
{
	ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED), errmsg_internal("%s", problem),
					errhint("%s", hint)));
}

static JsonbValue *
join_parts(const List *pieces, const Piece *first)
{
	List *parts = NIL;
	const ListCell *cell;

	if (first->form == PIECE_WHOLE)
		return first->json;
	foreach (cell, pieces)
	{
		const Piece *piece = lfirst(cell);

		if (strcmp(piece->option, first->option) == 0)
			parts = lappend(parts, first->form == PIECE_ITEM ? (void *) piece->json
															 : linitial(json_members(piece->json)));
	}
	return first->form == PIECE_ITEM ? json_array_of(parts) : json_object_of(parts);
}

List *
dbt_definition_options(const List *pieces)
{
	List *seen = NIL;
	List *pairs = NIL;
	const ListCell *cell;

	foreach (cell, pieces)
	{
		const Piece *piece = lfirst(cell);
		String *option = makeString(pstrdup(piece->option));

		if (list_member(seen, option))
			continue;
		seen = lappend(seen, option);
		pairs = lappend(pairs, json_pair(piece->option, join_parts(pieces, piece)));
	}
	return json_members(json_object_of(pairs));
}
