/*
 * keys.c
 *	  Planning for models that have no batches: some keys, or the whole.
 */
#include "postgres.h"

#include "catalog/state/stale_keys.h"
#include "lineage/nodes/column_types.h"
#include "plan/plan.h"
#include "relation/target.h"
#include "slice/keys.h"
#include "util/strings.h"

/* Past this share of the rows, one scan of everything is cheaper than looking each key up. */
#define WHOLE_SHARE 0.3
#define FEW_KEYS 1000

static void
add_set(RunPlan *plan, int64 id, int64 count, Reason reason)
{
	plan_add(plan, (Unit){.kind = UNIT_KEYS,
						  .reason = reason,
						  .range = RANGE_ALL,
						  .batches = 1,
						  .key_set = id,
						  .keys = count});
}

static void
store_set(const Rows *keys, void *arg)
{
	const Planning *planning = arg;
	const CompiledModel *compiled = planning->compiled;
	int64 id = planning->peek ? 0
							  : stale_keys_add(compiled->model->id, keys,
											   compiled_slice_is_inferred(compiled), NULL);

	add_set(planning->plan, id, rows_count(keys), REASON_CHANGED);
}

static void
plan_whole(Planning *planning, Reason reason)
{
	int32 id = planning->compiled->model->id;

	planning->plan->count = 0;
	plan_add(planning->plan,
			 (Unit){.kind = UNIT_WHOLE, .reason = reason, .range = RANGE_ALL, .batches = 1});
	if (planning->peek)
		return;
	stale_keys_clear(id);
	batch_state_set_status(id, NULL, RANGE_ALL, BATCH_CHANGED);
}

static bool
has_status(const Planning *planning, BatchStatus status)
{
	return planning->batch_state->ranges[status]->count > 0;
}

/* Whether all is stale, and if so why. */
static bool
whole_is_stale(const Planning *planning, Reason *reason)
{
	const StaleSet *marks = planning->marks;
	const List *blind_spots = planning->tracking->blind_spots;

	if (has_status(planning, BATCH_FAILED))
		*reason = REASON_FAILED;
	else if (planning->batch_state->known->count == 0)
		*reason = REASON_NEVER_BUILT;
	else if (planning->spec->full_refresh)
		*reason = REASON_FULL_REFRESH;
	else if (planning->spec->command == COMMAND_BACKFILL)
		*reason = REASON_BACKFILL;
	else if (marks->everything != NULL)
		*reason = REASON_EVERYTHING;
	else if (marks->invalidated->count > 0)
		*reason = REASON_INVALIDATED;
	else if (has_status(planning, BATCH_CHANGED) || has_status(planning, BATCH_INVALIDATED))
		*reason = REASON_CHANGED;
	else if (blind_spots != NIL && planning->spec->command != COMMAND_RETRY)
	{
		*reason = REASON_EVERYTHING;
		planning->plan->everything = tracking_why_everything(planning->tracking);
	}
	else
		return false;
	return true;
}

/* Keys that are still stale join the new ones, so that none is listed twice. */
static void
merge_pending_sets(Planning *planning, const List *sets)
{
	Sorter *pile = planning->marks->keys;
	int32 id = planning->compiled->model->id;
	const ListCell *cell;

	foreach (cell, sets)
	{
		Rows *keys = stale_keys_read(id, ((StoredKeySet *) lfirst(cell))->id,
									 pile->input->tts_tupleDescriptor);

		rows_scan(keys, keys_add, pile);
		rows_free(keys);
	}
	if (sets != NIL && !planning->peek)
		stale_keys_clear(id);
}

/* Version 0.1 inferred no slice, so the keys that it left may be of other columns. */
static bool
sets_fit(const CompiledModel *compiled, const List *sets)
{
	const ListCell *cell;

	foreach (cell, sets)
	{
		if (((StoredKeySet *) lfirst(cell))->inferred != compiled_slice_is_inferred(compiled))
			return false;
	}
	return true;
}

void
plan_stale_keys(Planning *planning)
{
	RunPlan *plan = planning->plan;
	Reason reason;
	List *sets;
	int64 count;
	ListCell *cell;

	if (whole_is_stale(planning, &reason))
	{
		plan_whole(planning, reason);

		/* When only its sources have changed, a view repeats its tests and builds nothing. */
		if (!strategy_in(planning->compiled->model->strategy, FOR_STORED) &&
			reason == REASON_EVERYTHING && planning->marks->change->method == METHOD_NONE)
			plan->units[0].batches = 0;
		return;
	}
	if (planning->marks->keys == NULL)
		return;

	sets = stale_keys_list(planning->compiled->model->id);
	if (!sets_fit(planning->compiled, sets))
	{
		plan->everything = "its stale keys are of other columns";
		plan_whole(planning, REASON_EVERYTHING);
		return;
	}
	if (planning->marks->keys->count == 0)
	{
		foreach (cell, sets)
		{
			const StoredKeySet *set = lfirst(cell);

			if (set->failed || planning->spec->command != COMMAND_RETRY)
				add_set(plan, set->id, set->count, set->failed ? REASON_FAILED : REASON_CHANGED);
		}
		return;
	}

	merge_pending_sets(planning, sets);
	count = keys_split_into_sets(planning->marks->keys, store_set, planning);
	if (count > FEW_KEYS && (double) count > WHOLE_SHARE * (double) plan->table_rows)
	{
		plan->everything = psprintf(INT64_FORMAT " keys changed, so that is cheaper", count);
		plan_whole(planning, REASON_EVERYTHING);
	}
}

/* The slice's columns, with the table's types where those are wider than the query's. */
static char *
select_slice(const CompiledModel *compiled)
{
	List *values = NIL;
	ListCell *cell;

	foreach (cell, compiled->slice)
	{
		Form_pg_attribute column = TupleDescAttr(compiled->query->columns, lfirst_int(cell) - 1);
		const char *name = NameStr(column->attname);

		values = lappend(values, column_find(compiled->given, name)->atttypid == column->atttypid
									 ? pstrdup(quote_identifier(name))
									 : psprintf("%s::%s", quote_identifier(name),
												column_type_sql(column_type_of(column))));
	}
	return psprintf("SELECT %s FROM %s q", text_join(values, ", "),
					compiled_subquery(compiled->model));
}

RunPlan *
plan_every_key(const CompiledModel *compiled)
{
	Sorter *pile = keys_create_sorter(keys_describe(compiled->query->columns, compiled->slice));
	Planning planning = {.compiled = compiled, .plan = palloc0(sizeof(RunPlan))};

	/* The planner leaves out the other columns, and so their errors. */
	ModelQuery *wanted = query_analyze(select_slice(compiled), compiled->macro_values);
	Rows *stored = sql_collect_tree(target_restrict(compiled, (Slice){0}), NULL);

	sql_scan_tree(query_bind_window(wanted->tree, DT_NOBEGIN, DT_NOEND), NULL, keys_add, pile);
	keys_add_from(pile, stored, compiled->slice);
	planning.plan->table_rows = rows_count(stored);
	keys_split_into_sets(pile, store_set, &planning);
	rows_free(stored);
	sorter_free(pile);
	return planning.plan;
}
