/*
 * stored_rows.c
 *	  What a decision about a changed definition has to know of the rows that are stored.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "utils/lsyscache.h"

#include "analyze/history/compile.h"
#include "catalog/options/options.h"
#include "catalog/state/watermark.h"
#include "plan/definition/stored_rows.h"
#include "relation/columns.h"
#include "relation/copy_properties.h"

bool
stored_rows_are_users(const Model *model)
{
	return shape_is_table(model->relid) && (!shape_is_blank(model) || mark_is_adoption(model->id));
}

/* A view can only gain columns, after those that it has. */
static bool
view_can_take_query(const DefinitionDiff *diff)
{
	TupleDesc given = diff->recipe->given;
	int first_new = given->natts - list_length(diff->misfit.columns);
	const ListCell *cell;

	foreach (cell, diff->misfit.columns)
	{
		const ColumnChange *column = lfirst(cell);

		if (column->fate != COLUMN_NEW || column_find(given, column->name)->attnum <= first_new)
			return false;
	}
	return !diff->misfit.frame && !diff->misfit.order;
}

StoredRows *
stored_rows_describe(const DefinitionDiff *diff)
{
	const Recipe *recipe = diff->recipe;
	const Model *model = recipe->model;
	StoredRows *stored = palloc0(sizeof(StoredRows));

	stored->are_history = diff->built != NULL
							  ? strategy_in(diff->built->model.strategy, FOR_HISTORIES)
							  : stored_rows_are_users(model);
	stored->is_blank = shape_is_blank(model);
	stored->is_partitioned = get_rel_relkind(model->relid) == RELKIND_PARTITIONED_TABLE;
	stored->needs_row_changes =
		shape_is_table(model->relid) && heir_needs_row_changes(model->relid);
	stored->view_can_take_query =
		!strategy_in(model->strategy, FOR_STORED) && view_can_take_query(diff);
	stored->lack_watermark =
		recipe->history != NULL && recipe->history->watermark != NULL &&
		bms_is_member(recipe->history->watermark->column, columns_added_late(recipe));
	stored_cold_describe(diff, stored);
	return stored;
}

void
stored_rows_read(const DefinitionDiff *diff, StoredRows *stored)
{
	if (stored->is_blank)
		return;
	if (stored->are_history && diff->recipe->history != NULL)
		stored_history_read(diff, stored);
	else if (!stored->are_history)
		stored_cold_read(diff, stored);
}

Recipe *
stored_rows_old_recipe(const DefinitionDiff *diff)
{
	Bindings *bindings = palloc(sizeof(Bindings));

	*bindings = *diff->recipe->bindings;
	bindings->vars = option_object(&diff->built->model, "vars");
	return recipe_make(&diff->built->model, bindings);
}
