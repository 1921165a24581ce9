/*
 * batch_keys.c
 *	  Which keys a change touches, within the batches that it touches.
 *
 * The query is traced twice, for its time and for its key.  Each tracing is sound alone: of the
 * references with a change that matters to a slice, the first finds it.  But the two may disagree
 * on which is first.  If an item has the key and its order the time, and both are deleted, neither
 * change record finds the other half.  So a semi-join is followed for the key only where it is
 * followed for the time too.  The first changed reference then finds both, and the others need only
 * their time.
 *
 * A group lookup reads a table a second time, in an order of its own.  Where the time needs one, no
 * semi-join is followed for the key.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "lineage/batch_keys.h"
#include "lineage/route.h"

static const BaseRelRef *
find_origin(const BaseRelRef *reference, int number)
{
	const SemiJoinPath *semijoin = reference != NULL ? base_rel_semijoin(reference) : NULL;
	ListCell *cell;

	foreach (cell, semijoin != NULL ? semijoin->origins : NIL)
	{
		const Origin *origin = lfirst(cell);

		if (origin->reference->number == number)
			return origin->reference;
	}
	return NULL;
}

/* Whether the way from a reference to the key goes only where its way to the time goes. */
static bool
follows_time_path(const BaseRelRef *for_key, const BaseRelRef *for_time)
{
	ListCell *cell;

	check_stack_depth();
	if (for_key->level->in_group_lookup || !base_rel_is_bounded(for_key))
		return false;
	foreach (cell, for_key->by_slice == NIL ? base_rel_semijoin(for_key)->origins : NIL)
	{
		const BaseRelRef *next = ((Origin *) lfirst(cell))->reference;
		const BaseRelRef *beside = find_origin(for_time, next->number);

		if (beside == NULL || !follows_time_path(next, beside))
			return false;
	}
	return true;
}

static bool
has_group_lookups(const List *sources)
{
	ListCell *source;
	ListCell *route;

	foreach (source, sources)
	{
		foreach (route, ((Source *) lfirst(source))->references)
		{
			if (((ChangeRoute *) lfirst(route))->reference->level->in_group_lookup)
				return true;
		}
	}
	return false;
}

static const BaseRelRef *
find_reference(const Source *source, int number)
{
	ListCell *cell;

	foreach (cell, source->references)
	{
		const BaseRelRef *reference = ((ChangeRoute *) lfirst(cell))->reference;

		if (reference->number == number)
			return reference;
	}
	return NULL;
}

static bool
routes_agree(const Source *by_key, const Source *by_time, bool may_join)
{
	ListCell *cell;

	if (by_key->captured == NIL || by_time->captured == NIL)
		return false;
	foreach (cell, by_key->references)
	{
		const ChangeRoute *route = lfirst(cell);
		const BaseRelRef *for_time =
			may_join ? find_reference(by_time, route->reference->number) : NULL;

		if (!follows_time_path(route->reference, for_time) ||
			(route->for_null != NULL && !follows_time_path(route->for_null, for_time)))
			return false;
	}
	return true;
}

void
sources_add_batch_keys(const List *sources, const Query *tree, const List *key)
{
	List *keyed =
		sources_for_keys(tree, sources_infer_slice(tree, key, sources_choose_slice(tree, key)));
	bool may_join = !has_group_lookups(sources);
	ListCell *key_cell;
	ListCell *time_cell;

	foreach (time_cell, sources)
	{
		Source *source = lfirst(time_cell);

		foreach (key_cell, keyed)
		{
			Source *by_key = lfirst(key_cell);

			if (by_key->relid != source->relid || !routes_agree(by_key, source, may_join))
				continue;
			source->detailed =
				list_concat_unique_int(list_copy(source->captured), by_key->captured);
			source->by_key = by_key;
			by_key->captured = source->detailed;
		}
	}
}

List *
source_batch_key_columns(const Source *source)
{
	const ChangeRoute *route = linitial(source->by_key->references);
	List *columns = NIL;
	ListCell *cell;

	foreach (cell, route->reference->level->lineage->outputs)
		columns = lappend_int(columns, lfirst_node(Var, cell)->varattno);
	return columns;
}
