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
names_of(const StagedRows *stage, const List *columns)
{
	return sql_column_names(stage->compiled->query->columns, columns);
}

static void
scan(const char *sql, RowCallback callback, const void *arg)
{
	sql_scan_tree(target_analyze(sql, NULL), NULL, callback, unconstify(void *, arg));
}

int64
staged_rows_run(const char *sql)
{
	return (int64) sql_scan_tree(target_analyze(sql, NULL), NULL, NULL, NULL);
}

/* Where Citus inserts shard by shard, it leaves out such rows without a word. */
static void
check_distribution_values(const CompiledModel *compiled, const Query *rows)
{
	AttrNumber column = distribution_column(compiled);
	const Query *search = tree_find_null(rows, column);

	if (search != NULL && sql_scan_tree(search, NULL, NULL, NULL) > 0)
		ereport(ERROR, (errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
						errmsg("distribute_by column %s is NULL in a row of model \"%s\"",
							   sql_column_names(compiled->query->columns, list_make1_int(column)),
							   compiled->model->name),
						errhint("Distribute it by a column that no outer join leaves NULL.")));
}

static void
fill(StagedRows *stage, const Query *rows)
{
	check_distribution_values(stage->compiled, rows);
	stage->count += (int64) sql_scan_tree(tree_insert(stage->table, rows), NULL, NULL, NULL);
}

/* Citus has writers of many shards take turns anyway, and here they do so without deadlock. */
StagedRows *
staged_rows_create(const CompiledModel *compiled, const Query *rows)
{
	Oid relid = compiled->model->relid;
	StagedRows *stage = palloc0(sizeof(StagedRows));

	stage->compiled = compiled;
	stage->rows = stage->table =
		quote_qualified_identifier(get_namespace_name(get_rel_namespace(relid)),
								   psprintf("incr_stage_%d", compiled->model->id));

	lock_write(compiled->model->id);
	sql_run(psprintf("CREATE UNLOGGED TABLE %s (%s)", stage->table,
					 model_relation_column_list(compiled->query->columns)),
			NULL);
	distribution_colocate(compiled, stage->table, relid);
	fill(stage, rows);
	return stage;
}

void
staged_rows_drop(StagedRows *stage)
{
	sql_run(psprintf("DROP TABLE %s", stage->table), NULL);
}

static void
fill_keys(const Rows *keys, void *arg)
{
	StagedRows *stage = arg;

	fill(stage, restrict_to_keys(stage->compiled->query->tree, stage->compiled->key, keys));
}

void
staged_rows_widen_to_keys(StagedRows *stage)
{
	const CompiledModel *compiled = stage->compiled;
	Sorter *pile = keys_create_sorter(keys_describe(compiled->query->columns, compiled->key));

	scan(psprintf("SELECT %s FROM %s", names_of(stage, compiled->key), stage->table), keys_add,
		 pile);
	stage->count -= staged_rows_run(psprintf("DELETE FROM %s", stage->table));
	(void) keys_split_into_sets(pile, fill_keys, stage);
	sorter_free(pile);
}

/* It may take a sound value for an unsound one, which costs only the fetching of its row. */
static char *
is_sound(const CompiledModel *compiled)
{
	const Watermark *watermark = compiled->history->watermark;
	const char *name = quote_identifier(watermark->name);

	if (watermark->is_time)
		return join_clause_within(
			name, watermark->type,
			(TimeRange){AXIS_START, join_clause_clock(compiled, watermark->type)});
	if (watermark->type == NUMERICOID || watermark->type == FLOAT4OID ||
		watermark->type == FLOAT8OID)
		return psprintf(
			"%s OPERATOR(pg_catalog.>) '-Infinity' AND %s OPERATOR(pg_catalog.<) 'Infinity'", name,
			name);
	return psprintf("%s IS NOT NULL", name);
}

Rows *
staged_rows_extremes(const StagedRows *stage)
{
	const CompiledModel *compiled = stage->compiled;
	Rows *rows = rows_create(compiled->query->columns);
	const char *select;
	int column;

	if (compiled->history->watermark == NULL || stage->count == 0)
		return rows;
	select = psprintf("SELECT * FROM %s WHERE (%s)", stage->table, is_sound(compiled));
	column = compiled->history->watermark->column;
	scan(psprintf("%s ORDER BY %d LIMIT 1", select, column), rows_add, rows);
	scan(psprintf("%s ORDER BY %d DESC LIMIT 1", select, column), rows_add, rows);
	scan(psprintf("%s IS NOT TRUE", select), rows_add, rows);
	return rows;
}

static void
refuse_found_key(TupleTableSlot *key, void *arg)
{
	const CompiledModel *compiled = arg;

	dedup_refuse(compiled,
				 keys_show(keys_describe(compiled->query->columns, compiled->key), key, NIL));
}

/* Rows that tie for the first place must be copies. */
static void
check_ties(const StagedRows *stage)
{
	const CompiledModel *compiled = stage->compiled;
	const char *key = names_of(stage, compiled->key);
	List *compared = NIL;

	for (int column = 1; column <= compiled->query->columns->natts; column++)
	{
		if (!bms_is_member(column, compiled->unchecked))
			compared = lappend_int(compared, column);
	}
	scan(psprintf("SELECT %s FROM (SELECT *, pg_catalog.rank() OVER (PARTITION BY %s ORDER BY %s)"
				  " AS \"incr rank\" FROM %s) s WHERE \"incr rank\" OPERATOR(pg_catalog.=) 1"
				  " GROUP BY %s HAVING pg_catalog.count(DISTINCT ROW(%s)::pg_catalog.text)"
				  " OPERATOR(pg_catalog.>) 1 LIMIT 1",
				  key, key, compiled->history->order, stage->table, key, names_of(stage, compared)),
		 refuse_found_key, compiled);
}

void
staged_rows_dedup(StagedRows *stage)
{
	const CompiledModel *compiled = stage->compiled;
	const char *order = compiled->history != NULL ? compiled->history->order : NULL;
	const char *key = names_of(stage, compiled->key);
	const char *repeated = psprintf(
		"SELECT %s FROM %s GROUP BY %s HAVING pg_catalog.count(*) OPERATOR(pg_catalog.>) 1 LIMIT 1",
		key, stage->table, key);

	if (compiled->key == NIL)
		return;
	if (order == NULL)
		scan(repeated, refuse_found_key, compiled);
	else if (staged_rows_run(repeated) > 0)
	{
		check_ties(stage);
		stage->rows = psprintf("(SELECT DISTINCT ON (%s) * FROM %s ORDER BY %s, %s)", key,
							   stage->table, key, order);
	}
}

/* Only a plain equality can use an index, and it is enough for a column with no staged NULL. */
char *
staged_rows_same_key(const StagedRows *stage)
{
	const CompiledModel *compiled = stage->compiled;
	List *conditions = NIL;
	ListCell *cell;

	foreach (cell, compiled->key)
	{
		AttrNumber column = (AttrNumber) lfirst_int(cell);
		const char *is_null =
			psprintf("%s IS NOT DISTINCT FROM NULL", names_of(stage, list_make1_int(column)));
		char *condition = join_clause_equality(compiled, column);

		if (column != distribution_column(compiled) &&
			staged_rows_run(psprintf("SELECT 1 FROM %s WHERE %s LIMIT 1", stage->table, is_null)) >
				0)
			condition = psprintf("(%s OR s.%s AND t.%s)", condition, is_null, is_null);
		conditions = lappend(conditions, condition);
	}
	return text_join(conditions, " AND ");
}
