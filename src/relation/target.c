/*
 * target.c
 *	  Reading and writing a model's own table.
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/executor.h"
#include "tcop/tcopprot.h"
#include "utils/snapmgr.h"

#include "capture/write_guard.h"
#include "relation/config/cluster.h"
#include "relation/partition/partition.h"
#include "relation/target.h"
#include "util/compat.h"
#include "util/strings.h"

void
target_check_types(const CompiledModel *compiled, TupleDesc desc)
{
	TupleDesc columns = compiled->query->columns;

	for (int i = 0; i < columns->natts; i++)
	{
		if (i >= desc->natts ||
			TupleDescAttr(desc, i)->atttypid != TupleDescAttr(columns, i)->atttypid)
			ereport(ERROR,
					(errcode(ERRCODE_DATATYPE_MISMATCH),
					 errmsg("column \"%s\" of model \"%s\" does not have the type that its "
							"query gives",
							NameStr(TupleDescAttr(columns, i)->attname), compiled->model->name),
					 errhint("Run the model again, to bring its table in line.")));
	}
}

static Query *
analyze_scan(const CompiledModel *compiled, Oid relid, const char *condition)
{
	SavedContext scope = scope_bypass_own_policies();
	ModelQuery *scan = query_analyze(
		psprintf(
			"SELECT %s, tableoid AS \"incr relation\", ctid AS \"incr tid\" FROM %s t WHERE %s",
			sql_column_names(compiled->query->columns, NIL), sql_relation_name(relid),
			condition != NULL ? condition : "true"),
		NULL);

	scope_leave(scope);
	target_check_types(compiled, scan->columns);
	return scan->tree;
}

Query *
target_restrict(const CompiledModel *compiled, Slice slice)
{
	Oid relid = OidIsValid(slice.partition) ? slice.partition : compiled->model->relid;
	Query *tree = analyze_scan(compiled, relid, slice.stored);
	bool by_time = slice.ranges != NULL;

	slice = compiled_warm_part(compiled, slice);
	if (slice.ranges != NULL)
	{
		/* A range with no partition would lock the default one, which attaching has to wait for. */
		RangeSet *stored = rangeset_copy(slice.ranges);

		rangeset_remove_all(stored, partition_gaps(compiled));
		if (stored->count == 0 && by_time)
			return NULL;
		tree = restrict_to_ranges(tree, &(TimeColumn){compiled->time.column, NIL},
								  stored->count <= RANGES_IN_A_QUERY ? stored : slice.ranges);
	}
	if (slice.keys != NULL)
		tree = restrict_to_keys(tree, slice.key_columns, slice.keys);
	return tree;
}

int64
target_count(const CompiledModel *compiled, Slice slice)
{
	Query *query = target_restrict(compiled, slice);

	return query != NULL ? (int64) sql_scan_tree(query, NULL, NULL, NULL) : 0;
}

SqlResult *
target_run(const CompiledModel *compiled, const char *sql, const SqlArg *args,
		   const NamedRows *tables)
{
	SavedContext scope = scope_bypass_own_policies();
	SqlResult *result;

	/* Compiling these statements costs more than it saves. */
	scope_set("jit", "off");
	write_guard_open(compiled->model);
	result = sql_run_over(sql, args, tables);
	write_guard_close();
	scope_leave(scope);
	return result;
}

void
target_check_count(const CompiledModel *compiled, int64 changed, int64 wanted)
{
	if (changed != wanted)
		ereport(ERROR,
				(errcode(ERRCODE_TRIGGERED_DATA_CHANGE_VIOLATION),
				 errmsg("could not change the stored rows of model \"%s\"", compiled->model->name),
				 errdetail("Only " INT64_FORMAT " of " INT64_FORMAT " rows were changed.", changed,
						   wanted),
				 errhint("Run the model again, if they were changed by hand meanwhile. Otherwise a "
						 "trigger or rule on the table may be keeping them from changing.")));
}

int64
target_count_all(const Model *model)
{
	SavedContext scope = scope_bypass_own_policies();
	SqlResult *count = sql_run(
		psprintf("SELECT pg_catalog.count(*) FROM %s", sql_relation_name(model->relid)), NULL);

	scope_leave(scope);
	return DatumGetInt64(sql_datum(count, 0, 1));
}

bool
target_is_empty(const Model *model)
{
	const char *sql = psprintf("SELECT FROM %s LIMIT 1", sql_relation_name(model->relid));

	return sql_scan_tree(target_analyze(sql, NULL), NULL, NULL, NULL) == 0;
}

static QueryEnvironment *
environment_with_rows(const Rows *rows)
{
	QueryEnvironment *environment = create_queryEnv();
	EphemeralNamedRelation relation = palloc0(sizeof(EphemeralNamedRelationData));

	if (rows == NULL)
		return environment;
	relation->md = (EphemeralNamedRelationMetadataData){.name = "incr_rows",
														.tupdesc = rows->desc,
														.enrtype = ENR_NAMED_TUPLESTORE,
														.enrtuples = (double) rows_count(rows)};
	relation->reldata = rows->store;
	register_ENR(environment, relation);
	return environment;
}

Query *
target_analyze(const char *sql, const Rows *rows)
{
	SavedContext scope = scope_bypass_own_policies();
	List *queries = pg_analyze_and_rewrite_fixedparams(linitial(pg_parse_query(sql)), sql, NULL, 0,
													   environment_with_rows(rows));

	scope_leave(scope);

	/* Only Citus's tables are written this way, but for MERGE, which refuses rules itself. */
	if (list_length(queries) != 1 || linitial_node(Query, queries)->querySource != QSRC_ORIGINAL)
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("cannot write to a distributed table that has a rule"),
						errhint("Drop the rule from the model's table.")));
	return linitial_node(Query, queries);
}

Rows *
target_collect(const char *sql, const Rows *rows)
{
	SavedContext scope = scope_enter_settings();
	Rows *result;

	scope_set("jit", "off");
	result = sql_collect_tree(target_analyze(sql, rows), SQL_TABLES({"incr_rows", rows}));
	scope_leave(scope);
	return result;
}

/* TimescaleDB puts a node of its own on top, and does not count the inserts. */
static const ModifyTableState *
find_writer(const PlanState *top)
{
	if (IsA(top, CustomScanState) && ((const CustomScanState *) top)->custom_ps != NIL)
		top = linitial(((const CustomScanState *) top)->custom_ps);
	if (!IsA(top, ModifyTableState))
		elog(ERROR, "could not count the rows of a MERGE");
	return (const ModifyTableState *) top;
}

/* SPI tells only how many rows a MERGE wrote in all; the executor knows how many of each kind. */
RowCounts
target_merge(const CompiledModel *compiled, const char *sql, const Rows *rows)
{
	SavedContext scope = scope_bypass_own_policies();
	const ModifyTableState *state;
	PlannedStmt *plan;
	QueryDesc *desc;
	RowCounts counts;

	scope_set("jit", "off");
	plan = sql_plan_tree(target_analyze(sql, rows));
	PushCopiedSnapshot(GetTransactionSnapshot());
	UpdateActiveSnapshotCommandId();
	desc = CreateQueryDesc(plan, sql, GetActiveSnapshot(), InvalidSnapshot, None_Receiver, NULL,
						   environment_with_rows(rows), 0);
	write_guard_open(compiled->model);
	ExecutorStart(desc, 0);
	executor_run_to_end(desc);
	ExecutorFinish(desc);
	state = find_writer(desc->planstate);
	counts = (RowCounts){0, (int64) state->mt_merge_updated, (int64) state->mt_merge_deleted};
	counts.inserted = (int64) desc->estate->es_processed - counts.updated - counts.deleted;
	ExecutorEnd(desc);
	write_guard_close();
	FreeQueryDesc(desc);
	PopActiveSnapshot();
	CommandCounterIncrement();
	scope_leave(scope);
	return counts;
}

char *
target_positions(const char *prefix, int count)
{
	List *names = NIL;

	for (int i = 1; i <= count; i++)
		names = lappend(names, psprintf("%sc%d", prefix, i));
	return text_join(names, ", ");
}

void
target_insert(const CompiledModel *compiled, Oid relid, const Rows *rows)
{
	TupleDesc columns = compiled->query->columns;
	const char *positions = target_positions("", columns->natts);
	const Rows *sorted = cluster_sort(compiled, rows);
	const char *sql =
		psprintf("INSERT INTO %s (%s) SELECT %s FROM incr_rows AS r(%s)", sql_relation_name(relid),
				 sql_column_names(columns, NIL), positions, positions);
	const SqlResult *result = target_run(compiled, sql, NULL, SQL_TABLES({"incr_rows", sorted}));

	/* A history's trigger may send a row elsewhere, or keep it out. */
	if (compiled->history == NULL)
		target_check_count(compiled, (int64) result->count, rows_count(rows));
	cluster_free_sorted(sorted, rows);
}
