/*
 * alter.c
 *	  Carrying out the actions that a changed definition calls for in the live version.
 */
#include "postgres.h"

#include "capture/write_guard.h"
#include "catalog/state/batch_state.h"
#include "catalog/state/cold.h"
#include "relation/columns.h"
#include "run/rebuild/alter.h"
#include "write/method/append_old_rows.h"

/* If the change is undone after all, the changes that those times missed are still to be made. */
static void
open_cold_times(const Model *model)
{
	const RangeSet *all = rangeset_of(RANGE_ALL);

	if (cold_read(model->version_id, COLD_MISSED)->count > 0)
		batch_state_set_status(model->version_id, NULL, RANGE_ALL, BATCH_CHANGED);
	cold_remove(model->version_id, COLD_CLOSED, all);
	cold_remove(model->version_id, COLD_REOPENED, all);
	cold_remove(model->version_id, COLD_MISSED, all);
}

bool
alter_relation(const CompiledModel *compiled, const DefinitionChange *change)
{
	const Model *model = compiled->model;

	if (change->actions & ACTION_OPEN_COLD_TIMES)
		open_cold_times(model);
	if (change->actions & ACTION_NOTE_UNFILLED)
		columns_record_unfilled(compiled);
	if (change->actions & ACTION_NOTE_RECOMPUTED)
		old_rows_note_recomputed(compiled, change->recomputed);
	if (change->actions & ACTION_REDEFINE_VIEW)
		model_relation_redefine_view(compiled);
	if (change->actions & ACTION_REMOVE_GUARD)
		write_guard_remove(model);
	if (change->actions & ACTION_ALTER_COLUMNS)
		columns_alter(model, change->columns);
	if (change->actions & ACTION_INVALIDATE)
		batch_state_set_status(model->version_id, NULL, RANGE_ALL, BATCH_CHANGED);
	return (change->actions & (ACTION_OPEN_COLD_TIMES | ACTION_ALTER_COLUMNS)) != 0;
}

void
alter_rows(const CompiledModel *compiled, const DefinitionChange *change)
{
	if (change->actions & ACTION_FILL_WATERMARK)
		old_rows_fill_watermarks(compiled);
}
