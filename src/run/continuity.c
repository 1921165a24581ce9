/*
 * continuity.c
 *	  Whether a history can go on from its stored rows under a changed definition.
 *
 * A mirror is computed anew, but a history's rows stay, and the writers take them for rows that the
 * present options made: one for each key and, in a snapshot, dated in the columns now named.
 */
#include "postgres.h"

#include "analyze/history_recipe.h"
#include "catalog/options.h"
#include "run/continuity.h"
#include "slice/keys.h"
#include "util/json.h"
#include "write/accumulate.h"
#include "write/columns.h"
#include "write/target.h"

static bool
is_new_column(const Change *change, const char *name)
{
	const ColumnChange *column = columns_find_change(change->columns, name);

	return column != NULL && column->fate == COLUMN_NEW;
}

/* In new columns all versions would count as open, and the old ones might be dropped. */
static void
check_meta_columns(const Recipe *recipe, const Change *change)
{
	bool had_deletions = option_is(&change->built->model, "hard_deletes", "new_record");

	for (MetaColumn meta = 0; meta <= (had_deletions ? META_IS_DELETED : META_VALID_TO); meta++)
	{
		Form_pg_attribute column = recipe->history->meta[meta];

		if (column != NULL && is_new_column(change, NameStr(column->attname)))
			ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
							errmsg("the table of snapshot \"%s\" has no column \"%s\"",
								   recipe->model->name, NameStr(column->attname)),
							errdetail("A new column would say nothing of its stored versions."),
							errhint("Rename the old column with ALTER TABLE, or undo the change of "
									"snapshot_meta_column_names.")));
	}
}

static bool
has_new_key(const Model *model, const Build *built)
{
	JsonbValue *key = option_value(model, "unique_key");
	JsonbValue *old = built != NULL && built->model.strategy == model->strategy
						  ? option_value(&built->model, "unique_key")
						  : NULL;

	return key != NULL && (old == NULL || strcmp(json_source(old), json_source(key)) != 0);
}

static void
refuse_key(TupleTableSlot *key, void *model)
{
	ereport(ERROR,
			(errcode(ERRCODE_UNIQUE_VIOLATION),
			 errmsg("key %s occurs more than once in the table of model \"%s\"",
					keys_show(key->tts_tupleDescriptor, key, NIL), ((const Model *) model)->name),
			 errdetail("A new row with that key would replace each of these rows."),
			 errhint("Choose a unique_key that tells the stored rows apart, or delete those that "
					 "should not stay.")));
}

/* The unique index comes too late to say so, and in a partitioned table it has another column. */
static void
check_key_is_unique(const Recipe *recipe, const Change *change)
{
	const Model *model = recipe->model;
	const char *key = sql_column_names(recipe->query->columns, recipe->history->key);
	const char *sql =
		psprintf("SELECT * FROM (SELECT %s FROM %s t WHERE %s) k GROUP BY %s"
				 " HAVING pg_catalog.count(*) OPERATOR(pg_catalog.>) 1 LIMIT 1",
				 columns_select_list(option_names(model, "unique_key"), change->columns),
				 sql_relation_name(model->relid),
				 model->strategy == STRATEGY_SNAPSHOT ? snapshot_is_open(recipe) : "true", key);

	sql_scan_tree(target_analyze(sql, NULL), NULL, refuse_key, unconstify(Model *, model));
}

static void
warn_of_new_key_columns(const Model *model, const Change *change)
{
	ListCell *cell;

	foreach (cell, option_names(model, "unique_key"))
	{
		if (is_new_column(change, lfirst(cell)))
			ereport(WARNING,
					(errmsg("the stored rows of model \"%s\" have no value in key column \"%s\"",
							model->name, (const char *) lfirst(cell)),
					 errdetail("A row that is read again is stored beside its old self."),
					 errhint("Delete such old rows, and fill the column in the others.")));
	}
}

void
continuity_check(const Recipe *recipe, const Change *change, const Goal *goal)
{
	const Model *model = recipe->model;
	Strategy strategy = model->strategy;

	if (recipe->history == NULL || goal->full_refresh || change->remedy == REMEDY_REPLACE ||
		change->remedy == REMEDY_REBUILD)
		return;
	if (strategy == STRATEGY_SNAPSHOT && change->built != NULL)
		check_meta_columns(recipe, change);
	if (strategy == STRATEGY_INSERT_OVERWRITE || !has_new_key(model, change->built) ||
		target_is_empty(model))
		return;
	if (strategy == STRATEGY_SNAPSHOT || (recipe->key != NIL && strategy != STRATEGY_APPEND))
		check_key_is_unique(recipe, change);
	warn_of_new_key_columns(model, change);
}
