/*
 * sql.c
 *	  Running SQL text and Query trees, as the current user.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/objectaddress.h"
#include "executor/executor.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "tcop/tcopprot.h"
#include "tcop/utility.h"
#include "utils/hsearch.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "util/citus.h"
#include "util/compat.h"
#include "util/sql.h"
#include "util/strings.h"

#define MAX_ARGS 16

typedef struct Parameters
{
	int count;
	Oid types[MAX_ARGS];
	Datum values[MAX_ARGS];
	char nulls[MAX_ARGS];
} Parameters;

typedef struct KeptPlan
{
	const char *sql; /* the address is the key */
	SPIPlanPtr plan;
} KeptPlan;

typedef struct CallbackReceiver
{
	DestReceiver receiver;
	RowCallback callback;
	void *arg;
	MemoryContext row_context;
} CallbackReceiver;

SqlArg
sql_text_arg(const char *value)
{
	return value ? ARG(TEXTOID, CStringGetTextDatum(value)) : (SqlArg){TEXTOID, 0, true};
}

SqlArg
sql_bigints_arg(const int64 *numbers, int count)
{
	ArrayBuildState *array = initArrayResult(INT8OID, CurrentMemoryContext, false);

	for (int i = 0; i < count; i++)
		accumArrayResult(array, Int64GetDatum(numbers[i]), false, INT8OID, CurrentMemoryContext);
	return ARG(INT8ARRAYOID, makeArrayResult(array, CurrentMemoryContext));
}

SqlArg
sql_texts_arg(const List *strings)
{
	return ARG(TEXTARRAYOID, PointerGetDatum(strlist_to_textarray(unconstify(List *, strings))));
}

static void
unpack_args(const SqlArg *args, Parameters *parameters)
{
	int i;

	for (i = 0; args != NULL && OidIsValid(args[i].type); i++)
	{
		if (i == MAX_ARGS)
			elog(ERROR, "too many parameters");
		parameters->types[i] = args[i].type;
		parameters->values[i] = args[i].value;
		parameters->nulls[i] = args[i].isnull ? 'n' : ' ';
	}
	parameters->count = i;
}

static EphemeralNamedRelation
describe_table(const NamedRows *table)
{
	EphemeralNamedRelation relation = palloc0(sizeof(EphemeralNamedRelationData));

	relation->md.name = pstrdup(table->name);
	relation->md.tupdesc = table->rows->desc;
	relation->md.enrtype = ENR_NAMED_TUPLESTORE;
	relation->md.enrtuples = (double) rows_count(table->rows);
	relation->reldata = table->rows->store;
	return relation;
}

/* Check the outcome of an SPI call, copy its rows out, and disconnect. */
static SqlResult *
finish_statement(int status, const char *sql, MemoryContext context)
{
	MemoryContext spi_context = MemoryContextSwitchTo(context);
	SqlResult *result = palloc0(sizeof(SqlResult));

	if (status < 0)
		elog(ERROR, "%s from \"%s\"", SPI_result_code_string(status), sql);

	result->count = SPI_processed;
	if (SPI_tuptable != NULL)
	{
		result->desc = CreateTupleDescCopy(SPI_tuptable->tupdesc);
		result->rows = palloc(result->count * sizeof(HeapTuple));
		for (uint64 i = 0; i < result->count; i++)
			result->rows[i] = heap_copytuple(SPI_tuptable->vals[i]);
	}
	MemoryContextSwitchTo(spi_context);
	SPI_finish();
	return result;
}

SqlResult *
sql_run(const char *sql, const SqlArg *args)
{
	return sql_run_over(sql, args, NULL);
}

SqlResult *
sql_run_over(const char *sql, const SqlArg *args, const NamedRows *tables)
{
	MemoryContext context = CurrentMemoryContext;
	Parameters parameters;

	unpack_args(args, &parameters);
	SPI_connect();
	for (; tables != NULL && tables->name != NULL; tables++)
	{
		if (SPI_register_relation(describe_table(tables)) != SPI_OK_REL_REGISTER)
			elog(ERROR, "could not register \"%s\"", tables->name);
	}
	return finish_statement(SPI_execute_with_args(sql, parameters.count, parameters.types,
												  parameters.values, parameters.nulls, false, 0),
							sql, context);
}

static SPIPlanPtr
kept_plan(const char *sql, Parameters *parameters)
{
	static HTAB *plans;
	KeptPlan *entry;
	SPIPlanPtr plan;

	if (plans == NULL)
	{
		HASHCTL control = {.keysize = sizeof(const char *), .entrysize = sizeof(KeptPlan)};

		plans = hash_create("incrmodel plans", 32, &control, HASH_ELEM | HASH_BLOBS);
	}
	entry = hash_search(plans, &sql, HASH_FIND, NULL);
	if (entry != NULL)
		return entry->plan;

	plan = SPI_prepare(sql, parameters->count, parameters->types);
	if (plan == NULL || SPI_keepplan(plan) != 0)
		elog(ERROR, "could not prepare \"%s\"", sql);
	entry = hash_search(plans, &sql, HASH_ENTER, NULL);
	entry->plan = plan;
	return plan;
}

SqlResult *
sql_run_kept(const char *constant_sql, const SqlArg *args)
{
	MemoryContext context = CurrentMemoryContext;
	Parameters parameters;
	SPIPlanPtr plan;

	unpack_args(args, &parameters);
	SPI_connect();
	plan = kept_plan(constant_sql, &parameters);
	return finish_statement(SPI_execute_plan(plan, parameters.values, parameters.nulls, false, 0),
							constant_sql, context);
}

void
sql_run_utility(Node *statement, const char *source)
{
	PlannedStmt *wrapper = makeNode(PlannedStmt);

	wrapper->commandType = CMD_UTILITY;
	wrapper->utilityStmt = statement;
	wrapper->stmt_location = -1;
	CommandCounterIncrement();
	PushActiveSnapshot(GetTransactionSnapshot());
	ProcessUtility(wrapper, source, false, PROCESS_UTILITY_QUERY, NULL, NULL, None_Receiver, NULL);
	PopActiveSnapshot();
	CommandCounterIncrement();
}

bool
sql_is_null(const SqlResult *result, uint64 row, int column)
{
	return heap_attisnull(result->rows[row], column, result->desc);
}

Datum
sql_datum(const SqlResult *result, uint64 row, int column)
{
	bool isnull;
	Datum value = heap_getattr(result->rows[row], column, result->desc, &isnull);

	return isnull ? (Datum) 0 : value;
}

char *
sql_text(const SqlResult *result, uint64 row, int column)
{
	return SPI_getvalue(result->rows[row], result->desc, column);
}

void
row_call_back(RowCallback callback, TupleTableSlot *row, void *arg, MemoryContext row_context)
{
	MemoryContext context = MemoryContextSwitchTo(row_context);

	callback(row, arg);
	MemoryContextSwitchTo(context);
	MemoryContextReset(row_context);
}

static MemoryContext
create_row_context(void)
{
	return AllocSetContextCreate(CurrentMemoryContext, "incrmodel row", ALLOCSET_DEFAULT_SIZES);
}

static bool
receiver_take(TupleTableSlot *row, DestReceiver *self)
{
	CallbackReceiver *receiver = (CallbackReceiver *) self;

	if (receiver->callback != NULL)
		row_call_back(receiver->callback, row, receiver->arg, receiver->row_context);
	return true;
}

static void
receiver_start(DestReceiver *self, int operation, TupleDesc desc)
{
}

static void
receiver_stop(DestReceiver *self)
{
}

static Snapshot held_snapshot;

void
sql_at_one_snapshot(void (*function)(void *arg), void *arg)
{
	Snapshot outer = held_snapshot;
	Snapshot snapshot = RegisterSnapshot(GetTransactionSnapshot());

	held_snapshot = snapshot;
	PG_TRY();
	{
		function(arg);
	}
	PG_FINALLY();
	{
		held_snapshot = outer;
	}
	PG_END_TRY();
	UnregisterSnapshot(snapshot);
}

/* The planner may evaluate functions, so it too needs a snapshot. */
static void
push_new_snapshot(void)
{
	CommandCounterIncrement();
	PushCopiedSnapshot(held_snapshot != NULL ? held_snapshot : GetTransactionSnapshot());
	UpdateActiveSnapshotCommandId();
}

PlannedStmt *
sql_plan_tree(const Query *query)
{
	Query *copy = copyObjectImpl(query);
	PlannedStmt *plan;

	if (citus_manages_any(copy))
		citus_make_shippable(copy);
	push_new_snapshot();
	plan = pg_plan_query(copy, "", CURSOR_OPT_PARALLEL_OK, NULL);
	PopActiveSnapshot();
	return plan;
}

Cost
sql_tree_cost(const Query *query)
{
	return sql_plan_tree(query)->planTree->total_cost;
}

int64
sql_tree_rows(const Query *query)
{
	return (int64) Min(sql_plan_tree(query)->planTree->plan_rows, 1e18);
}

uint64
sql_scan_tree(const Query *query, const NamedRows *tables, RowCallback callback, void *arg)
{
	MemoryContext scan_context =
		AllocSetContextCreate(CurrentMemoryContext, "incrmodel scan", ALLOCSET_DEFAULT_SIZES);
	MemoryContext context = MemoryContextSwitchTo(scan_context);
	CallbackReceiver receiver = {
		.receiver = {receiver_take, receiver_start, receiver_stop, receiver_stop, DestNone},
		.callback = callback,
		.arg = arg,
		.row_context = create_row_context(),
	};
	QueryEnvironment *environment = create_queryEnv();
	PlannedStmt *plan = sql_plan_tree(query);
	bool is_shipped = citus_manages_any(query);
	QueryDesc *desc;
	uint64 count;

	for (; tables != NULL && tables->name != NULL; tables++)
		register_ENR(environment, describe_table(tables));

	if (is_shipped)
		citus_share_settings();

	/* Planning locked the partitions, so this snapshot is later than any rewrite of them. */
	push_new_snapshot();
	desc = CreateQueryDesc(plan, "incrmodel query", GetActiveSnapshot(), InvalidSnapshot,
						   &receiver.receiver, NULL, environment, 0);
	ExecutorStart(desc, 0);
	executor_run_to_end(desc);
	count = desc->estate->es_processed;
	ExecutorFinish(desc);
	ExecutorEnd(desc);
	FreeQueryDesc(desc);
	PopActiveSnapshot();
	if (is_shipped)
		citus_restore_settings();

	MemoryContextSwitchTo(context);
	MemoryContextDelete(scan_context);
	return count;
}

Rows *
sql_collect_tree(const Query *query, const NamedRows *tables)
{
	Rows *rows = rows_create(ExecCleanTypeFromTL(query->targetList));

	sql_scan_tree(query, tables, rows_add, rows);
	return rows;
}

Rows *
rows_create(TupleDesc desc)
{
	Rows *rows = palloc(sizeof(Rows));

	rows->desc = desc;
	rows->store = tuplestore_begin_heap(false, false, work_mem);
	return rows;
}

void
rows_add(TupleTableSlot *row, void *rows)
{
	tuplestore_puttupleslot(((Rows *) rows)->store, row);
}

int64
rows_count(const Rows *rows)
{
	return tuplestore_tuple_count(rows->store);
}

TupleTableSlot *
rows_first(const Rows *rows)
{
	/* A statement that read the rows has left its own read pointer selected. */
	tuplestore_select_read_pointer(rows->store, 0);
	tuplestore_rescan(rows->store);
	return rows_next(rows, MakeSingleTupleTableSlot(rows->desc, &TTSOpsMinimalTuple));
}

static bool
read_next(const Rows *rows, TupleTableSlot *row)
{
	CHECK_FOR_INTERRUPTS();
	if (tuplestore_gettupleslot(rows->store, true, false, row))
		return true;
	ExecDropSingleTupleTableSlot(row);
	return false;
}

TupleTableSlot *
rows_next(const Rows *rows, TupleTableSlot *row)
{
	if (!read_next(rows, row))
		return NULL;
	slot_getallattrs(row);
	return row;
}

/* The slot is made in the caller's memory context, and so remembers it. */
TupleTableSlot *
rows_first_with_reset(const Rows *rows)
{
	TupleTableSlot *row = rows_first(rows);

	if (row != NULL)
		MemoryContextSwitchTo(create_row_context());
	return row;
}

TupleTableSlot *
rows_next_with_reset(const Rows *rows, TupleTableSlot *row)
{
	MemoryContext row_context = MemoryContextSwitchTo(row->tts_mcxt);

	if (row_context->parent != CurrentMemoryContext)
		elog(ERROR, "the body of a loop over rows did not restore its memory context");
	if (!read_next(rows, row))
	{
		MemoryContextDelete(row_context);
		return NULL;
	}
	MemoryContextReset(row_context);
	MemoryContextSwitchTo(row_context);
	return row;
}

void
rows_put(Rows *rows, TupleTableSlot *row)
{
	slot_getsomeattrs(row, rows->desc->natts);
	tuplestore_putvalues(rows->store, rows->desc, row->tts_values, row->tts_isnull);
}

void
rows_put_all(Rows *rows, const Rows *more)
{
	foreach_row (row, more)
		rows_put(rows, row);
}

void
rows_free(Rows *rows)
{
	tuplestore_end(rows->store);
	pfree(rows);
}

bool
sql_try_input(Oid type, const char *text, Datum *value)
{
	MemoryContext context = CurrentMemoryContext;
	volatile bool valid = true;
	Oid function;
	Oid parameter;

	getTypeInputInfo(type, &function, &parameter);

	/* These input functions hold nothing but memory, so no subtransaction is needed. */
	PG_TRY();
	{
		*value = OidInputFunctionCall(function, unconstify(char *, text), parameter, -1);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(context);
		if (ERRCODE_TO_CATEGORY(geterrcode()) != ERRCODE_DATA_EXCEPTION)
			PG_RE_THROW();
		FlushErrorState();
		valid = false;
	}
	PG_END_TRY();
	return valid;
}

RangeVar *
sql_relation_var(Oid relid)
{
	char *name = get_rel_name(relid);

	if (name == NULL)
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_TABLE),
						errmsg("relation with OID %u does not exist", relid)));
	return makeRangeVar(get_namespace_name(get_rel_namespace(relid)), name, -1);
}

char *
sql_relation_name(Oid relid)
{
	RangeVar *relation = sql_relation_var(relid);

	return quote_qualified_identifier(relation->schemaname, relation->relname);
}

char *
sql_column_names(TupleDesc desc, const List *columns)
{
	List *names = NIL;

	for (int i = 0; i < (columns != NIL ? list_length(columns) : desc->natts); i++)
	{
		int index = columns != NIL ? list_nth_int(columns, i) - 1 : i;

		names =
			lappend(names, pstrdup(quote_identifier(NameStr(TupleDescAttr(desc, index)->attname))));
	}
	return text_join(names, ", ");
}
