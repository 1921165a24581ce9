/*
 * stored_rows.c
 *	  What a decision about a changed definition has to know of the rows that are stored.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "utils/lsyscache.h"

#include "analyze/history/compile.h"
#include "catalog/state/watermark.h"
#include "plan/definition/stored_rows.h"
#include "relation/columns.h"
#include "relation/copy_properties.h"

bool
stored_rows_are_users(const Model *model)
{
	return model_relation_is_table(model->relid) &&
		   (!model_relation_is_blank(model) || high_water_mark_is_adoption(model->version_id));
}

/* A view can only gain columns, after those that it has. */
static bool
view_can_take_query(const DefinitionDiff *diff)
{
	TupleDesc given = diff->compiled->given;
	int first_new = given->natts - list_length(diff->schema_diff.columns);
	const ListCell *cell;

	foreach (cell, diff->schema_diff.columns)
	{
		const ColumnChange *column = lfirst(cell);

		if (column->kind != COLUMN_NEW || column_find(given, column->name)->attnum <= first_new)
			return false;
	}
	return !diff->schema_diff.frame && !diff->schema_diff.order;
}

StoredRows *
stored_rows_describe(const DefinitionDiff *diff)
{
	const CompiledModel *compiled = diff->compiled;
	const Model *model = compiled->model;
	StoredRows *stored = palloc0(sizeof(StoredRows));

	stored->are_history = diff->built != NULL ? diff->built->model.strategy->keeps_rows
											  : stored_rows_are_users(model);
	stored->is_blank = model_relation_is_blank(model);
	stored->is_partitioned = get_rel_relkind(model->relid) == RELKIND_PARTITIONED_TABLE;
	stored->needs_row_changes =
		model_relation_is_table(model->relid) && copy_properties_needs_row_changes(model->relid);
	stored->view_can_take_query = !model->strategy->stored && view_can_take_query(diff);
	stored->lack_watermark =
		compiled->history != NULL && compiled->history->watermark != NULL &&
		bms_is_member(compiled->history->watermark->column, columns_added_late(compiled));
	stored_cold_describe(diff, stored);
	return stored;
}

void
stored_rows_read(const DefinitionDiff *diff, StoredRows *stored)
{
	if (stored->is_blank)
		return;
	if (stored->are_history && diff->compiled->history != NULL)
		stored_history_read(diff, stored);
	else if (!stored->are_history)
		stored_cold_read(diff, stored);
}

CompiledModel *
stored_rows_old_model(const DefinitionDiff *diff)
{
	MacroValues *macro_values = palloc(sizeof(MacroValues));

	*macro_values = *diff->compiled->macro_values;
	macro_values->vars = diff->built->model.options.vars;
	return model_compile(&diff->built->model, macro_values);
}
