/*
 * advance.c
 *	  The one unit of a history's run: its rows, its mark and its claim commit together.
 */
#include "postgres.h"

#include "catalog/mark.h"
#include "catalog/options.h"
#include "plan/increment.h"
#include "run/advance.h"
#include "run/audit.h"
#include "run/hooks.h"
#include "run/shortcut.h"
#include "run/verify.h"
#include "util/text.h"
#include "write/target.h"

typedef struct Rehearsal
{
	Run *run;
	Advance advance;
} Rehearsal;

typedef struct Catchup
{
	Run *run;
	const Recipe *recipe;
	int64 table_rows;
	RowCounts counts;
	bool is_right;
} Catchup;

static Recipe *
make_recipe(const Run *run, bool goes_on)
{
	Bindings *bindings = palloc(sizeof(Bindings));

	*bindings =
		(Bindings){.run_started_at = run->bindings.run_started_at, .vars = run->bindings.vars};
	if (goes_on)
		increment_bind(run->model, bindings);
	return recipe_make(run->model, bindings);
}

/* The keys of the whole result, if hard_deletes needs them and the increment lacks them. */
static Rows *
read_present_keys(const Run *run, const Recipe *recipe)
{
	if (recipe->history->partial)
		recipe = make_recipe(run, false);
	return sql_collect_tree(history_select_columns(recipe, recipe->history->key), NULL);
}

static RowCounts
deliver(Run *run, const Recipe *recipe, const Increment *increment, int64 table_rows)
{
	Delivery delivery = {.rows = increment->rows,
						 .whole = increment->whole,
						 .keeps_rows = run->goal.repair,
						 .as_of = run->goal.as_of,
						 .table_rows = table_rows};
	Rows *keys = NULL;
	RowCounts counts;

	if (increment->stage != NULL)
		return run->goal.full_refresh ? stage_replace(increment->stage)
									  : stage_merge(increment->stage, run->goal.repair);
	if (!run->goal.full_refresh && run->goal.command != COMMAND_BACKFILL &&
		!option_is(run->model, "hard_deletes", "ignore"))
	{
		keys = increment->whole ? NULL : read_present_keys(run, recipe);
		delivery.present = keys != NULL ? keys : increment->rows;
	}
	counts = audit_write_history(run, recipe, delivery);
	if (keys != NULL)
		rows_free(keys);
	return counts;
}

static void
write_mark(const Recipe *recipe, const Increment *increment)
{
	Mark mark = {.has_rows = !target_is_empty(recipe->model)};

	if (increment->mark != NULL)
	{
		mark.value = watermark_to_text(increment->mark);
		mark.column = recipe->history->watermark->name;
		mark.type = increment->mark->consttype;
	}
	mark_write(recipe->model->id, &mark);
}

static void
write_missed(void *arg)
{
	Catchup *catchup = arg;
	Increment *missed = increment_read_missed(catchup->recipe, catchup->table_rows);

	if (missed == NULL)
		return;
	catchup->counts = deliver(catchup->run, catchup->recipe, missed, catchup->table_rows);
	rows_free(missed->rows);
}

static void
compare_with_query(void *arg)
{
	Catchup *catchup = arg;

	catchup->is_right = verify_history(make_recipe(catchup->run, false), &catchup->run->goal).ok;
}

/* An old row may fail in the query, a constraint or a data test, and must not hold up new ones. */
static RowCounts
catch_up(Run *run, const Recipe *recipe, Increment *increment, int64 table_rows)
{
	Catchup catchup = {run, recipe, table_rows};

	shortcut_give_up(run);
	if (scope_attempt(write_missed, &catchup) == NULL)
		(void) scope_attempt(compare_with_query, &catchup);
	if (!catchup.is_right)
		increment_warn_of_doubt(recipe, increment, increment->doubt);
	return catchup.counts;
}

static int64
growth_of(RowCounts counts)
{
	return counts.inserted - counts.deleted;
}

static Advance
read_and_write(Run *run)
{
	const Model *model = run->model;
	TimestampTz started = GetCurrentTimestamp();
	bool is_backfill = run->goal.command == COMMAND_BACKFILL;
	bool invalidated = !is_backfill && ledger_take_invalidations(model->id, false)->count > 0;
	bool is_first = mark_read(model->id) == NULL;
	bool was_empty = target_is_empty(model);
	int64 table_rows = was_empty ? 0 : Max(1, ledger_row_count(model->id, RANGE_ALL));
	Recipe *recipe = make_recipe(run, !is_backfill && !invalidated && !run->goal.full_refresh);
	Increment *increment = increment_read(recipe, &run->goal);
	Advance advance = {deliver(run, recipe, increment, table_rows)};

	rows_free(increment->rows);
	if (increment->doubt != NULL)
		row_counts_add(&advance.counts,
					   catch_up(run, recipe, increment, table_rows + growth_of(advance.counts)));
	advance.idle = row_counts_total(advance.counts) == 0 && recipe->bindings->is_incremental;
	if (is_backfill)
		ledger_adjust_row_count(model->id, growth_of(advance.counts));
	else
	{
		write_mark(recipe, increment);
		unit_record(run, recipe,
					(LedgerEntry){.range = RANGE_ALL,
								  .batches = 1,
								  .row_count = Max(0, table_rows + growth_of(advance.counts)),
								  .duration = GetCurrentTimestamp() - started});
	}

	/* Rows put into an emptied table would hide that it has to start again. */
	if (is_backfill && was_empty)
		mark_remove(model->id);
	else if (was_empty && !is_first && !recipe->bindings->is_incremental)
		increment->remarks = lcons("started again, since its table was empty", increment->remarks);
	if (increment->remarks != NIL)
		advance.message = MemoryContextStrdup(run->context, text_join(increment->remarks, "; "));
	return advance;
}

static void
require_idle(void *arg)
{
	Rehearsal *rehearsal = arg;

	rehearsal->advance = read_and_write(rehearsal->run);
	if (!rehearsal->advance.idle)
		elog(ERROR, "undoing what was written before the pre_hook");
}

static int64
estimate_rows(const Run *run)
{
	const Query *query = increment_restrict(recipe_make(run->model, &run->bindings), &run->goal);

	return sql_tree_rows(query);
}

/* Only writing shows whether a history has anything new, so for a pre_hook that is tried first. */
Advance
advance_history(Run *run)
{
	Rehearsal rehearsal = {run};
	Advance advance;

	if (hooks_are_due(run) && option_value(run->model, "pre_hook") != NULL)
	{
		if (run->bindings.is_incremental && scope_attempt(require_idle, &rehearsal) == NULL)
			return rehearsal.advance;
		verdict_forget(run);
		hooks_begin(run, estimate_rows(run));
	}
	advance = read_and_write(run);
	if (hooks_are_due(run) && !advance.idle)
		hooks_begin(run, 0);
	return advance;
}
