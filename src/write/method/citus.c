/*
 * citus.c
 *	  The rows of a unit of a distributed model, which stay on the data nodes.
 */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "analyze/history/compile.h"
#include "catalog/lock.h"
#include "lineage/nodes/graft.h"
#include "relation/distribute.h"
#include "relation/relation.h"
#include "relation/target.h"
#include "slice/keys.h"
#include "util/strings.h"
#include "write/method/citus.h"
#include "write/method/dedup.h"
#include "write/method/join_clause.h"

static char *
names_of(const Staging *stage, const List *columns)
{
	return sql_column_names(stage->recipe->query->columns, columns);
}

static void
scan(const char *sql, RowCallback callback, const void *arg)
{
	sql_scan_tree(target_analyze(sql, NULL), NULL, callback, unconstify(void *, arg));
}

int64
stage_run(const char *sql)
{
	return (int64) sql_scan_tree(target_analyze(sql, NULL), NULL, NULL, NULL);
}

/* Where Citus inserts shard by shard, it leaves out such rows without a word. */
static void
check_distribution_values(const Recipe *recipe, const Query *rows)
{
	AttrNumber column = distribution_column(recipe);
	const Query *search = graft_find_null(rows, column);

	if (search != NULL && sql_scan_tree(search, NULL, NULL, NULL) > 0)
		ereport(ERROR, (errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
						errmsg("distribute_by column %s is NULL in a row of model \"%s\"",
							   sql_column_names(recipe->query->columns, list_make1_int(column)),
							   recipe->model->name),
						errhint("Distribute it by a column that no outer join leaves NULL.")));
}

static void
fill(Staging *stage, const Query *rows)
{
	check_distribution_values(stage->recipe, rows);
	stage->count += (int64) sql_scan_tree(graft_insert(stage->table, rows), NULL, NULL, NULL);
}

/* Citus has writers of many shards take turns anyway, and here they do so without deadlock. */
Staging *
stage_create(const Recipe *recipe, const Query *rows)
{
	Oid relid = recipe->model->relid;
	Staging *stage = palloc0(sizeof(Staging));

	stage->recipe = recipe;
	stage->rows = stage->table = quote_qualified_identifier(
		get_namespace_name(get_rel_namespace(relid)), psprintf("incr_stage_%d", recipe->model->id));

	lock_write(recipe->model->id);
	sql_run(psprintf("CREATE UNLOGGED TABLE %s (%s)", stage->table,
					 shape_column_list(recipe->query->columns)),
			NULL);
	distribution_colocate(recipe, stage->table, relid);
	fill(stage, rows);
	return stage;
}

void
stage_drop(Staging *stage)
{
	sql_run(psprintf("DROP TABLE %s", stage->table), NULL);
}

static void
fill_keys(const Rows *keys, void *arg)
{
	Staging *stage = arg;

	fill(stage, restrict_to_keys(stage->recipe->query->tree, stage->recipe->key, keys));
}

void
stage_widen_to_keys(Staging *stage)
{
	const Recipe *recipe = stage->recipe;
	Sorter *pile = keys_create_pile(keys_describe(recipe->query->columns, recipe->key));

	scan(psprintf("SELECT %s FROM %s", names_of(stage, recipe->key), stage->table), keys_add, pile);
	stage->count -= stage_run(psprintf("DELETE FROM %s", stage->table));
	(void) keys_deal(pile, fill_keys, stage);
	sorter_free(pile);
}

/* It may take a sound value for an unsound one, which costs only the fetching of its row. */
static char *
is_sound(const Recipe *recipe)
{
	const Watermark *watermark = recipe->history->watermark;
	const char *name = quote_identifier(watermark->name);

	if (watermark->is_time)
		return match_within(name, watermark->type,
							(TimeRange){AXIS_START, match_clock(recipe, watermark->type)});
	if (watermark->type == NUMERICOID || watermark->type == FLOAT4OID ||
		watermark->type == FLOAT8OID)
		return psprintf(
			"%s OPERATOR(pg_catalog.>) '-Infinity' AND %s OPERATOR(pg_catalog.<) 'Infinity'", name,
			name);
	return psprintf("%s IS NOT NULL", name);
}

Rows *
stage_extremes(const Staging *stage)
{
	const Recipe *recipe = stage->recipe;
	Rows *rows = rows_create(recipe->query->columns);
	const char *select;
	int column;

	if (recipe->history->watermark == NULL || stage->count == 0)
		return rows;
	select = psprintf("SELECT * FROM %s WHERE (%s)", stage->table, is_sound(recipe));
	column = recipe->history->watermark->column;
	scan(psprintf("%s ORDER BY %d LIMIT 1", select, column), rows_add, rows);
	scan(psprintf("%s ORDER BY %d DESC LIMIT 1", select, column), rows_add, rows);
	scan(psprintf("%s IS NOT TRUE", select), rows_add, rows);
	return rows;
}

static void
refuse_found_key(TupleTableSlot *key, void *arg)
{
	const Recipe *recipe = arg;

	dedup_refuse(recipe, keys_show(keys_describe(recipe->query->columns, recipe->key), key, NIL));
}

/* Rows that tie for the first place must be copies. */
static void
check_ties(const Staging *stage)
{
	const Recipe *recipe = stage->recipe;
	const char *key = names_of(stage, recipe->key);
	List *compared = NIL;

	for (int column = 1; column <= recipe->query->columns->natts; column++)
	{
		if (!bms_is_member(column, recipe->unchecked))
			compared = lappend_int(compared, column);
	}
	scan(psprintf("SELECT %s FROM (SELECT *, pg_catalog.rank() OVER (PARTITION BY %s ORDER BY %s)"
				  " AS \"incr rank\" FROM %s) s WHERE \"incr rank\" OPERATOR(pg_catalog.=) 1"
				  " GROUP BY %s HAVING pg_catalog.count(DISTINCT ROW(%s)::pg_catalog.text)"
				  " OPERATOR(pg_catalog.>) 1 LIMIT 1",
				  key, key, recipe->history->order, stage->table, key, names_of(stage, compared)),
		 refuse_found_key, recipe);
}

void
stage_dedup(Staging *stage)
{
	const Recipe *recipe = stage->recipe;
	const char *order = recipe->history != NULL ? recipe->history->order : NULL;
	const char *key = names_of(stage, recipe->key);
	const char *repeated = psprintf(
		"SELECT %s FROM %s GROUP BY %s HAVING pg_catalog.count(*) OPERATOR(pg_catalog.>) 1 LIMIT 1",
		key, stage->table, key);

	if (recipe->key == NIL)
		return;
	if (order == NULL)
		scan(repeated, refuse_found_key, recipe);
	else if (stage_run(repeated) > 0)
	{
		check_ties(stage);
		stage->rows = psprintf("(SELECT DISTINCT ON (%s) * FROM %s ORDER BY %s, %s)", key,
							   stage->table, key, order);
	}
}

/* Only a plain equality can use an index, and it is enough for a column with no staged NULL. */
char *
stage_same_key(const Staging *stage)
{
	const Recipe *recipe = stage->recipe;
	List *conditions = NIL;
	ListCell *cell;

	foreach (cell, recipe->key)
	{
		AttrNumber column = (AttrNumber) lfirst_int(cell);
		const char *is_null =
			psprintf("%s IS NOT DISTINCT FROM NULL", names_of(stage, list_make1_int(column)));
		char *condition = match_equality(recipe, column);

		if (column != distribution_column(recipe) &&
			stage_run(psprintf("SELECT 1 FROM %s WHERE %s LIMIT 1", stage->table, is_null)) > 0)
			condition = psprintf("(%s OR s.%s AND t.%s)", condition, is_null, is_null);
		conditions = lappend(conditions, condition);
	}
	return text_join(conditions, " AND ");
}
