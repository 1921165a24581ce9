/*
 * source.c
 *	  The relations that a query reads.
 */
#include "postgres.h"

#include "analyze/source.h"
#include "analyze/tree.h"
#include "util/compat.h"

static bool
add_source(Node *node, void *arg)
{
	List **sources = arg;
	const RangeTblEntry *rte = (RangeTblEntry *) node;
	Source *source;
	ListCell *cell;

	if (!IsA(node, RangeTblEntry) || rte->rtekind != RTE_RELATION || rte->relkind == RELKIND_VIEW)
		return false;
	foreach (cell, *sources)
	{
		source = lfirst(cell);
		if (source->relid == rte->relid)
		{
			source->inherit |= rte->inh;
			return false;
		}
	}
	source = palloc0(sizeof(Source));
	source->relid = rte->relid;
	source->inherit = rte->inh;
	source->read = bms_make_singleton(0);
	source->route = "any change recomputes everything";
	source->filter = "read whole: it is not traced";
	*sources = lappend(*sources, source);
	return false;
}

List *
sources_for_whole(const Query *tree)
{
	List *sources = NIL;

	tree_visit(tree, add_source, &sources);
	return sources;
}

List *
sources_for_time(const Query *tree, const TimeColumn *time)
{
	return sources_for_whole(tree);
}

List *
sources_for_keys(const Query *tree, const List *columns)
{
	return sources_for_whole(tree);
}

List *
sources_choose_slice(const Query *tree, const List *key)
{
	return list_copy(key);
}

void
source_touched_times(const Source *source, const Rows *notes, RangeCallback callback, void *arg)
{
	callback(RANGE_ALL, arg);
}

void
source_touched_keys(const Source *source, const Rows *notes, RowCallback callback, void *arg)
{
	elog(ERROR, "changes of relation %u cannot be bounded", source->relid);
}

void
source_touched_by_range(const Source *source, TimeRange range, RangeCallback callback, void *arg)
{
	callback(RANGE_ALL, arg);
}
