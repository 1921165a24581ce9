/*
 * tracked_sources.c
 *	  What a history tracks in its sources.
 *
 * A source either drives the history, which means that the watermark or the key comes from it, or
 * is only joined.  A change of the first kind brings new rows, or new values for stored ones.  A
 * change of the second kind can only let rows in: a stored row keeps the values that it was read
 * with.
 *
 * Deletes cost their writers a trigger, so they are recorded only where they matter: where they can
 * let rows in, and where a stored row could be replaced by what is left after them.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "utils/memutils.h"

#include "analyze/hidden_reads.h"
#include "analyze/history/tracked_sources.h"
#include "catalog/options/parse.h"
#include "catalog/state/watermark.h"
#include "lineage/nodes/query_tree.h"
#include "lineage/route.h"
#include "util/json.h"

static const CompiledModel *
unfiltered_compiled(const CompiledModel *compiled)
{
	const Model *model = compiled->model;
	bool has_two_queries = model->options.incremental_query != NULL;
	MacroValues *macro_values;
	CompiledModel *other;

	if (!compiled->history->own_filter && !has_two_queries)
		return compiled;
	if (compiled->history->watermark == NULL)
		return NULL;

	/* An incremental_query with no filter is as good as any query, once the model is built. */
	macro_values = palloc0(sizeof(MacroValues));
	if (compiled->macro_values != NULL)
		*macro_values = *compiled->macro_values;
	macro_values->watermark = NULL;
	macro_values->is_incremental =
		has_two_queries && high_water_mark_read(model->version_id) != NULL;
	other = model_compile(model, macro_values);
	if (macro_values->is_incremental && other->history->own_filter)
	{
		macro_values->is_incremental = false;
		other = model_compile(model, macro_values);
	}
	if (list_member_oid(other->query->relations, model->relid))
		return NULL;
	other->history->stands_for_filter = other->history->own_filter || !macro_values->is_incremental;
	other->history->own_filter = other->history->partial = false;
	macro_values->is_incremental = true;
	return other;
}

static bool
supplies_columns(const Source *source)
{
	const ListCell *cell;

	foreach (cell, source->references)
	{
		if (((ChangeRoute *) lfirst(cell))->reference->by_slice != NIL)
			return true;
	}
	return false;
}

static bool
any_supplies_columns(const List *sources)
{
	const ListCell *cell;

	foreach (cell, sources)
	{
		if (supplies_columns(lfirst(cell)))
			return true;
	}
	return false;
}

static Index
index_in_parent(const QueryLevel *level)
{
	for (int index = 1; index <= list_length(level->parent->query->rtable); index++)
	{
		if (level->parent->subqueries[index] == level)
			return index;
	}
	return 0;
}

static bool
is_except(Node *node, void *arg)
{
	return IsA(node, SetOperationStmt) && ((SetOperationStmt *) node)->op == SETOP_EXCEPT;
}

/* Index 0 stands for a subquery in an expression, such as NOT EXISTS. */
static bool
admits_on_delete(const Source *source)
{
	const ListCell *cell;

	foreach (cell, source->references)
	{
		const BaseRelRef *reference = ((ChangeRoute *) lfirst(cell))->reference;
		Index index = reference->index;

		for (const QueryLevel *level = reference->level; level != NULL; level = level->parent)
		{
			if (index == 0 || bms_is_member((int) index, level_nullable_entries(level)) ||
				tree_visit(level->query->setOperations, is_except, NULL) ||
				(source->is_joined &&
				 (level->query->hasAggs || level->query->hasWindowFuncs ||
				  level->query->hasDistinctOn || tree_has_limit(level->query))))
				return true;
			if (level->parent != NULL)
				index = index_in_parent(level);
		}
	}
	return false;
}

/* What the strategy replaces stored rows by: the key, or else the partition column; or NIL. */
static List *
replacing_columns(const CompiledModel *compiled)
{
	JsonbValue *field = json_get(compiled->model->options.partition_by, "field");

	if (compiled->history->key != NIL)
		return sources_choose_slice(compiled->query->tree, compiled->history->key);
	if (!compiled->model->strategy->replaces_partitions || field == NULL)
		return NIL;
	return list_make1_int(compiled_column(compiled, "partition_by", linitial(value_names(field))));
}

static bool
may_keep_purged(const CompiledModel *compiled)
{
	const Model *model = compiled->model;

	/* With no watermark, a snapshot is there to record each new state of its query. */
	return !model->strategy->only_inserts &&
		   (!model->strategy->keeps_versions || compiled->history->watermark != NULL) &&
		   model->options.on_source_delete == ON_SOURCE_DELETE_KEEP &&
		   model->options.hard_deletes == HARD_DELETES_IGNORE;
}

static void
choose_groups(HistorySources *result, const CompiledModel *compiled, List *columns, List *sources)
{
	if (sources_are_aggregated(sources))
		result->group_columns = columns;
	else if (!sources_are_aggregated_whole(compiled->query->tree, sources))
		return;
	result->group_sources = sources;
}

static void
trace_groups_alone(HistorySources *result, const CompiledModel *compiled)
{
	List *columns = may_keep_purged(compiled) ? replacing_columns(compiled) : NIL;
	List *sources = columns != NIL ? sources_for_arrivals(compiled->query->tree, columns) : NIL;

	choose_groups(result, compiled, columns, sources);
}

/*
 * A watermark such as max(updated_at) is no column of one row, but the key may be.  The key also
 * serves better for groups that keep their key and get another watermark.
 */
static void
trace_watermark(HistorySources *result, const CompiledModel *compiled)
{
	const Query *tree = compiled->query->tree;
	const HistoryInfo *history = compiled->history;
	bool is_traced;
	ListCell *cell;

	result->columns = list_make1_int(history->watermark->column);
	result->sources = sources_for_arrivals(tree, result->columns);
	is_traced = any_supplies_columns(result->sources);
	if (!is_traced ||
		(history->key != NIL && !list_member_int(history->key, history->watermark->column) &&
		 may_keep_purged(compiled) && sources_are_aggregated(result->sources)))
	{
		List *columns = replacing_columns(compiled);
		List *sources = columns != NIL ? sources_for_arrivals(tree, columns) : NIL;

		if (any_supplies_columns(sources))
		{
			result->columns = columns;
			result->sources = sources;
		}
	}
	foreach (cell, result->sources)
	{
		Source *source = lfirst(cell);

		source->is_joined = is_traced && !supplies_columns(source);
		result->has_joins |= source->is_joined;
	}
	if (may_keep_purged(compiled))
		choose_groups(result, compiled, result->columns, result->sources);
}

static void
choose_events(const HistorySources *result, Source *source)
{
	bool purges_matter =
		result->keeps_purged && (!source->is_joined || result->group_columns != NIL);

	source->admits_on_delete = admits_on_delete(source);
	source->ignores_deletes = !purges_matter && !source->admits_on_delete;
	source->records_events =
		source->captured != NIL &&
		(!source->ignores_deletes || (result->follows_updates && !source->is_joined));
}

/* A row that tells when it was read, as a measurement does, is new each time. */
static bool
follows_updates(const CompiledModel *compiled)
{
	return compiled->model->strategy->only_inserts && compiled->history->key == NIL &&
		   compiled->model->options.on_source_update == ON_SOURCE_UPDATE_REPLACE &&
		   history_rows_repeat(compiled);
}

static void
refuse_aggregates(const Model *model)
{
	ereport(
		ERROR,
		(errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
		 errmsg("model \"%s\" needs a unique_key, because its rows are aggregates", model->name),
		 errdetail("An append with no key would store a group again each time that it changes."),
		 errhint("Give the columns that it groups by as its unique_key. To store each state of a "
				 "group instead, set its option on_source_update to \"append\".")));
}

static void
refuse_distributed_aggregates(const Model *model)
{
	ereport(ERROR,
			(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			 errmsg("cannot keep the aggregates of distributed model \"%s\" through a purge",
					model->name),
			 errdetail("A run on the data nodes would replace a stored group by what is left of "
					   "its source rows."),
			 errhint("Leave distribute_by out. If deletes in its sources are always corrections, "
					 "set its option on_source_delete to \"replace\".")));
}

static HistorySources *
trace(const CompiledModel *compiled)
{
	HistorySources *result = palloc0(sizeof(HistorySources));
	Strategy strategy = compiled->model->strategy;
	const CompiledModel *plain = result->unfiltered = unfiltered_compiled(compiled);
	ListCell *cell;

	if (plain == NULL)
		return result;
	plain->history->sources = result;

	if (plain->history->watermark != NULL)
		trace_watermark(result, plain);
	else
	{
		result->sources = sources_for_whole(plain->query->tree);
		trace_groups_alone(result, plain);
	}
	result->follows_updates = follows_updates(plain);
	if (result->follows_updates && query_gives_aggregates(plain->query->tree))
		refuse_aggregates(plain->model);
	if (result->group_sources != NIL && plain->model->options.distribute_by != NULL)
		refuse_distributed_aggregates(plain->model);
	result->keeps_purged =
		result->group_sources != NIL ||
		(may_keep_purged(plain) &&
		 (strategy->replaces_partitions || (strategy->replaces_groups && plain->key == NIL)));
	foreach (cell, result->sources)
	{
		if (plain->history->watermark != NULL)
			choose_events(result, lfirst(cell));
		else
			((Source *) lfirst(cell))->records_events = result->follows_updates;
	}
	return result;
}

const HistorySources *
history_sources(const CompiledModel *compiled)
{
	HistoryInfo *history = compiled->history;
	MemoryContext context = MemoryContextSwitchTo(GetMemoryChunkContext(history));

	if (history->sources == NULL)
		history->sources = trace(compiled);
	MemoryContextSwitchTo(context);
	return history->sources;
}

/* Each change of such a source would lead to a search, which is what a grace is chosen to avoid. */
char *
tracked_why_ignored(const CompiledModel *compiled, const Source *source)
{
	if (source->captured != NIL || compiled->model->options.grace == NULL)
		return NULL;
	return pstrdup("its changes cannot be traced to values of the watermark");
}

char *
tracked_why_untracked(const CompiledModel *compiled)
{
	const CompiledModel *plain = history_sources(compiled)->unfiltered;
	ModelQuery part;
	const Query *tree;
	char *reason;

	if (plain == NULL)
		return pstrdup("it finds its new rows itself, and has no watermark to find late ones by");
	if (plain->history->watermark == NULL)
		return query_why_unstable(plain->query);

	/* Only what lets a row in matters: a stored row keeps its values, wherever they came from. */
	part = *plain->query;
	tree = part.uses_history ? part.tree : part.definition;
	part.definition = history_select_columns_of(tree, NIL);
	if ((reason = query_why_unstable(&part)) != NULL)
		return reason;
	part.definition = history_select_columns_of(
		tree, lappend_int(list_copy(plain->history->key), plain->history->watermark->column));
	return query_why_reads_tables(&part);
}

static bool
comes_from_driving_source(const List *origins, const List *sources)
{
	const ListCell *cell;
	const ListCell *source;

	foreach (cell, origins)
	{
		foreach (source, sources)
		{
			if (((Source *) lfirst(source))->relid ==
					((Origin *) lfirst(cell))->reference->rte->relid &&
				((Source *) lfirst(source))->is_joined)
				return false;
		}
	}
	return origins != NIL;
}

Bitmapset *
tracked_joined_columns(const CompiledModel *compiled)
{
	const HistorySources *traced = history_sources(compiled);
	const Query *tree = traced->unfiltered->query->tree;
	QueryLevel *top = lineage_of_keys(tree, NIL, NULL)->top;
	Bitmapset *columns = NULL;
	ListCell *cell;

	foreach (cell, compiled->history->watermark != NULL ? tree_outputs(tree) : NIL)
	{
		TargetEntry *output = lfirst(cell);

		if (output->resno != compiled->history->watermark->column &&
			!comes_from_driving_source(origins_of_output(top, makeVarFromTargetEntry(1, output)),
									   traced->sources))
			columns = bms_add_member(columns, output->resno);
	}
	return columns;
}
