/*
 * late_rows.c
 *	  Writing the rows below a history's high-water mark that reading from there did not give.
 */
#include "postgres.h"

#include "relation/target.h"
#include "run/unit/watermark.h"
#include "run/worker/small_run.h"
#include "util/scope.h"

typedef struct MissedRowsContext
{
	HistoryUnit *unit;
	MissedSearch search;
} MissedRowsContext;

static void
write_late_rows(HistoryUnit *unit, Rows *rows, Groups *groups)
{
	if (rows_count(rows) > 0)
		watermark_unit_write(unit, unit->unfiltered, new_rows_of_late_rows(unit->unfiltered, rows),
							 groups);
	else if (groups != NULL)
	{
		groups_record(groups);
		groups_free(groups);
	}
	rows_free(rows);
}

static void
search_and_write(void *arg)
{
	MissedRowsContext *context = arg;
	MissedSearch *search = &context->search;
	Groups *groups = watermark_unit_groups(context->unit);

	search->groups = history_sources(search->compiled)->group_columns != NIL ? groups : NULL;
	search->table_rows = context->unit->table_rows;
	write_late_rows(context->unit, new_rows_find_missed(search), groups);
}

/* An old row may fail in the query, a constraint or a data test, and must not hold up new ones. */
static void
try_search(HistoryUnit *unit, MissedSearch search)
{
	ErrorData *error = try_in_subxact(search_and_write, &(MissedRowsContext){unit, search});

	if (error == NULL)
		return;
	if (failure_is_contention(error))
		ReThrowError(error);
	ereport(WARNING, (errmsg("could not store the rows that model \"%s\" has missed",
							 unit->compiled->model->name),
					  errdetail("%s", failure_text(error))));
	held_add_range(unit->held, search.from, search.to != NULL ? search.to : unit->start,
				   HOLD_FAILED);
}

/* A table that lacks no row of its query has not lost one that a later search could bring back. */
static void
mark_complete(HistoryUnit *unit, const MissedSearch *search)
{
	if (unit->state.complete_at == 0 || unit->state.complete_at < search->redefined_at)
		unit->state.complete_at = GetCurrentTimestamp();
	unit->table_rows = target_count_all(unit->compiled->model);
}

void
watermark_unit_late_rows(HistoryUnit *unit)
{
	const CompiledModel *compiled = unit->unfiltered;
	const LateKeys *late_keys = &unit->late_keys;
	const HistoryState *state = &unit->state;
	bool searches_all =
		late_keys->has_gap || (late_keys->is_untracked && compiled->model->options.grace == NULL);
	bool has_admitted = late_keys->admitted != NULL && late_keys->admitted->count > 0;
	MissedSearch search;

	if (!watermark_unit_reads_changed_rows(unit) && late_keys->changed != NULL)
	{
		Rows *rows = rows_create(compiled->query->columns);

		new_rows_add_keys(compiled, late_keys->changed, history_sources(compiled)->columns,
						  unit->start, rows);
		write_late_rows(unit, rows, watermark_unit_groups(unit));
	}
	if (!searches_all && !has_admitted && state->held == NULL)
		return;

	search = (MissedSearch){.compiled = compiled,
							.held = unit->held,
							.start = unit->start,
							.above = held_state_value(compiled, state->dismissed_to),
							.redefined_at = built_definition_read(compiled->model)->outdated_at,
							.complete_at = state->complete_at};
	if (searches_all)
	{
		small_run_give_up(unit->run);
		search.minds_updates =
			late_keys->driver_has_gap || late_keys->driver_is_untracked || state->held != NULL;
		try_search(unit, search);
		if (!unit->held->any)
			mark_complete(unit, &search);
		return;
	}
	if (has_admitted)
	{
		search.slices = late_keys->admitted;
		try_search(unit, search);
	}
	if (state->held != NULL)
	{
		search.slices = NULL;
		search.from = held_state_value(compiled, state->held_from);
		search.to = held_state_value(compiled, state->held_to);
		search.minds_updates = true;
		try_search(unit, search);
	}
}
