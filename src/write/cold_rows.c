/*
 * cold_rows.c
 *	  Reading a model's cold rows, and handing them to another of its versions.
 *
 * The sources may no longer have these rows, so they are copied, never computed.  Columns match by
 * name, and one that only the receiving version has is NULL.
 */
#include "postgres.h"

#include "access/table.h"
#include "utils/rel.h"

#include "catalog/state/cold.h"
#include "relation/columns.h"
#include "relation/target.h"
#include "write/apply.h"
#include "write/cold_rows.h"

void
cold_rows_scan(const CompiledModel *compiled, RowCallback callback, void *arg)
{
	Query *query;

	if (compiled->cold->count == 0)
		return;
	query = target_restrict(compiled, (Slice){.ranges = compiled->cold, .with_cold = true});
	if (query != NULL)
		sql_scan_tree(query, NULL, callback, arg);
}

/*
 * A ColumnChange for each of the receiving version's columns that the other lacks, or has with
 * another type.
 */
static List *
compare_columns(const Model *from, const CompiledModel *to)
{
	Relation table = table_open(from->relid, AccessShareLock);
	List *changes = NIL;

	for (int i = 0; i < to->query->columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(to->query->columns, i);
		Form_pg_attribute stored = column_find(RelationGetDescr(table), NameStr(column->attname));
		ColumnChange *change = palloc(sizeof(ColumnChange));
		ColumnType common;

		*change =
			(ColumnChange){COLUMN_NEW, NameStr(column->attname), .wanted = column_type_of(column)};
		if (stored != NULL)
		{
			change->stored = column_type_of(stored);
			change->kind = column_common_type(change->wanted, change->stored, &common) &&
								   column_same_type(common, change->wanted)
							   ? COLUMN_WIDER
							   : COLUMN_RETYPED;
		}
		if (stored == NULL || !column_same_type(change->stored, change->wanted))
			changes = lappend(changes, change);
	}
	table_close(table, NoLock);
	return changes;
}

List *
cold_rows_list(const Model *from, const CompiledModel *to)
{
	RangeSet *ranges = cold_read(from->version_id, COLD_CLOSED);
	List *entries = NIL;

	rangeset_remove_all(ranges, to->cold);
	if (cold_row_count(from->version_id, ranges) > 0)
		columns_check_values(from, compare_columns(from, to));
	for (int i = 0; i < ranges->count; i++)
		entries = list_concat(entries, cold_entries(from->version_id, ranges->ranges[i]));
	return entries;
}

static Rows *
read_rows(const Model *from, const CompiledModel *to, const RangeSet *ranges)
{
	List *names = NIL;
	const char *sql;

	for (int i = 0; i < to->query->columns->natts; i++)
		names = lappend(names, NameStr(TupleDescAttr(to->query->columns, i)->attname));
	sql = psprintf("SELECT %s FROM %s", columns_select_list(names, compare_columns(from, to)),
				   sql_relation_name(from->relid));
	return sql_collect_tree(
		restrict_to_ranges(target_analyze(sql, NULL), &(TimeColumn){to->time.column, NIL}, ranges),
		NULL);
}

RowCounts
cold_rows_copy_to_version(const Model *from, const CompiledModel *to, BatchState entry)
{
	int32 id = to->model->version_id;
	Slice slice = {.ranges = rangeset_of(entry.range)};
	Rows *rows = read_rows(from, to, slice.ranges);
	Diff *diff = diff_slice(to, slice, rows, DIFF_EXACT);
	RowCounts counts = apply_diff(to, diff);

	entry.row_count = rows_count(rows);
	batch_state_record(id, to->calendar, &entry);
	cold_add(id, COLD_CLOSED, slice.ranges);
	cold_add(id, COLD_MISSED,
			 rangeset_within(cold_read(from->version_id, COLD_MISSED), entry.range));
	diff_free(diff);
	rows_free(rows);
	return counts;
}
