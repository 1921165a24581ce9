/*
 * join_clause.c
 *	  SQL that pairs a history's new rows, s, with its stored rows, t.
 */
#include "postgres.h"

#include "executor/spi.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "catalog/options/options.h"
#include "lineage/nodes/column_types.h"
#include "lineage/nodes/quals.h"
#include "util/strings.h"
#include "write/diff.h"
#include "write/method/join_clause.h"

typedef struct Census
{
	List *columns;	/* of the rows, in the key's order */
	List *patterns; /* of Bitmapset: positions in the key that are NULL */
	MemoryContext context;

	/* The span of the key's first column, if that is an integer. */
	int64 least;
	int64 greatest;
} Census;

char *
match_columns(const Recipe *recipe, const char *alias, const List *columns)
{
	TupleDesc desc = recipe->query->columns;
	List *names = NIL;

	for (int i = 0; i < (columns != NIL ? list_length(columns) : desc->natts); i++)
	{
		const List *one = list_make1_int(columns != NIL ? list_nth_int(columns, i) : i + 1);

		names = lappend(names, psprintf("%s.%s", alias, sql_column_names(desc, one)));
	}
	return text_join(names, ", ");
}

static void
note_span(Census *census, TupleTableSlot *row)
{
	int column = linitial_int(census->columns);
	Oid type = TupleDescAttr(row->tts_tupleDescriptor, column - 1)->atttypid;
	bool isnull;
	Datum value = slot_getattr(row, column, &isnull);
	int64 number;

	if (isnull || (type != INT4OID && type != INT8OID))
		return;
	number = type == INT4OID ? DatumGetInt32(value) : DatumGetInt64(value);
	census->least = Min(census->least, number);
	census->greatest = Max(census->greatest, number);
}

static void
note_key(TupleTableSlot *row, void *arg)
{
	Census *census = arg;
	Bitmapset *pattern = NULL;
	MemoryContext context;
	ListCell *cell;

	note_span(census, row);
	foreach (cell, census->columns)
	{
		if (slot_attisnull(row, lfirst_int(cell)))
			pattern = bms_add_member(pattern, foreach_current_index(cell));
	}
	foreach (cell, census->patterns)
	{
		if (bms_equal(lfirst(cell), pattern))
			return;
	}
	context = MemoryContextSwitchTo(census->context);
	census->patterns = lappend(census->patterns, bms_copy(pattern));
	MemoryContextSwitchTo(context);
}

/* Unlike its base type, a domain over an enum cannot be cast to the operator's anyenum. */
char *
match_operands(const char *left, Oid operator_id, const char *right, Oid type)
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
match_equality(const Recipe *recipe, AttrNumber column)
{
	Oid type = TupleDescAttr(recipe->query->columns, column - 1)->atttypid;

	return match_operands(match_columns(recipe, "t", list_make1_int(column)),
						  lookup_type_cache(type, TYPECACHE_EQ_OPR)->eq_opr,
						  match_columns(recipe, "s", list_make1_int(column)), type);
}

/* The new rows have no statistics, so the planner is told where their keys lie. */
static char *
within_span(const Recipe *recipe, const Census *census)
{
	const char *column =
		match_columns(recipe, "t", list_make1_int(linitial_int(recipe->history->key)));

	return psprintf("%s OPERATOR(pg_catalog.>=) (" INT64_FORMAT
					") AND %s OPERATOR(pg_catalog.<=) (" INT64_FORMAT ")",
					column, census->least, column, census->greatest);
}

/* IS NULL would look inside a value of a composite type. */
static KeyGroup *
make_group(const Recipe *recipe, const Census *census, const Bitmapset *nulls)
{
	KeyGroup *group = palloc(sizeof(KeyGroup));
	List *filters = NIL;
	List *joins = NIL;
	ListCell *cell;

	foreach (cell, recipe->history->key)
	{
		const char *name =
			sql_column_names(recipe->query->columns, list_make1_int(lfirst_int(cell)));
		bool is_null = bms_is_member(foreach_current_index(cell), nulls);

		filters =
			lappend(filters, psprintf("%s IS %sDISTINCT FROM NULL", name, is_null ? "NOT " : ""));
		joins = lappend(joins, is_null ? psprintf("t.%s", (char *) llast(filters))
									   : match_equality(recipe, (AttrNumber) lfirst_int(cell)));
	}
	if (census->least <= census->greatest && !bms_is_member(0, nulls))
		joins = lappend(joins, within_span(recipe, census));
	*group = (KeyGroup){text_join(filters, " AND "), text_join(joins, " AND ")};
	return group;
}

List *
match_groups(const Recipe *recipe, const Rows *rows)
{
	Census census = {
		.context = CurrentMemoryContext, .least = PG_INT64_MAX, .greatest = PG_INT64_MIN};
	List *groups = NIL;
	ListCell *cell;

	foreach (cell, recipe->history->key)
		census.columns = lappend_int(
			census.columns,
			SPI_fnumber(
				rows->desc,
				NameStr(TupleDescAttr(recipe->query->columns, lfirst_int(cell) - 1)->attname)));
	rows_scan(rows, note_key, &census);
	foreach (cell, census.patterns)
		groups = lappend(groups, make_group(recipe, &census, lfirst(cell)));
	return groups;
}

char *
match_is_absent(const Recipe *recipe, const Rows *rows)
{
	List *conditions = list_make1("true");
	ListCell *cell;

	foreach (cell, match_groups(recipe, rows))
	{
		const KeyGroup *group = lfirst(cell);

		conditions =
			lappend(conditions, psprintf("NOT EXISTS (SELECT FROM incr_rows s WHERE %s AND %s)",
										 group->filter, group->join));
	}
	return text_join(conditions, " AND ");
}

char *
match_values_differ(const Recipe *recipe, const List *columns, const Bitmapset *by_presence)
{
	ImageRule rule = diff_image_rule(recipe);
	List *binary = NIL;
	List *conditions = NIL;
	const ListCell *cell;

	foreach (cell, columns)
	{
		int column = lfirst_int(cell);
		const char *old = match_columns(recipe, "t", list_make1_int(column));
		const char *new = match_columns(recipe, "s", list_make1_int(column));

		if (bms_is_member(column, by_presence))
			conditions =
				lappend(conditions,
						psprintf("(%s IS NULL) OPERATOR(pg_catalog.<>) (%s IS NULL)", old, new));
		else if (image_is_binary(TupleDescAttr(recipe->query->columns, column - 1)->atttypid, rule))
			binary = lappend_int(binary, column);
		else
			conditions = lappend(conditions, psprintf("incr.values_differ(%s, %s, %s)", old, new,
													  rule == IMAGE_BY_NUMBER ? "true" : "false"));
	}
	if (binary != NIL)
		conditions =
			lcons(psprintf("pg_catalog.record_image_ne(ROW(%s), ROW(%s))",
						   match_columns(recipe, "t", binary), match_columns(recipe, "s", binary)),
				  conditions);
	return psprintf("(%s)", conditions != NIL ? text_join(conditions, " OR ") : "false");
}

char *
match_differs(const Recipe *recipe, const List *columns)
{
	return match_values_differ(recipe, columns,
							   recipe->history != NULL ? recipe->history->by_presence : NULL);
}

static char *
time_bound(const char *column, const char *operator, Oid type, TimePoint point)
{
	return psprintf("%s OPERATOR(pg_catalog.%s) %s", column, operator,
					quote_literal_cstr(
						watermark_to_text(watermark_constant(type, axis_to_datum(point, type)))));
}

char *
match_within(const char *column, Oid type, TimeRange range)
{
	List *bounds = NIL;

	if (range.start != DT_NOBEGIN)
		bounds = lappend(bounds, time_bound(column, ">=", type, range.start));
	if (range.end != DT_NOEND)
		bounds = lappend(bounds, time_bound(column, "<", type, range.end));
	return text_join(bounds, " AND ");
}

TimePoint
match_clock(const Recipe *recipe, Oid type)
{
	Moment now = moment_of_instant(GetCurrentTimestamp(), option_text(recipe->model, "timezone"));

	return type == TIMESTAMPTZOID ? now.instant : now.wall;
}

char *
match_is_far_in_future(const Recipe *recipe, const char *alias, AttrNumber column)
{
	Oid type = getBaseType(TupleDescAttr(recipe->query->columns, column - 1)->atttypid);

	return match_within(match_columns(recipe, alias, list_make1_int(column)), type,
						(TimeRange){match_clock(recipe, type) + USECS_PER_DAY, DT_NOEND});
}

/* NaN lies above infinity. */
static char *
is_absurd(const Recipe *recipe)
{
	const Watermark *watermark = recipe->history->watermark;

	if (watermark->is_time)
		return match_is_far_in_future(recipe, "t", watermark->column);
	if (key_is_integer(watermark->type))
		return "false";
	return psprintf("t.%s OPERATOR(pg_catalog.>=) 'Infinity'", quote_identifier(watermark->name));
}

/* A stored watermark that is far in the future or infinite was a mistake, and gives way to any. */
char *
match_is_not_older(const Recipe *recipe)
{
	const HistoryRecipe *history = recipe->history;
	const char *name;

	if (option_value(recipe->model, "dedup_order_by") != NULL)
		return psprintf("(SELECT \"incr new\" FROM (VALUES (true, %s), (false, %s))"
						" r(\"incr new\", %s) ORDER BY %s, 1 DESC LIMIT 1)",
						match_columns(recipe, "s", NIL), match_columns(recipe, "t", NIL),
						sql_column_names(recipe->query->columns, NIL), history->order);
	if (history->watermark == NULL)
		return "true";
	name = quote_identifier(history->watermark->name);
	return psprintf("(s.%s OPERATOR(pg_catalog.>=) t.%s OR t.%s IS NULL OR %s)", name, name, name,
					is_absurd(recipe));
}
