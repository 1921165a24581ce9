/*
 * sql.h
 *	  Running SQL text and Query trees, as the current user.
 */
#ifndef INCR_UTIL_SQL_H
#define INCR_UTIL_SQL_H

#include "access/htup.h"
#include "catalog/pg_type.h"
#include "executor/tuptable.h"
#include "nodes/parsenodes.h"
#include "nodes/plannodes.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"
#include "utils/tuplestore.h"

/* One parameter.  A list of them ends with one of type InvalidOid; SQL_ARGS adds that. */
typedef struct SqlArg
{
	Oid type;
	Datum value;
	bool isnull;
} SqlArg;

#define SQL_ARGS(...) ((const SqlArg[]){__VA_ARGS__, {InvalidOid, 0, true}})
#define ARG(type, value) ((SqlArg){(type), (value), false})
#define ARG_BOOL(value) ARG(BOOLOID, BoolGetDatum(value))
#define ARG_INT(value) ARG(INT4OID, Int32GetDatum(value))
#define ARG_BIGINT(value) ARG(INT8OID, Int64GetDatum(value))
#define ARG_OID(value) ARG(OIDOID, ObjectIdGetDatum(value))
#define ARG_TIME(value) ARG(TIMESTAMPTZOID, TimestampTzGetDatum(value))
#define ARG_TEXT(value) sql_text_arg(value)

/* What a statement gave, in the caller's memory context.  Columns count from 1. */
typedef struct SqlResult
{
	uint64 count;	/* rows returned or, if it returns none, rows processed */
	TupleDesc desc; /* NULL if it returns none */
	HeapTuple *rows;
} SqlResult;

/* Rows of any number, which spill to disk past work_mem. */
typedef struct Rows
{
	TupleDesc desc;
	Tuplestorestate *store;
} Rows;

/* Rows that a statement reads as a table.  A list of them ends with a NULL name. */
typedef struct NamedRows
{
	const char *name;
	const Rows *rows;
} NamedRows;

#define SQL_TABLES(...) ((const NamedRows[]){__VA_ARGS__, {NULL, NULL}})

/* Gets each row of a query, in a memory context that is reset after the call. */
typedef void (*RowCallback)(TupleTableSlot *row, void *arg);

/* Call one in a memory context, and reset that. */
extern void row_call_back(RowCallback callback, TupleTableSlot *row, void *arg,
						  MemoryContext row_context);

extern SqlArg sql_text_arg(const char *value); /* NULL gives an SQL NULL */
extern SqlArg sql_texts_arg(const List *strings);
extern SqlArg sql_bigints_arg(const int64 *numbers, int count);

/* Each runs one statement, which sees what this transaction has written.  args may be NULL. */
extern SqlResult *sql_run(const char *sql, const SqlArg *args);
extern SqlResult *sql_run_over(const char *sql, const SqlArg *args, const NamedRows *tables);
extern SqlResult *sql_run_kept(const char *constant_sql, const SqlArg *args); /* keeps the plan */
extern void sql_run_utility(Node *statement, const char *source);

/* A NULL reads as NULL, 0 or false. */
extern bool sql_is_null(const SqlResult *result, uint64 row, int column);
extern Datum sql_datum(const SqlResult *result, uint64 row, int column);
extern char *sql_text(const SqlResult *result, uint64 row, int column);

/*
 * Plan a rewritten Query, or plan and run it at a new snapshot; the tree is left as it was.  The
 * caller holds the locks that analysis took.  tables, which may be NULL, supplies the rows of its
 * RTE_NAMEDTUPLESTORE entries.  With no callback, the rows are only counted.
 */
extern PlannedStmt *sql_plan_tree(const Query *query);
extern uint64 sql_scan_tree(const Query *query, const NamedRows *tables, RowCallback callback,
							void *arg);
extern Rows *sql_collect_tree(const Query *query, const NamedRows *tables);

/* What the planner expects of one. */
extern Cost sql_tree_cost(const Query *query);
extern int64 sql_tree_rows(const Query *query);

/* Call a function, during which all Query trees run at one new snapshot, plus our own writes. */
extern void sql_at_one_snapshot(void (*function)(void *arg), void *arg);

extern Rows *rows_create(TupleDesc desc);
extern int64 rows_count(const Rows *rows);
extern void rows_add(TupleTableSlot *row, void *rows); /* a RowCallback */
extern void rows_free(Rows *rows);

/* Add a row's leading columns, which have the types of rows. */
extern void rows_put(Rows *rows, TupleTableSlot *row);
extern void rows_put_all(Rows *rows, const Rows *more);

/* A loop over rows, with all columns at hand.  Only one at a time can go over the same rows. */
/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name to declare. */
#define foreach_row(row, rows)                                                                     \
	for (TupleTableSlot *row = rows_first(rows); (row) != NULL; (row) = rows_next(rows, row))

/*
 * The same for a body that allocates: it runs in a memory context that is reset after each row, and
 * must not break or return.  It may need few columns, so it fetches them itself.
 */
#define foreach_row_with_reset(row, rows)                                                          \
	for (TupleTableSlot *row = rows_first_with_reset(rows); (row) != NULL;                         \
		 (row) = rows_next_with_reset(rows, row))
/* NOLINTEND(bugprone-macro-parentheses) */

extern TupleTableSlot *rows_first(const Rows *rows);
extern TupleTableSlot *rows_next(const Rows *rows, TupleTableSlot *row);
extern TupleTableSlot *rows_first_with_reset(const Rows *rows);
extern TupleTableSlot *rows_next_with_reset(const Rows *rows, TupleTableSlot *row);

/* Read text as a built-in type that is not a container.  False if it is no such value. */
extern bool sql_try_input(Oid type, const char *text, Datum *value);

/* The quoted and schema-qualified name of a relation. */
extern char *sql_relation_name(Oid relid);
extern RangeVar *sql_relation_var(Oid relid);

/* Quoted names of some columns (attribute numbers), or with NIL of all, joined by commas. */
extern char *sql_column_names(TupleDesc desc, const List *columns);

#endif
