/*
 * citus.c
 *	  The write routine of a distributed model, whose rows stay on the data nodes.
 *
 * Each statement joins the staged rows and the table on the column that they are distributed by, so
 * each data node runs it on its own shards.  As on one machine, only the rows that differ are
 * written.
 */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "analyze/history/compile.h"
#include "analyze/option_sql.h"
#include "catalog/lock.h"
#include "lineage/nodes/query_tree.h"
#include "relation/distribute.h"
#include "relation/relation.h"
#include "relation/target.h"
#include "slice/keys.h"
#include "util/strings.h"
#include "write/method/citus.h"
#include "write/method/history.h"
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

/* Returns the number of its rows. */
static int64
staged_rows_run(const char *sql)
{
	return (int64) sql_scan_tree(target_analyze(sql, NULL), NULL, NULL, NULL);
}

/* Where Citus inserts shard by shard, it leaves out such rows with no error. */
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
	stage->ignored = compiled->unchecked;
	stage->rows = stage->table =
		quote_qualified_identifier(get_namespace_name(get_rel_namespace(relid)),
								   psprintf("incr_stage_%d", compiled->model->version_id));

	lock_write(compiled->model->version_id);
	sql_run(psprintf("CREATE UNLOGGED TABLE %s (%s)", stage->table,
					 model_relation_column_list(compiled->query->columns)),
			NULL);
	distribution_colocate(compiled, stage->table, relid);
	fill(stage, rows);
	return stage;
}

static void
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
	Sorter *sorter = keys_create_sorter(keys_describe(compiled->query->columns, compiled->key));

	scan(psprintf("SELECT %s FROM %s", names_of(stage, compiled->key), stage->table), keys_add,
		 sorter);
	stage->count -= staged_rows_run(psprintf("DELETE FROM %s", stage->table));
	(void) keys_split_into_sets(sorter, fill_keys, stage);
	sorter_free(sorter);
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

	history_refuse_duplicate(
		compiled, keys_show(keys_describe(compiled->query->columns, compiled->key), key, NIL));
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

/* Keep the winning row of each key, or raise an error if a key has several and no winner. */
static void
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
static char *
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

/* The keys of a batch that staged rows of another batch have too. */
typedef struct MovedKeysContext
{
	const CompiledModel *compiled;
	RangeSet *batches;
	TimeRange batch;
} MovedKeysContext;

static char *
table_of(const CompiledModel *compiled)
{
	return sql_relation_name(compiled->model->relid);
}

/* Neither the stage nor a new batch has statistics, and a nested loop over both would not end. */
static int64
run_without_loops(const char *sql)
{
	SavedContext scope = scope_enter_settings();
	int64 count;

	scope_set("enable_nestloop", "off");
	count = staged_rows_run(sql);
	scope_leave(scope);
	return count;
}

static char *
lies_in(const CompiledModel *compiled, TimeRange range)
{
	const char *time;

	if (compiled->calendar == NULL)
		return "true";
	time = join_clause_columns(compiled, "t", list_make1_int(compiled->time.column));
	if (range.end <= AXIS_END)
		return join_clause_within(time, compiled->time_type, range);
	return psprintf(
		"(%s OR %s IS NULL OR %s)",
		join_clause_within(time, compiled->time_type, (TimeRange){range.start, DT_NOEND}), time,
		join_clause_within(time, compiled->time_type, (TimeRange){DT_NOBEGIN, AXIS_START}));
}

/* Citus lets no UPDATE name the column that the table is distributed by. */
static int64
update_rows(const StagedRows *stage, const List *columns, const char *condition)
{
	const CompiledModel *compiled = stage->compiled;
	List *assignments = NIL;
	const ListCell *cell;

	foreach (cell, columns)
	{
		const char *name =
			sql_column_names(compiled->query->columns, list_make1_int(lfirst_int(cell)));

		if (lfirst_int(cell) != distribution_column(compiled))
			assignments = lappend(assignments, psprintf("%s = s.%s", name, name));
	}
	if (assignments == NIL)
		return 0;
	return staged_rows_run(psprintf("UPDATE %s t SET %s FROM %s s WHERE %s", table_of(compiled),
									text_join(assignments, ", "), stage->rows, condition));
}

static char *
insert_unless_stored(const StagedRows *stage, const char *match)
{
	const CompiledModel *compiled = stage->compiled;

	return psprintf("INSERT INTO %s (%s) SELECT %s FROM %s s"
					" WHERE NOT EXISTS (SELECT 1 FROM %s t WHERE %s)",
					table_of(compiled), sql_column_names(compiled->query->columns, NIL),
					join_clause_columns(compiled, "s", NIL), stage->rows, table_of(compiled),
					match);
}

/* What is compared of a row: of an audit column, only whether it is there. */
static char *
image(const StagedRows *stage, const char *alias)
{
	const CompiledModel *compiled = stage->compiled;
	List *values = NIL;

	for (int column = 1; column <= compiled->query->columns->natts; column++)
		values = lappend(
			values, psprintf("%s%s", join_clause_columns(compiled, alias, list_make1_int(column)),
							 bms_is_member(column, stage->ignored) ? " IS NULL" : ""));
	return psprintf("ROW(%s)::pg_catalog.text", text_join(values, ", "));
}

static char *
count_copies(const StagedRows *stage, const char *rows, const char *condition)
{
	const CompiledModel *compiled = stage->compiled;

	return psprintf(
		"SELECT %s, %s AS \"incr image\", pg_catalog.count(*) AS \"incr copies\""
		" FROM %s t WHERE %s GROUP BY 1, 2",
		join_clause_columns(compiled, "t", list_make1_int(distribution_column(compiled))),
		image(stage, "t"), rows, condition);
}

/* Rows that are alike are replaced together, if their number changes. */
static RowCounts
diff_without_key(const StagedRows *stage, const char *in_slice)
{
	const CompiledModel *compiled = stage->compiled;
	const char *same_shard = join_clause_equality(compiled, distribution_column(compiled));
	const char *outdated =
		psprintf("SELECT * FROM (%s) t WHERE NOT EXISTS (SELECT 1 FROM (%s) s WHERE %s"
				 " AND s.\"incr image\" OPERATOR(pg_catalog.=) t.\"incr image\""
				 " AND s.\"incr copies\" OPERATOR(pg_catalog.=) t.\"incr copies\")",
				 count_copies(stage, table_of(compiled), in_slice),
				 count_copies(stage, stage->rows, "true"), same_shard);
	RowCounts counts = {0};

	counts.deleted = run_without_loops(
		psprintf("DELETE FROM %s t WHERE %s AND EXISTS (SELECT 1 FROM (%s) s"
				 " WHERE %s AND %s OPERATOR(pg_catalog.=) s.\"incr image\")",
				 table_of(compiled), in_slice, outdated, same_shard, image(stage, "t")));
	counts.inserted = run_without_loops(
		insert_unless_stored(stage, psprintf("%s AND %s AND %s OPERATOR(pg_catalog.=) %s", in_slice,
											 same_shard, image(stage, "t"), image(stage, "s"))));
	return counts;
}

static void
add_batch_of(TupleTableSlot *row, void *arg)
{
	const MovedKeysContext *moving = arg;
	bool isnull;
	Datum time = slot_getattr(row, 1, &isnull);

	rangeset_add(moving->batches,
				 calendar_batch(moving->compiled->calendar,
								axis_from_datum(time, isnull, moving->compiled->time_type)));
}

static void
refuse_row(TupleTableSlot *row, void *arg)
{
	const CompiledModel *compiled = ((const MovedKeysContext *) arg)->compiled;

	history_refuse_duplicate(compiled, keys_show(compiled->query->columns, row, compiled->key));
}

static void
check_keys_left(const Rows *keys, void *arg)
{
	const MovedKeysContext *moving = arg;
	Slice slice = {rangeset_of(moving->batch), keys, moving->compiled->key};

	sql_scan_tree(compiled_restrict(moving->compiled, slice), NULL, refuse_row, arg);
}

static int64
take_from_batch(const StagedRows *stage, WriteContext *context, MovedKeysContext *moving,
				const char *same_key)
{
	const CompiledModel *compiled = stage->compiled;
	Sorter *sorter = keys_create_sorter(keys_describe(compiled->query->columns, compiled->key));
	const char *sql =
		psprintf("DELETE FROM %s t USING %s s WHERE %s AND %s RETURNING %s", table_of(compiled),
				 stage->rows, same_key, lies_in(compiled, moving->batch),
				 join_clause_columns(compiled, "t", compiled->key));
	int64 count = (int64) sql_scan_tree(target_analyze(sql, NULL), NULL, keys_add, sorter);

	if (moving->batch.start >= compiled->first)
		(void) keys_split_into_sets(sorter, check_keys_left, moving);
	sorter_free(sorter);
	write_count_in_batch(compiled, context, moving->batch.start, -count);
	return count;
}

/*
 * Delete the rows of other batches that have a staged key, and return their number.  If the query
 * still gives one there, its key is a duplicate.
 */
static int64
take_from_other_batches(const StagedRows *stage, WriteContext *context, const char *in_slice,
						const char *same_key)
{
	const CompiledModel *compiled = stage->compiled;
	MovedKeysContext moving = {compiled, rangeset_create(), {AXIS_START, AXIS_START}};
	const char *times =
		psprintf("SELECT %s FROM %s t JOIN %s s ON %s WHERE (%s) IS NOT TRUE",
				 join_clause_columns(compiled, "t", list_make1_int(compiled->time.column)),
				 table_of(compiled), stage->rows, same_key, in_slice);
	int64 count = 0;

	sql_scan_tree(target_analyze(times, NULL), NULL, add_batch_of, &moving);
	while (calendar_next_batch(compiled->calendar, moving.batches, &moving.batch))
		count += take_from_batch(stage, context, &moving, same_key);
	return count;
}

static RowCounts
diff_by_key(const StagedRows *stage, WriteContext *context, const char *in_slice)
{
	const CompiledModel *compiled = stage->compiled;
	const char *same_key = staged_rows_same_key(stage);
	int64 moved = compiled_rows_move(compiled)
					  ? take_from_other_batches(stage, context, in_slice, same_key)
					  : 0;
	List *all = NIL;
	RowCounts counts;

	for (int column = 1; column <= compiled->query->columns->natts; column++)
		all = lappend_int(all, column);

	/* In this order, so that a unique index never sees a row beside the one that it replaces. */
	counts.deleted = run_without_loops(psprintf(
		"DELETE FROM %s t WHERE %s AND NOT EXISTS (SELECT 1 FROM %s s WHERE %s AND NOT %s)",
		table_of(compiled), in_slice, stage->rows, same_key,
		join_clause_differs(compiled, list_make1_int(distribution_column(compiled)))));
	counts.updated =
		moved + update_rows(stage, all,
							psprintf("%s AND %s", same_key,
									 join_clause_values_differ(compiled, all, stage->ignored)));
	counts.inserted = staged_rows_run(insert_unless_stored(stage, same_key)) - moved;
	return counts;
}

static RowCounts
diff_and_drop(StagedRows *stage, WriteContext *context, const char *in_slice)
{
	RowCounts counts = stage->compiled->key != NIL ? diff_by_key(stage, context, in_slice)
												   : diff_without_key(stage, in_slice);

	staged_rows_drop(stage);
	return counts;
}

/* Each run looks for undated rows, and there are seldom any to make a stage for. */
static bool
is_undated_and_empty(const CompiledModel *compiled, Slice slice)
{
	return slice.ranges != NULL && slice.ranges->ranges[0].start >= AXIS_END &&
		   sql_scan_tree(compiled_restrict(compiled, slice), NULL, NULL, NULL) == 0;
}

static RowCounts
write_mirror_slice(const CompiledModel *compiled, WriteContext *context)
{
	Slice slice = context->slice;
	const char *in_slice =
		slice.ranges != NULL ? lies_in(compiled, slice.ranges->ranges[0]) : "true";
	RowCounts counts = {0};

	lock_write(compiled->model->version_id);
	if (context->is_empty || is_undated_and_empty(compiled, slice))
		counts.deleted =
			staged_rows_run(psprintf("DELETE FROM %s t WHERE %s", table_of(compiled), in_slice));
	else
	{
		StagedRows *stage = staged_rows_create(compiled, compiled_restrict(compiled, slice));

		stage->ignored = write_compare_spec(compiled, context).ignored;
		context->slice_rows = stage->count;
		staged_rows_dedup(stage);
		counts = diff_and_drop(stage, context, in_slice);
	}
	max_delete_check(compiled->model, context->limit, counts.deleted - counts.inserted);
	return counts;
}

/* A copy of a merge's stage that has only its tombstones, or only its other rows. */
static StagedRows *
split(const StagedRows *stage, bool tombstones)
{
	const char *condition = stage->compiled->history->delete_when;
	StagedRows *part = palloc(sizeof(StagedRows));

	*part = *stage;
	if (condition != NULL)
		part->rows = psprintf("(SELECT * FROM %s " NEW_ALIAS " WHERE %s IS %sTRUE)", stage->rows,
							  condition, tombstones ? "" : "NOT ");
	return part;
}

static RowCounts
merge_rows(const StagedRows *stage, bool keeps_rows)
{
	const CompiledModel *compiled = stage->compiled;
	const HistoryInfo *history = compiled->history;
	const StagedRows *alive = split(stage, false);
	const char *same_key = staged_rows_same_key(stage);
	const char *may_change = psprintf("%s AND %s", same_key, join_clause_is_not_older(compiled));
	RowCounts counts = {0};

	if (history->delete_when != NULL && !keeps_rows)
		counts.deleted =
			staged_rows_run(psprintf("DELETE FROM %s t USING %s s WHERE %s", table_of(compiled),
									 split(stage, true)->rows, may_change));
	if (history->checked != NIL)
		counts.updated = update_rows(
			alive, history->updated,
			psprintf("%s AND %s", may_change, join_clause_differs(compiled, history->checked)));
	counts.inserted = staged_rows_run(insert_unless_stored(alive, same_key));
	return counts;
}

static RowCounts
staged_rows_merge(StagedRows *stage, bool keeps_rows)
{
	RowCounts counts = {0};

	if (stage->count > 0)
	{
		staged_rows_dedup(stage);
		counts = merge_rows(stage, keeps_rows);
	}
	staged_rows_drop(stage);
	return counts;
}

static RowCounts
staged_rows_replace(StagedRows *stage, WriteContext *context)
{
	const CompiledModel *compiled = stage->compiled;
	const SqlResult *stored = target_run(
		compiled, psprintf("SELECT pg_catalog.count(*) FROM %s", table_of(compiled)), NULL, NULL);
	RowCounts counts;

	staged_rows_dedup(stage);
	stage->ignored = NULL;
	counts = diff_and_drop(split(stage, false), context, "true");
	max_delete_check(compiled->model, (DeleteLimit){DatumGetInt64(sql_datum(stored, 0, 1))},
					 counts.deleted - counts.inserted);
	return counts;
}

static RowCounts
citus_write(const CompiledModel *compiled, WriteContext *context)
{
	if (compiled->history == NULL)
		return write_mirror_slice(compiled, context);
	return context->full_refresh ? staged_rows_replace(context->stage, context)
								 : staged_rows_merge(context->stage, context->keeps_rows);
}

const WriteRoutine citus_routine = {citus_write, .runs_query = true};
