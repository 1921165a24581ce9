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
add_new_set(const Rows *keys, void *arg)
{
	StaleSet *stale = arg;
	StoredKeySet *set = palloc0(sizeof(StoredKeySet));
	Datum packed = PointerGetDatum(keys_pack(keys));

	set->count = (int32) rows_count(keys);
	stale->key_sets = lappend(stale->key_sets, set);
	tuplestore_putvalues(stale->new_keys->store, stale->new_keys->desc, &packed, &(bool){false});
	pfree(DatumGetPointer(packed));
}

/* Returns the number of distinct keys.  They wait in a tuplestore, since there may be many. */
static int64
add_new_sets(StaleSet *stale, Sorter *keys)
{
	TupleDesc desc = CreateTemplateTupleDesc(1);

	TupleDescInitEntry(desc, 1, "keys", BYTEAOID, -1, 0);
	stale->new_keys = rows_create(desc);
	return keys_split_into_sets(keys, add_new_set, stale);
}

static void
make_whole_due(StaleSet *stale, Reason reason)
{
	stale->reason = reason;
	stale->due = stale->changed = rangeset_of(RANGE_ALL);
	stale->drops_keys = true;
	stale->key_sets = NIL;
	if (stale->new_keys != NULL)
		rows_free(stale->new_keys);
	stale->new_keys = NULL;
}

static bool
has_status(const StaleSet *stale, BatchStatus status)
{
	return stale->stored->ranges[status]->count > 0;
}

/* Whether all is stale, and if so why. */
static bool
whole_is_stale(StaleSet *stale, Reason *reason)
{
	if (has_status(stale, BATCH_FAILED))
		*reason = REASON_FAILED;
	else if (stale->stored->known->count == 0)
		*reason = REASON_NEVER_BUILT;
	else if (stale->spec->full_refresh)
		*reason = REASON_FULL_REFRESH;
	else if (stale->spec->recomputes_range)
		*reason = REASON_BACKFILL;
	else if (stale->everything != NULL)
		*reason = REASON_EVERYTHING;
	else if (stale->invalidated->count > 0)
		*reason = REASON_INVALIDATED;
	else if (has_status(stale, BATCH_CHANGED) || has_status(stale, BATCH_INVALIDATED))
		*reason = REASON_CHANGED;
	else if (stale->tracking->untracked != NIL && !stale->spec->only_failures)
	{
		*reason = REASON_EVERYTHING;
		stale->everything = tracking_why_everything(stale->tracking);
	}
	else
		return false;
	return true;
}

/* Keys that are still stale join the new ones, so that none is listed twice. */
static void
merge_stored_sets(StaleSet *stale, const List *sets, Sorter *keys)
{
	const ListCell *cell;

	foreach (cell, sets)
	{
		Rows *stored =
			stale_keys_read(stale->compiled->model->version_id, ((StoredKeySet *) lfirst(cell))->id,
							keys->input->tts_tupleDescriptor);

		keys_add_from(keys, stored, NIL);
		rows_free(stored);
	}
	stale->drops_keys = sets != NIL;
}

static void
find_keys(StaleSet *stale)
{
	Sorter *keys = stale->found->keys;
	Reason reason;
	List *sets;
	int64 count;
	ListCell *cell;

	if (whole_is_stale(stale, &reason))
	{
		make_whole_due(stale, reason);
		return;
	}
	if (keys == NULL)
		return;

	sets = stale_keys_list(stale->compiled->model->version_id);
	if (keys->count == 0)
	{
		foreach (cell, sets)
		{
			StoredKeySet *set = lfirst(cell);

			if (set->failed || !stale->spec->only_failures)
				stale->key_sets = lappend(stale->key_sets, set);
		}
		return;
	}

	merge_stored_sets(stale, sets, keys);
	count = add_new_sets(stale, keys);
	if (count > FEW_KEYS && (double) count > WHOLE_SHARE * (double) stale->table_rows)
	{
		stale->everything = psprintf(INT64_FORMAT " keys changed, so that is cheaper", count);
		make_whole_due(stale, REASON_EVERYTHING);
	}
}

/* When only its sources have changed, a view repeats its tests and builds nothing. */
static bool
only_tests(const StaleSet *stale)
{
	return !stale->compiled->model->strategy->stored && stale->reason == REASON_EVERYTHING &&
		   stale->tracking->change->method == METHOD_NONE;
}

static void
cut_keys(const StaleSet *stale, RunPlan *plan)
{
	ListCell *cell;

	if (stale->due->count > 0)
		plan_add(plan, (Unit){.kind = UNIT_WHOLE,
							  .reason = stale->reason,
							  .range = RANGE_ALL,
							  .batches = only_tests(stale) ? 0 : 1});
	foreach (cell, stale->key_sets)
	{
		const StoredKeySet *set = lfirst(cell);

		plan_add(plan, (Unit){.kind = UNIT_KEYS,
							  .reason = set->failed ? REASON_FAILED : REASON_CHANGED,
							  .range = RANGE_ALL,
							  .batches = 1,
							  .key_set = set->id,
							  .keys = set->count});
	}
}

const PlanRoutine keys_plan_routine = {.find = find_keys, .cut = cut_keys};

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
	Sorter *keys = keys_create_sorter(keys_describe(compiled->query->columns, compiled->slice));
	StaleSet stale = {.compiled = compiled, .due = rangeset_create()};
	RunPlan *plan = palloc0(sizeof(RunPlan));

	/* The planner leaves out the other columns, and so their errors. */
	ModelQuery *wanted = query_analyze(select_slice(compiled), compiled->macro_values);
	Rows *stored = sql_collect_tree(target_restrict(compiled, (Slice){0}), NULL);

	sql_scan_tree(query_bind_window(wanted->tree, DT_NOBEGIN, DT_NOEND), NULL, keys_add, keys);
	keys_add_from(keys, stored, compiled->slice);
	plan->table_rows = rows_count(stored);
	(void) add_new_sets(&stale, keys);
	rows_free(stored);
	sorter_free(keys);
	stale_set_store_keys(&stale);
	cut_keys(&stale, plan);
	return plan;
}
