/*
 * switch_rows.c
 *	  Switching to the next version by writing its rows into the live table.
 *
 * That is slower than exchanging tables, but leaves the old rows for the snapshots that are older
 * than the switch.
 */
#include "postgres.h"

#include "catalog/state/built_definition.h"
#include "catalog/state/cold.h"
#include "relation/target.h"
#include "relation/version/switch.h"
#include "write/apply.h"
#include "write/switch_rows.h"

bool
switch_rows_possible(const Model *live, const Model *next)
{
	const BuiltDefinition *built = built_definition_read(live);

	return strategy_is_mirror_table(next->strategy) && built != NULL &&
		   built->model.strategy == next->strategy &&
		   compareJsonbContainers(&built->model.config->root, &next->config->root) == 0 &&
		   next->options.keep_previous.text == NULL && next->options.distribute_by == NULL &&
		   cold_read(live->version_id, COLD_CLOSED)->count == 0 &&
		   cold_read(next->version_id, COLD_CLOSED)->count == 0 &&
		   switch_tables_are_alike(live, next);
}

void
switch_rows_write(const CompiledModel *live, const CompiledModel *next)
{
	const char *sql = psprintf("SELECT %s FROM %s", sql_column_names(next->query->columns, NIL),
							   sql_relation_name(next->model->relid));
	Rows *rows = sql_collect_tree(target_analyze(sql, NULL), NULL);
	Diff *diff = diff_slice(live, (Slice){0}, rows, DIFF_EXACT);

	(void) apply_diff(live, diff);
	diff_free(diff);
	rows_free(rows);
}
