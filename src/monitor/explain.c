/*
 * explain.c
 *	  How each source of a model is tracked and read, and why its partitions are not pruned.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_class.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"
#include "utils/partcache.h"
#include "utils/ruleutils.h"
#include "utils/snapmgr.h"

#include "analyze/clock/uses.h"
#include "catalog/state/batch_state.h"
#include "instrument/plan_scans.h"
#include "lineage/nodes/expr.h"
#include "monitor/explain.h"
#include "plan/invalidation.h"
#include "slice/timestamp.h"
#include "util/sql.h"
#include "util/strings.h"

typedef struct Pruning
{
	Oid relid;
	int scanned;
	int partitions;
	char *bad_condition; /* a condition on the partition key that cannot prune, as SQL; or NULL */
} Pruning;

static List *pruning_assess(const Query *query);

/* For the latest batch with rows, or for the whole query. */
static List *
assess_pruning(const CompiledModel *compiled)
{
	Slice slice = {0};

	if (compiled->calendar != NULL)
	{
		ZonedTime now =
			zoned_time_of_instant(GetCurrentTimestamp(), compiled->model->options.timezone);
		TimePoint latest = batch_state_latest_batch(compiled->model->version_id);

		slice.ranges = rangeset_of(calendar_batch(
			compiled->calendar,
			latest != AXIS_END ? latest : zoned_time_to_point(now, compiled->calendar)));
	}
	return pruning_assess(compiled_restrict(compiled, slice));
}

/* NULL if some partitions are pruned, or if the query as a whole has no reason to prune any. */
static char *
pruning_warning(const CompiledModel *compiled, const Pruning *pruning)
{
	if (pruning->partitions < 2 || pruning->scanned < pruning->partitions)
		return NULL;
	if (pruning->bad_condition != NULL)
		return psprintf("All %d partitions are scanned, since the condition %s cannot prune them. "
						"Compare the bare column with a value.",
						pruning->partitions, pruning->bad_condition);
	if (compiled->calendar == NULL)
		return NULL;
	return psprintf("Each batch scans all %d partitions, since nothing narrows down their key, %s.",
					pruning->partitions, pg_get_partkeydef_columns(pruning->relid, true));
}

/* Returns a warning, or NULL. */
static char *
count_partitions(SourceReport *report, const CompiledModel *compiled, const List *prunings)
{
	const ListCell *cell;

	foreach (cell, prunings)
	{
		const Pruning *pruning = lfirst(cell);

		if (pruning->relid != report->relid)
			continue;
		report->partitions = pruning->partitions;
		report->partitions_scanned = pruning->scanned;
		return pruning_warning(compiled, pruning);
	}

	/* The planner found no use for it. */
	if (get_rel_relkind(report->relid) == RELKIND_PARTITIONED_TABLE)
		report->partitions = plan_scans_count_partitions(report->relid);
	return NULL;
}

static const UntrackedInput *
find_untracked(const Tracking *tracking, const Source *source)
{
	const ListCell *cell;

	foreach (cell, tracking->untracked)
	{
		if (((UntrackedInput *) lfirst(cell))->source == source)
			return lfirst(cell);
	}
	return NULL;
}

static SourceReport *
report_source(const CompiledModel *compiled, const Tracking *tracking, const Source *source,
			  const List *prunings)
{
	SourceReport *report = palloc0(sizeof(SourceReport));
	const UntrackedInput *input = find_untracked(tracking, source);
	List *advice = list_copy(source->advice);
	char *warning;

	report->relid = source->relid;
	report->filter = source->filter;
	if (list_member_ptr(tracking->tracked, source))
		report->tracking = psprintf("tracked: %s", source->route);
	else
		report->tracking =
			input != NULL ? psprintf("not tracked: %s", input->reason) : "not tracked";
	if (input != NULL && input->hint != NULL)
		advice = lappend(advice, input->hint);
	warning = count_partitions(report, compiled, prunings);
	if (warning != NULL)
		advice = lappend(advice, warning);
	report->advice = advice != NIL ? text_join(advice, "\n") : NULL;
	return report;
}

List *
explain_sources(const CompiledModel *compiled)
{
	const Tracking *tracking = tracking_assess(compiled);
	const char *unstable =
		tracking->clock != NULL ? tracking->clock->unstable : query_why_unstable(compiled->query);
	List *prunings = assess_pruning(compiled);
	List *reports = NIL;
	ListCell *cell;

	foreach (cell, tracking->sources)
		reports = lappend(reports, report_source(compiled, tracking, lfirst(cell), prunings));
	if (unstable != NULL)
	{
		SourceReport *report = palloc0(sizeof(SourceReport));

		report->tracking = psprintf("not tracked: %s", unstable);
		report->filter = "read whole: no filter reaches into a function";
		reports = lappend(reports, report);
	}
	return reports;
}

/* The numbers, in a partition, of the columns that its root is partitioned by. */
static Bitmapset *
key_columns(const TableScan *scan)
{
	Relation root = table_open(scan->root, NoLock);
	PartitionKey key = RelationGetPartitionKey(root);
	Bitmapset *columns = NULL;

	for (int i = 0; i < key->partnatts; i++)
	{
		if (key->partattrs[i] != 0)
			columns = bms_add_member(
				columns,
				get_attnum(scan->relid, get_attname(scan->root, key->partattrs[i], false)));
	}
	table_close(root, NoLock);
	return columns;
}

static bool
is_key(const Expr *expr, const Bitmapset *key)
{
	const Var *column = (const Var *) expr_strip(expr);

	return IsA(column, Var) && column->varattno > 0 && bms_is_member(column->varattno, key);
}

/* Whether the planner can match a condition with the bounds of partitions. */
static bool
can_prune(const Node *clause, const Bitmapset *key)
{
	const List *sides = IsA(clause, OpExpr) ? ((const OpExpr *) clause)->args
						: IsA(clause, ScalarArrayOpExpr)
							? ((const ScalarArrayOpExpr *) clause)->args
							: NIL;
	const ListCell *cell;

	check_stack_depth();
	if (IsA(clause, BoolExpr))
	{
		bool needs_all = is_orclause(clause);

		foreach (cell, ((const BoolExpr *) clause)->args)
		{
			if (can_prune(lfirst(cell), key) != needs_all)
				return !needs_all;
		}
		return needs_all;
	}
	if (IsA(clause, NullTest))
		return is_key(((const NullTest *) clause)->arg, key);
	if (list_length(sides) == 2)
		return (is_key(linitial(sides), key) || is_key(lsecond(sides), key)) &&
			   !contain_volatile_functions(unconstify(Node *, clause));
	return is_key((const Expr *) clause, key);
}

/* These come from another part of the plan, and could not be shown without it. */
static bool
has_outside_values(Node *node, void *arg)
{
	if (node == NULL)
		return false;
	if (IsA(node, Param) || IsA(node, SubPlan) ||
		(IsA(node, Var) && IS_SPECIAL_VARNO(((Var *) node)->varno)))
		return true;
	return expression_tree_walker(node, has_outside_values, arg);
}

/* It narrows the key down, alone or as one of alternatives, but not so that it prunes. */
static bool
defeats_pruning(Node *clause, const Bitmapset *key)
{
	bool on_key = false;
	bool on_others = false;
	ListCell *cell;

	if (has_outside_values(clause, NULL) || can_prune(clause, key))
		return false;
	foreach (cell, expr_columns((Expr *) clause))
	{
		on_key |= is_key(lfirst(cell), key);
		on_others |= !is_key(lfirst(cell), key);
	}
	return on_key && (!on_others || is_orclause(clause));
}

static List *
conditions_of(const Plan *plan)
{
	if (IsA(plan, IndexScan))
		return list_concat_copy(((const IndexScan *) plan)->indexqualorig, plan->qual);
	if (IsA(plan, BitmapHeapScan))
		return list_concat_copy(((const BitmapHeapScan *) plan)->bitmapqualorig, plan->qual);
	return plan->qual;
}

static char *
find_bad_condition(const TableScan *scan)
{
	const Bitmapset *key = key_columns(scan);
	ListCell *cell;

	foreach (cell, conditions_of(scan->node->plan))
	{
		if (defeats_pruning(lfirst(cell), key))
			return deparse_expression((Node *) expr_on_first_entry(lfirst(cell)),
									  deparse_context_for(get_rel_name(scan->root), scan->relid),
									  false, false);
	}
	return NULL;
}

static Pruning *
assess_table(Oid root, const List *scans)
{
	Pruning *pruning = palloc0(sizeof(Pruning));
	List *scanned = NIL;
	const ListCell *cell;

	foreach (cell, scans)
	{
		const TableScan *scan = lfirst(cell);

		if (scan->root != root || !scan->is_partition)
			continue;
		scanned = lappend_oid(scanned, scan->relid);
		if (pruning->bad_condition == NULL)
			pruning->bad_condition = find_bad_condition(scan);
	}
	list_sort(scanned, list_oid_cmp);
	list_deduplicate_oid(scanned);
	pruning->relid = root;
	pruning->scanned = list_length(scanned);
	pruning->partitions = plan_scans_count_partitions(root);
	return pruning;
}

/*
 * A Pruning for each partitioned table that a query reads.  The query is planned and started, but
 * not run, so what only a join or a subquery's result would prune counts as scanned.
 */
static List *
pruning_assess(const Query *query)
{
	QueryDesc *started = CreateQueryDesc(sql_plan_tree(query), "", GetActiveSnapshot(),
										 InvalidSnapshot, None_Receiver, NULL, NULL, 0);
	List *prunings = NIL;
	List *scans;
	ListCell *cell;

	ExecutorStart(started, EXEC_FLAG_EXPLAIN_ONLY);
	scans = plan_scans_list(started);
	foreach (cell, plan_scans_partitioned_roots(started))
		prunings = lappend(prunings, assess_table(lfirst_oid(cell), scans));
	ExecutorEnd(started);
	FreeQueryDesc(started);
	return prunings;
}
