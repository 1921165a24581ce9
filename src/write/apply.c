/*
 * apply.c
 *	  Writing a diff to a model's table.
 *
 * Old rows are found by their address.  That is sound because the lock that reading them took keeps
 * the table from being rewritten.  A history's row may be changed by hand meanwhile, and then
 * has another address, so the rows that a statement finds are counted.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "catalog/partition.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "commands/trigger.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "analyze/option_sql.h"
#include "relation/partition/create.h"
#include "relation/partition/partition.h"
#include "relation/target.h"
#include "util/strings.h"
#include "write/apply.h"
#include "write/partition_swap.h"

/* The columns of the changes have names that no stored column shares. */
#define PREFIX "incr$"
#define SAME_ROW                                                                                   \
	"ctid OPERATOR(pg_catalog.=) r." PREFIX "tid"                                                  \
	" AND tableoid OPERATOR(pg_catalog.=) r." PREFIX "relation"

#define MAX_LISTED 100000

typedef struct UpdateContext
{
	const CompiledModel *compiled;
	const Rows *rows;
} UpdateContext;

/* A condition that prunes the partitions which hold none of these stored rows; or nothing. */
static char *
pruning_condition(const CompiledModel *compiled, const Rows *rows)
{
	Oid table = compiled->model->relid;
	int column = STORED_RELATION(compiled->query->columns->natts);
	List *partitions = NIL;
	List *conditions = NIL;
	ListCell *cell;

	if (get_rel_relkind(table) != RELKIND_PARTITIONED_TABLE)
		return "";
	foreach_row (row, rows)
	{
		if (list_length(partitions) <= RANGES_IN_A_QUERY)
			partitions =
				list_append_unique_oid(partitions, DatumGetObjectId(row->tts_values[column - 1]));
	}
	if (list_length(partitions) > RANGES_IN_A_QUERY ||
		list_member_oid(partitions, get_default_partition_oid(table)))
		return "";
	foreach (cell, partitions)
		conditions = lappend(conditions, leaf_partition_condition(lfirst_oid(cell)));
	return psprintf(" AND (%s)", text_join(conditions, " OR "));
}

/* The statement ends where its list of other tables begins. */
static int64
change_rows(const CompiledModel *compiled, const Rows *rows, const char *statement,
			const char *condition)
{
	const char *columns = target_positions("", compiled->query->columns->natts);
	const char *sql =
		psprintf("%s (SELECT %s, relation, tid FROM incr_rows) r(%s, " PREFIX "relation, " PREFIX
				 "tid) WHERE " SAME_ROW "%s AND %s",
				 statement, columns, target_positions(PREFIX, compiled->query->columns->natts),
				 pruning_condition(compiled, rows), condition);

	return (int64) target_run(compiled, sql, NULL, SQL_TABLES({"incr_rows", rows}))->count;
}

/* One scan over a list of addresses is cheaper than a join that starts one for each. */
static int64
delete_listed(const CompiledModel *compiled, const Rows *rows, const char *statement,
			  const char *condition)
{
	int column = STORED_TID(compiled->query->columns->natts);
	ArrayBuildState *addresses = initArrayResult(TIDOID, CurrentMemoryContext, true);
	const char *sql =
		psprintf("%s WHERE ctid OPERATOR(pg_catalog.=) ANY ($1) AND %s", statement, condition);
	Datum tids;
	int64 count;

	foreach_row (row, rows)
		accumArrayResult(addresses, row->tts_values[column - 1], false, TIDOID,
						 CurrentMemoryContext);
	tids = makeArrayResult(addresses, CurrentMemoryContext);
	count = (int64) target_run(compiled, sql, SQL_ARGS(ARG(TIDARRAYOID, tids)), NULL)->count;
	pfree(DatumGetPointer(tids));
	return count;
}

int64
apply_deletes(const CompiledModel *compiled, const Rows *rows, const char *predicate)
{
	Oid table = compiled->model->relid;
	const char *from = psprintf("FROM %s " STORED_ALIAS, sql_relation_name(table));
	const char *condition = predicate != NULL ? predicate : "true";
	int64 spared = 0;
	int64 deleted;

	if (rows_count(rows) == 0)
		return 0;
	deleted = !has_subclass(table) && rows_count(rows) <= MAX_LISTED
				  ? delete_listed(compiled, rows, psprintf("DELETE %s", from), condition)
				  : change_rows(compiled, rows, psprintf("DELETE %s USING", from), condition);
	if (predicate != NULL && deleted < rows_count(rows))
		spared = change_rows(compiled, rows, psprintf("SELECT %s,", from), "true");
	target_check_count(compiled, deleted, rows_count(rows) - spared);
	return deleted;
}

static void
update_in_place(void *arg)
{
	const UpdateContext *updates = arg;
	const CompiledModel *compiled = updates->compiled;
	TupleDesc columns = compiled->query->columns;
	const char *statement =
		psprintf("UPDATE %s t SET (%s) = ROW(%s) FROM", sql_relation_name(compiled->model->relid),
				 sql_column_names(columns, NIL), target_positions("r." PREFIX, columns->natts));

	target_check_count(compiled, change_rows(compiled, updates->rows, statement, "true"),
					   rows_count(updates->rows));
}

/* Whether it has a unique index or an exclusion constraint besides that of its key. */
static bool
has_other_unique_index(Relation table)
{
	int count = 0;
	ListCell *cell;

	foreach (cell, RelationGetIndexList(table))
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);

		count += index->rd_index->indisunique || index->rd_index->indisexclusion;
		index_close(index, AccessShareLock);
	}
	return count > 1;
}

/* Whether a delete could cascade to other tables, or lose a column that the query does not give. */
static bool
deleting_loses_more(const CompiledModel *compiled, Relation table)
{
	const TriggerDesc *triggers = table->trigdesc;
	int columns = 0;

	for (int i = 0; triggers != NULL && i < triggers->numtriggers; i++)
	{
		if (RI_FKey_trigger_type(triggers->triggers[i].tgfoid) == RI_TRIGGER_PK)
			return true;
	}
	for (int i = 0; i < RelationGetNumberOfAttributes(table); i++)
		columns += !TupleDescAttr(RelationGetDescr(table), i)->attisdropped;
	return columns > compiled->query->columns->natts;
}

static bool
may_need_replacing(const CompiledModel *compiled)
{
	Relation table = table_open(compiled->model->relid, AccessShareLock);
	bool may = has_other_unique_index(table) && !deleting_loses_more(compiled, table);

	table_close(table, NoLock);
	return may;
}

/*
 * The server checks uniqueness row by row, so an UPDATE fails if a row takes a value that another
 * has yet to give up, as when ranks shift.  Then all the old rows have to go first.
 */
static void
apply_updates(const CompiledModel *compiled, const Rows *rows)
{
	UpdateContext updates = {compiled, rows};
	ErrorData *error;

	if (rows_count(rows) == 1 || !may_need_replacing(compiled))
	{
		update_in_place(&updates);
		return;
	}
	error = try_in_subxact(update_in_place, &updates);
	if (error == NULL)
		return;
	if (error->sqlerrcode != ERRCODE_UNIQUE_VIOLATION &&
		error->sqlerrcode != ERRCODE_EXCLUSION_VIOLATION)
		ReThrowError(error);
	(void) apply_deletes(compiled, rows, NULL);
	target_insert(compiled, compiled->model->relid, rows);
}

RowCounts
apply_diff(const CompiledModel *compiled, const Diff *diff)
{
	RowCounts counts = diff_counts(diff);

	if (counts.updated > 0 || counts.deleted > 0)
	{
		partition_provide_rows(compiled, diff->inserts);
		partition_provide_rows(compiled, diff->updates);
	}
	else if (partition_take_rows(compiled, diff->inserts))
		return counts;

	/* In this order, so that a unique index never sees a row beside the one that it replaces. */
	(void) apply_deletes(compiled, diff->deletes, NULL);
	if (counts.updated > 0)
		apply_updates(compiled, diff->updates);
	if (counts.inserted > 0)
		target_insert(compiled, compiled->model->relid, diff->inserts);
	return counts;
}

static bool
swap_slice(const CompiledModel *compiled, Slice slice, const Rows *rows)
{
	PartitionSwap swap = {InvalidOid, InvalidOid};

	if (slice.ranges != NULL && slice.keys == NULL)
		swap.old = partition_for_ranges(compiled, compiled_warm_part(compiled, slice).ranges);
	if (!OidIsValid(swap.old) || !partition_swap_prepare(compiled, &swap, rows))
		return false;
	if (partition_swap_exchange(compiled, list_make1(&swap)))
		return true;
	partition_swap_discard(&swap);
	return false;
}

RowCounts
apply_slice(const CompiledModel *compiled, Slice slice, const Rows *rows, const Diff *diff)
{
	RowCounts counts = diff_counts(diff);

	if (partition_swap_pays(counts, rows_count(rows)) && swap_slice(compiled, slice, rows))
		return counts;
	return apply_diff(compiled, diff);
}
