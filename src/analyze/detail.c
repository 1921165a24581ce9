/*
 * detail.c
 *	  Which keys a change touches, within the batches that it touches.
 *
 * The query is traced twice, for its time and for its key.  Each tracing is sound alone, since of
 * the references with a change that matters to a slice, the first finds it.  But the two may not
 * agree on which is first: if an item has the key and its order the time, and both are deleted,
 * neither note finds the other half.  So a key is looked up only where the time is looked up too.
 * The first changed reference then finds both, and any other may be noted by its time alone.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "analyze/detail.h"
#include "analyze/route.h"

static const Reference *
find_origin(const Reference *reference, int number)
{
	const Lookup *lookup = reference_lookup(reference);
	ListCell *cell;

	foreach (cell, lookup != NULL ? lookup->origins : NIL)
	{
		const Origin *origin = lfirst(cell);

		if (origin->reference->number == number)
			return origin->reference;
	}
	return NULL;
}

/* Whether the way from a reference to the key goes only where its way to the time goes. */
static bool
keeps_to_way(const Reference *for_key, const Reference *for_time)
{
	ListCell *cell;

	check_stack_depth();
	if (for_time == NULL || !reference_is_bounded(for_key))
		return false;
	foreach (cell, for_key->anchor == NIL ? reference_lookup(for_key)->origins : NIL)
	{
		const Reference *next = ((Origin *) lfirst(cell))->reference;

		if (!keeps_to_way(next, find_origin(for_time, next->number)))
			return false;
	}
	return true;
}

/* Both list their references in the same order. */
static bool
routes_agree(const Source *by_key, const Source *by_time)
{
	ListCell *key_cell;
	ListCell *time_cell;

	if (by_key->noted == NIL || by_time->noted == NIL)
		return false;
	forboth (key_cell, by_key->references, time_cell, by_time->references)
	{
		const Route *route = lfirst(key_cell);
		const Reference *for_time = ((Route *) lfirst(time_cell))->reference;

		if (!keeps_to_way(route->reference, for_time) ||
			(route->for_null != NULL && !keeps_to_way(route->for_null, for_time)))
			return false;
	}
	return true;
}

void
detail_sources(const List *sources, const Query *tree, const List *key)
{
	List *keyed =
		sources_for_keys(tree, sources_infer_slice(tree, key, sources_choose_slice(tree, key)));
	ListCell *key_cell;
	ListCell *time_cell;

	forboth (key_cell, keyed, time_cell, sources)
	{
		Source *by_key = lfirst(key_cell);
		Source *source = lfirst(time_cell);

		if (by_key->relid != source->relid || !routes_agree(by_key, source))
			continue;
		source->detailed = list_concat_unique_int(list_copy(source->noted), by_key->noted);
		source->by_key = by_key;
		by_key->noted = source->detailed;
	}
}

List *
detail_key_columns(const Source *source)
{
	const Route *route = linitial(source->by_key->references);
	List *columns = NIL;
	ListCell *cell;

	foreach (cell, route->reference->level->lineage->outputs)
		columns = lappend_int(columns, lfirst_node(Var, cell)->varattno);
	return columns;
}
