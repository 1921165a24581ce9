/*
 * join_clause.c
 *	  SQL that pairs a history's new rows, s, with its stored rows, t.
 */
#include "postgres.h"

#include "executor/spi.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "lineage/nodes/column_types.h"
#include "lineage/nodes/quals.h"
#include "util/strings.h"
#include "write/diff.h"
#include "write/method/join_clause.h"

typedef struct KeyPatternState
{
	List *columns;	/* of the rows, in the key's order */
	List *patterns; /* of Bitmapset: positions in the key that are NULL */
	MemoryContext context;

	/* The span of the key's first column, if that is an integer. */
	int64 least;
	int64 greatest;
} KeyPatternState;

char *
join_clause_columns(const CompiledModel *compiled, const char *alias, const List *columns)
{
	TupleDesc desc = compiled->query->columns;
	List *names = NIL;

	for (int i = 0; i < (columns != NIL ? list_length(columns) : desc->natts); i++)
	{
		const List *one = list_make1_int(columns != NIL ? list_nth_int(columns, i) : i + 1);

		names = lappend(names, psprintf("%s.%s", alias, sql_column_names(desc, one)));
	}
	return text_join(names, ", ");
}

static void
widen_span(KeyPatternState *state, TupleTableSlot *row)
{
	int column = linitial_int(state->columns);
	Oid type = TupleDescAttr(row->tts_tupleDescriptor, column - 1)->atttypid;
	bool isnull;
	Datum value = slot_getattr(row, column, &isnull);
	int64 number;

	if (isnull || (type != INT4OID && type != INT8OID))
		return;
	number = type == INT4OID ? DatumGetInt32(value) : DatumGetInt64(value);
	state->least = Min(state->least, number);
	state->greatest = Max(state->greatest, number);
}

static void
scan_key(KeyPatternState *state, TupleTableSlot *row)
{
	Bitmapset *pattern = NULL;
	MemoryContext context;
	ListCell *cell;

	widen_span(state, row);
	foreach (cell, state->columns)
	{
		if (slot_attisnull(row, lfirst_int(cell)))
			pattern = bms_add_member(pattern, foreach_current_index(cell));
	}
	foreach (cell, state->patterns)
	{
		if (bms_equal(lfirst(cell), pattern))
			return;
	}
	context = MemoryContextSwitchTo(state->context);
	state->patterns = lappend(state->patterns, bms_copy(pattern));
	MemoryContextSwitchTo(context);
}

/* Unlike its base type, a domain over an enum cannot be cast to the operator's anyenum. */
char *
join_clause_operands(const char *left, Oid operator_id, const char *right, Oid type)
{
	Oid base = getBaseType(type);
	const char *cast =
		base != type ? psprintf("::%s", column_type_sql((ColumnType){base, -1})) : "";
	StringInfo sql = makeStringInfo();

	generate_operator_clause(sql, psprintf("%s%s", left, cast), base, operator_id,
							 psprintf("%s%s", right, cast), base);
	return sql->data;
}

char *
join_clause_equality(const CompiledModel *compiled, AttrNumber column)
{
	Oid type = TupleDescAttr(compiled->query->columns, column - 1)->atttypid;

	return join_clause_operands(join_clause_columns(compiled, "t", list_make1_int(column)),
								lookup_type_cache(type, TYPECACHE_EQ_OPR)->eq_opr,
								join_clause_columns(compiled, "s", list_make1_int(column)), type);
}

/* The new rows have no statistics, so the planner is told where their keys lie. */
static char *
within_span(const CompiledModel *compiled, const KeyPatternState *state)
{
	const char *column =
		join_clause_columns(compiled, "t", list_make1_int(linitial_int(compiled->history->key)));

	return psprintf("%s OPERATOR(pg_catalog.>=) (" INT64_FORMAT
					") AND %s OPERATOR(pg_catalog.<=) (" INT64_FORMAT ")",
					column, state->least, column, state->greatest);
}

/* IS NULL would look inside a value of a composite type. */
static KeyGroup *
make_group(const CompiledModel *compiled, const KeyPatternState *state, const Bitmapset *nulls)
{
	KeyGroup *group = palloc(sizeof(KeyGroup));
	List *filters = NIL;
	List *joins = NIL;
	ListCell *cell;

	foreach (cell, compiled->history->key)
	{
		const char *name =
			sql_column_names(compiled->query->columns, list_make1_int(lfirst_int(cell)));
		bool is_null = bms_is_member(foreach_current_index(cell), nulls);

		filters =
			lappend(filters, psprintf("%s IS %sDISTINCT FROM NULL", name, is_null ? "NOT " : ""));
		joins =
			lappend(joins, is_null ? psprintf("t.%s", (char *) llast(filters))
								   : join_clause_equality(compiled, (AttrNumber) lfirst_int(cell)));
	}
	if (state->least <= state->greatest && !bms_is_member(0, nulls))
		joins = lappend(joins, within_span(compiled, state));
	*group = (KeyGroup){text_join(filters, " AND "), text_join(joins, " AND ")};
	return group;
}

List *
join_clause_groups(const CompiledModel *compiled, const Rows *rows)
{
	KeyPatternState state = {
		.context = CurrentMemoryContext, .least = PG_INT64_MAX, .greatest = PG_INT64_MIN};
	List *groups = NIL;
	ListCell *cell;

	foreach (cell, compiled->history->key)
		state.columns = lappend_int(
			state.columns,
			SPI_fnumber(
				rows->desc,
				NameStr(TupleDescAttr(compiled->query->columns, lfirst_int(cell) - 1)->attname)));
	foreach_row_with_reset (row, rows)
		scan_key(&state, row);
	foreach (cell, state.patterns)
		groups = lappend(groups, make_group(compiled, &state, lfirst(cell)));
	return groups;
}

char *
join_clause_is_absent(const CompiledModel *compiled, const Rows *rows)
{
	List *conditions = list_make1("true");
	ListCell *cell;

	foreach (cell, join_clause_groups(compiled, rows))
	{
		const KeyGroup *group = lfirst(cell);

		conditions =
			lappend(conditions, psprintf("NOT EXISTS (SELECT FROM incr_rows s WHERE %s AND %s)",
										 group->filter, group->join));
	}
	return text_join(conditions, " AND ");
}

char *
join_clause_values_differ(const CompiledModel *compiled, const List *columns,
						  const Bitmapset *by_presence)
{
	ImageRule rule = diff_image_rule(compiled);
	List *binary = NIL;
	List *conditions = NIL;
	const ListCell *cell;

	foreach (cell, columns)
	{
		int column = lfirst_int(cell);
		const char *old = join_clause_columns(compiled, "t", list_make1_int(column));
		const char *new = join_clause_columns(compiled, "s", list_make1_int(column));

		if (bms_is_member(column, by_presence))
			conditions =
				lappend(conditions,
						psprintf("(%s IS NULL) OPERATOR(pg_catalog.<>) (%s IS NULL)", old, new));
		else if (image_is_binary(TupleDescAttr(compiled->query->columns, column - 1)->atttypid,
								 rule))
			binary = lappend_int(binary, column);
		else
			conditions = lappend(conditions, psprintf("incr.values_differ(%s, %s, %s)", old, new,
													  rule == IMAGE_BY_NUMBER ? "true" : "false"));
	}
	if (binary != NIL)
		conditions = lcons(psprintf("pg_catalog.record_image_ne(ROW(%s), ROW(%s))",
									join_clause_columns(compiled, "t", binary),
									join_clause_columns(compiled, "s", binary)),
						   conditions);
	return psprintf("(%s)", conditions != NIL ? text_join(conditions, " OR ") : "false");
}

char *
join_clause_differs(const CompiledModel *compiled, const List *columns)
{
	return join_clause_values_differ(
		compiled, columns, compiled->history != NULL ? compiled->history->by_presence : NULL);
}

static char *
time_bound(const char *column, const char *operator, Oid type, TimePoint point)
{
	return psprintf("%s OPERATOR(pg_catalog.%s) %s", column, operator,
					quote_literal_cstr(
						watermark_to_text(watermark_constant(type, axis_to_datum(point, type)))));
}

char *
join_clause_within(const char *column, Oid type, TimeRange range)
{
	List *bounds = NIL;

	if (range.start != DT_NOBEGIN)
		bounds = lappend(bounds, time_bound(column, ">=", type, range.start));
	if (range.end != DT_NOEND)
		bounds = lappend(bounds, time_bound(column, "<", type, range.end));
	return text_join(bounds, " AND ");
}

TimePoint
join_clause_clock(const CompiledModel *compiled, Oid type)
{
	ZonedTime now = zoned_time_of_instant(GetCurrentTimestamp(), compiled->model->options.timezone);

	return type == TIMESTAMPTZOID ? now.instant : now.wall;
}

char *
join_clause_is_far_in_future(const CompiledModel *compiled, const char *alias, AttrNumber column)
{
	Oid type = getBaseType(TupleDescAttr(compiled->query->columns, column - 1)->atttypid);

	return join_clause_within(
		join_clause_columns(compiled, alias, list_make1_int(column)), type,
		(TimeRange){join_clause_clock(compiled, type) + USECS_PER_DAY, DT_NOEND});
}

/* NaN lies above infinity. */
static char *
is_impossible(const CompiledModel *compiled)
{
	const Watermark *watermark = compiled->history->watermark;

	if (watermark->is_time)
		return join_clause_is_far_in_future(compiled, "t", watermark->column);
	if (key_is_integer(watermark->type))
		return "false";
	return psprintf("t.%s OPERATOR(pg_catalog.>=) 'Infinity'", quote_identifier(watermark->name));
}

/* A stored watermark that is far in the future or infinite was a mistake, and gives way to any. */
char *
join_clause_is_not_older(const CompiledModel *compiled)
{
	const HistoryInfo *history = compiled->history;
	const char *name;

	if (compiled->model->options.dedup_order_by != NULL)
		return psprintf("(SELECT \"incr new\" FROM (VALUES (true, %s), (false, %s))"
						" r(\"incr new\", %s) ORDER BY %s, 1 DESC LIMIT 1)",
						join_clause_columns(compiled, "s", NIL),
						join_clause_columns(compiled, "t", NIL),
						sql_column_names(compiled->query->columns, NIL), history->order);
	if (history->watermark == NULL)
		return "true";
	name = quote_identifier(history->watermark->name);
	return psprintf("(s.%s OPERATOR(pg_catalog.>=) t.%s OR t.%s IS NULL OR %s)", name, name, name,
					is_impossible(compiled));
}
