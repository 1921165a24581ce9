/*
 * compile.c
 *	  A model's options, resolved against its analyzed query.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "analyze/clock/uses.h"
#include "analyze/coerce.h"
#include "analyze/compile.h"
#include "analyze/ephemeral.h"
#include "analyze/history/compile.h"
#include "analyze/history/tracked_sources.h"
#include "analyze/option_sql.h"
#include "catalog/options/options.h"
#include "catalog/options/parse.h"
#include "catalog/state/cold.h"
#include "lineage/batch_keys.h"
#include "lineage/nodes/column_types.h"
#include "slice/timestamp.h"
#include "util/json.h"
#include "util/strings.h"

AttrNumber
compiled_column(const CompiledModel *compiled, const char *option, const char *name)
{
	TupleDesc columns = compiled->query->columns;
	List *names = NIL;
	const char *nearest;

	for (int i = 0; i < columns->natts; i++)
	{
		names = lappend(names, NameStr(TupleDescAttr(columns, i)->attname));
		if (strcmp(llast(names), name) == 0)
			return (AttrNumber) (i + 1);
	}
	nearest = text_nearest(name, names);
	ereport(ERROR,
			(errcode(ERRCODE_UNDEFINED_COLUMN),
			 errmsg("%s column \"%s\" is not in the result of model \"%s\"", option, name,
					compiled->model->name),
			 errdetail("Its columns are: %s.", sql_column_names(columns, NIL)),
			 nearest ? errhint("Perhaps you meant %s.", quote_identifier(nearest))
					 : errhint("Add it to the query's select list, or name another column.")));
}

List *
compiled_columns(const CompiledModel *compiled, const char *option)
{
	List *columns = NIL;
	ListCell *cell;

	foreach (cell, value_names(options_lookup(compiled->model, option)))
		columns = lappend_int(columns, compiled_column(compiled, option, lfirst(cell)));
	return columns;
}

static Oid
column_type(const CompiledModel *compiled, AttrNumber column)
{
	return TupleDescAttr(compiled->query->columns, column - 1)->atttypid;
}

static List *
resolve_key(const CompiledModel *compiled, const char *option)
{
	List *key = NIL;
	ListCell *cell;

	foreach (cell, value_names(options_lookup(compiled->model, option)))
	{
		AttrNumber column = compiled_column(compiled, option, lfirst(cell));
		Oid type = column_type(compiled, column);

		if (!OidIsValid(lookup_type_cache(type, TYPECACHE_LT_OPR)->lt_opr))
			ereport(ERROR, (errcode(ERRCODE_DATATYPE_MISMATCH),
							errmsg("%s column \"%s\" cannot be of type %s", option,
								   (const char *) lfirst(cell), format_type_be(type)),
							errdetail("A key is indexed, and the type has no B-tree ordering."),
							errhint("Cast the column in the query, to text or jsonb, say.")));
		key = lappend_int(key, column);
	}
	if (list_length(key) > INDEX_MAX_KEYS)
		ereport(ERROR, (errcode(ERRCODE_TOO_MANY_COLUMNS),
						errmsg("%s cannot have more than %d columns", option, INDEX_MAX_KEYS)));
	return key;
}

static void
check_time_type(Oid type, const char *option, const char *column, const char *hint)
{
	if (!axis_accepts_type(type))
		ereport(
			ERROR,
			(errcode(ERRCODE_DATATYPE_MISMATCH),
			 errmsg("%s column \"%s\" cannot be of type %s", option, column, format_type_be(type)),
			 errdetail("It must be a date, a timestamp or a timestamptz."), errhint("%s", hint)));
}

static DeclaredSourceFilter *
resolve_source_filter(const CompiledModel *compiled, const JsonMember *entry)
{
	DeclaredSourceFilter *source = palloc0(sizeof(DeclaredSourceFilter));
	const char *column = linitial(value_names(json_get(entry->value, "event_time")));

	source->relid = RangeVarGetRelid(model_parse_name(entry->key), NoLock, true);
	if (!list_member_oid(compiled->query->relations, source->relid))
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("filter_sources names \"%s\", which model \"%s\" does not read",
							   entry->key, compiled->model->name),
						errhint("Name a table or a view of the query, not its alias.")));
	source->column = get_attnum(source->relid, column);
	if (source->column <= 0)
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_COLUMN),
						errmsg("filter_sources names column \"%s\", which \"%s\" does not have",
							   column, entry->key)));
	check_time_type(getBaseType(get_atttype(source->relid, source->column)), "filter_sources",
					column, "Name the column of the source that holds its time.");
	source->before = value_interval(json_get(entry->value, "before"));
	source->after = value_interval(json_get(entry->value, "after"));
	return source;
}

static void
refuse_calendar(const CompiledModel *compiled, const char *detail, const char *hint)
{
	ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("cannot cut model \"%s\" into batches of size \"%s\"",
						   compiled->model->name, compiled->model->options.batch_size.text),
					errdetail("%s", detail), errhint("%s", hint)));
}

static void
check_calendar(const CompiledModel *compiled)
{
	const Model *model = compiled->model;
	const Calendar *calendar = compiled->calendar;
	const char *partition_size = model->options.partition_size.text;
	const JsonbValue *grace = model->options.grace;

	if (grace != NULL && grace->type == jbvNumeric)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("invalid value for option \"grace\": %s", json_scalar(grace)),
						errdetail("A number needs its unit."),
						errhint("It takes a value such as \"36 hours\".")));
	if (compiled->time_type == DATEOID &&
		(calendar->size.time != 0 || calendar->origin % USECS_PER_DAY != 0))
		refuse_calendar(compiled, "Its event_time is a date, so batches must start at midnight.",
						"Use whole days, or an event_time that is a timestamp.");
	if (calendar->size.month != 0 && calendar_day_of_month(calendar->origin) > 28)
		refuse_calendar(compiled, "Not every month has the day of its batch_origin.",
						"Choose an origin no later than the 28th.");
	if (partition_size != NULL && !model->options.partition_size.is_none)
	{
		Interval size = model->options.partition_size.value;

		if (!calendar_size_divides(&calendar->size, &size))
			ereport(
				ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("partition_size \"%s\" of model \"%s\" is no multiple of its batch_size "
						"\"%s\"",
						partition_size, model->name, model->options.batch_size.text),
				 errhint("Choose a partition_size that holds whole batches, or leave it out.")));
	}
}

static void
resolve_time(CompiledModel *compiled)
{
	const Model *model = compiled->model;
	const char *column = model->options.event_time;
	const char *zone = model->options.timezone;
	const char *begin = model->options.begin;
	Calendar *calendar = palloc0(sizeof(Calendar));
	ListCell *cell;

	compiled->time.column = compiled_column(compiled, "event_time", column);
	compiled->time_type = column_type(compiled, compiled->time.column);
	check_time_type(compiled->time_type, "event_time", column,
					"Convert it in the query, with a cast or to_timestamp().");
	foreach (cell, json_members(model->options.filter_sources))
		compiled->time.source_filters =
			lappend(compiled->time.source_filters, resolve_source_filter(compiled, lfirst(cell)));

	calendar->size = model->options.batch_size.value;
	calendar->origin = zoned_time_parse(model->options.batch_origin, "UTC", "batch_origin").wall;
	calendar->zone = compiled->time_type == TIMESTAMPTZOID ? pg_tzset(zone) : NULL;
	compiled->calendar = calendar;
	check_calendar(compiled);
	compiled->cold = cold_read(model->version_id, COLD_CLOSED);

	if (begin != NULL)
		compiled->first = calendar_floor(
			calendar, zoned_time_to_point(zoned_time_parse(begin, zone, "begin"), calendar));
}

static void
check_mirror(const CompiledModel *compiled)
{
	const char *cause = compiled->query->uses_history ? "uses is_incremental() or watermark()"
						: list_member_oid(compiled->query->relations, compiled->model->relid)
							? "reads the model's own table"
							: NULL;

	if (cause != NULL)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
				 errmsg("the query of model \"%s\" %s", compiled->model->name, cause),
				 errdetail("A %s model always equals its query, so the query cannot depend on what "
						   "is stored.",
						   compiled->model->strategy->name),
				 errhint("Leave the filter out: a run finds the new rows itself. A table that "
						 "accumulates rows needs the strategy merge.")));
}

/*
 * Keep the first row of each key in the query itself, where lineage can follow it.  Rows that tie
 * are ordered by their bytes, so that each run keeps the same one.
 */
static void
keep_first_rows(CompiledModel *compiled, const char *order)
{
	TupleDesc columns = compiled->query->columns;
	const char *key = sql_column_names(columns, resolve_key(compiled, "unique_key"));

	compiled->text = psprintf("SELECT DISTINCT ON (%s) * FROM %s q ORDER BY %s, %s, ROW(%s) USING "
							  "OPERATOR(pg_catalog.*<)",
							  key, query_enclose(compiled->text), key,
							  option_sql_ordering("dedup_order_by", order, columns),
							  sql_column_names(columns, NIL));
	compiled->query = query_analyze(compiled->text, compiled->macro_values);
}

/* Only for a strategy that computes whole slices. The others drop duplicates as they write. */
static void
dedup_in_query(CompiledModel *compiled)
{
	const Model *model = compiled->model;
	const char *order = model->options.dedup_order_by;
	bool has_key = model->options.unique_key != NIL;

	if (order != NULL && !has_key)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("option \"dedup_order_by\" of model \"%s\" needs a unique_key",
							   model->name),
						errhint("Name the columns that tell which rows are duplicates.")));
	if (!has_key ||
		!(strategy_is_mirror_table(model->strategy) || model->strategy->replaces_partitions))
		return;
	if (order == NULL && compiled_columns(compiled, "watermark") != NIL)
		order = psprintf("%s DESC NULLS LAST", quote_identifier(model->options.watermark));
	if (order != NULL)
		keep_first_rows(compiled, order);
}

/* The edges of batches and partitions need not be values of a domain, so the table has its base. */
static void
cast_time_to_base(CompiledModel *compiled)
{
	TupleDesc columns = compiled->query->columns;
	AttrNumber time = compiled_column(compiled, "event_time", compiled->model->options.event_time);
	ColumnType base = column_type_of(TupleDescAttr(columns, time - 1));
	List *outputs = NIL;

	base.type = getBaseTypeAndTypmod(base.type, &base.typmod);
	if (base.type == column_type(compiled, time) || !axis_accepts_type(base.type))
		return;
	for (int column = 1; column <= columns->natts; column++)
	{
		char *name = sql_column_names(columns, list_make1_int(column));

		outputs = lappend(outputs, column == time
									   ? psprintf("%s::%s AS %s", name, column_type_sql(base), name)
									   : name);
	}
	compiled->text =
		psprintf("SELECT %s FROM %s q", text_join(outputs, ", "), query_enclose(compiled->text));
	compiled->query = query_analyze(compiled->text, compiled->macro_values);
}

static const char *
text_for_run(const Model *model, const MacroValues *macro_values)
{
	const char *incremental = model->options.incremental_query;

	return incremental != NULL && macro_values != NULL && macro_values->is_incremental
			   ? incremental
			   : model->query;
}

CompiledModel *
model_compile(const Model *model, const MacroValues *macro_values)
{
	CompiledModel *compiled = palloc0(sizeof(CompiledModel));

	compiled->model = model;
	compiled->macro_values = macro_values;
	compiled->text = text_for_run(model, macro_values);
	compiled->query = query_analyze(compiled->text, macro_values);
	compiled->declared = compiled->text == model->query ? compiled->query : NULL;
	dedup_in_query(compiled);
	if (model->strategy->planner == PLANNER_BATCHES)
		cast_time_to_base(compiled);
	compiled->given = compiled->query->columns;
	compiled->first = AXIS_START;
	compiled->cold = rangeset_create();
	ephemeral_check_reader(compiled);
	if (model->strategy->keeps_versions)
		compiled->added = snapshot_meta_columns(compiled);
	if (!model->strategy->keeps_rows)
		check_mirror(compiled);
	coerce_query(compiled);

	compiled->key = resolve_key(compiled, "unique_key");
	if (model->strategy->planner == PLANNER_BATCHES)
		resolve_time(compiled);
	else if (compiled->query->uses_window)
	{
		compiled->query->tree = query_bind_window(compiled->query->tree, DT_NOBEGIN, DT_NOEND);
		compiled->query->uses_window = false;
	}
	if (model->strategy->planner == PLANNER_KEYS)
	{
		List *slice_by = resolve_key(compiled, "slice_by");

		compiled->slice = compiled->given_slice =
			sources_choose_slice(compiled->query->tree, slice_by != NIL ? slice_by : compiled->key);
		if (slice_by == NIL)
			compiled->slice =
				sources_infer_slice(compiled->query->tree, compiled->key, compiled->slice);
	}
	if (model->strategy->keeps_rows)
		history_info_resolve(compiled);
	if (strategy_is_mirror_table(model->strategy))
		clock_resolve(compiled);
	return compiled;
}

Query *
compiled_bind_window(const CompiledModel *compiled, const RangeSet *ranges)
{
	const char *zone;

	if (!compiled->query->uses_window)
		return compiled->query->tree;
	zone = compiled->model->options.timezone;
	return query_bind_window(
		compiled->query->tree, point_to_instant(ranges->ranges[0].start, compiled->calendar, zone),
		point_to_instant(ranges->ranges[ranges->count - 1].end, compiled->calendar, zone));
}

Slice
compiled_warm_part(const CompiledModel *compiled, Slice slice)
{
	RangeSet *warm;

	if (slice.with_cold || compiled->cold->count == 0)
		return slice;
	warm = slice.ranges != NULL ? rangeset_copy(slice.ranges) : rangeset_of(RANGE_ALL);
	rangeset_remove_all(warm, compiled->cold);
	slice.ranges = warm;
	return slice;
}

Query *
compiled_restrict(const CompiledModel *compiled, Slice slice)
{
	Query *tree = compiled_bind_window(compiled, slice.ranges);

	slice = compiled_warm_part(compiled, slice);
	if (slice.ranges != NULL)
		tree = restrict_to_ranges(tree, &compiled->time, slice.ranges);
	if (slice.keys != NULL)
		tree = restrict_to_keys(tree, slice.key_columns, slice.keys);
	return tree;
}

Rows *
compiled_compute(const CompiledModel *compiled, Slice slice)
{
	return sql_collect_tree(compiled_restrict(compiled, slice), NULL);
}

char *
compiled_subquery(const Model *model)
{
	return query_enclose(model->query);
}

static List *
sources_for_batches(const CompiledModel *compiled)
{
	List *sources = sources_for_time(compiled->query->tree, &compiled->time);
	List *key = list_delete_int(list_copy(compiled->key), compiled->time.column);

	if (key != NIL && !compiled->query->uses_window)
		sources_add_batch_keys(sources, compiled->query->tree, key);
	return sources;
}

List *
compiled_sources(const CompiledModel *compiled)
{
	if (compiled->history != NULL)
		return history_sources(compiled)->sources;
	if (compiled->calendar != NULL)
		return sources_for_batches(compiled);
	if (compiled->slice != NIL)
		return sources_for_keys(compiled->query->tree, compiled->slice);
	return sources_for_whole(compiled->query->tree);
}

TimePoint
compiled_time_of(const CompiledModel *compiled, TupleTableSlot *row)
{
	bool isnull;
	Datum value = slot_getattr(row, compiled->time.column, &isnull);

	return axis_from_datum(value, isnull, compiled->time_type);
}

bool
compiled_rows_move(const CompiledModel *compiled)
{
	if (compiled->key == NIL)
		return false;
	if (compiled->calendar != NULL)
		return !list_member_int(compiled->key, compiled->time.column);
	return list_difference_int(compiled->slice, compiled->key) != NIL;
}
