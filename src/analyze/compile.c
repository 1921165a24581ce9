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
recipe_column(const Recipe *recipe, const char *option, const char *name)
{
	TupleDesc columns = recipe->query->columns;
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
					recipe->model->name),
			 errdetail("Its columns are: %s.", sql_column_names(columns, NIL)),
			 nearest ? errhint("Perhaps you meant %s.", quote_identifier(nearest))
					 : errhint("Add it to the query's select list, or name another column.")));
}

List *
recipe_columns(const Recipe *recipe, const char *option)
{
	List *columns = NIL;
	ListCell *cell;

	foreach (cell, option_names(recipe->model, option))
		columns = lappend_int(columns, recipe_column(recipe, option, lfirst(cell)));
	return columns;
}

static Oid
column_type(const Recipe *recipe, AttrNumber column)
{
	return TupleDescAttr(recipe->query->columns, column - 1)->atttypid;
}

static List *
resolve_key(const Recipe *recipe, const char *option)
{
	List *key = NIL;
	ListCell *cell;

	foreach (cell, option_names(recipe->model, option))
	{
		AttrNumber column = recipe_column(recipe, option, lfirst(cell));
		Oid type = column_type(recipe, column);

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

static VouchedSource *
resolve_vouched(const Recipe *recipe, const JsonMember *entry)
{
	VouchedSource *source = palloc0(sizeof(VouchedSource));
	const char *column = linitial(value_names(json_get(entry->value, "event_time")));

	source->relid = RangeVarGetRelid(model_parse_name(entry->key), NoLock, true);
	if (!list_member_oid(recipe->query->relations, source->relid))
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("filter_sources names \"%s\", which model \"%s\" does not read",
							   entry->key, recipe->model->name),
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
refuse_calendar(const Recipe *recipe, const char *detail, const char *hint)
{
	ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("cannot cut model \"%s\" into batches of size \"%s\"",
						   recipe->model->name, option_text(recipe->model, "batch_size")),
					errdetail("%s", detail), errhint("%s", hint)));
}

static void
check_calendar(const Recipe *recipe)
{
	const Model *model = recipe->model;
	const Calendar *calendar = recipe->calendar;
	const char *partition_size = option_text(model, "partition_size");
	const JsonbValue *grace = option_value(model, "grace");

	if (grace != NULL && grace->type == jbvNumeric)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("invalid value for option \"grace\": %s", json_scalar(grace)),
						errdetail("A number needs its unit."),
						errhint("It takes a value such as \"36 hours\".")));
	if (recipe->time_type == DATEOID &&
		(calendar->size.time != 0 || calendar->origin % USECS_PER_DAY != 0))
		refuse_calendar(recipe, "Its event_time is a date, so batches must start at midnight.",
						"Use whole days, or an event_time that is a timestamp.");
	if (calendar->size.month != 0 && calendar_day_of_month(calendar->origin) > 28)
		refuse_calendar(recipe, "Not every month has the day of its batch_origin.",
						"Choose an origin no later than the 28th.");
	if (partition_size != NULL && strcmp(partition_size, "none") != 0)
	{
		Interval size = option_interval(model, "partition_size");

		if (!calendar_size_divides(&calendar->size, &size))
			ereport(
				ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("partition_size \"%s\" of model \"%s\" is no multiple of its batch_size "
						"\"%s\"",
						partition_size, model->name, option_text(model, "batch_size")),
				 errhint("Choose a partition_size that holds whole batches, or leave it out.")));
	}
}

static void
resolve_time(Recipe *recipe)
{
	const Model *model = recipe->model;
	const char *column = linitial(option_names(model, "event_time"));
	const char *zone = option_text(model, "timezone");
	const char *begin = option_text(model, "begin");
	Calendar *calendar = palloc0(sizeof(Calendar));
	ListCell *cell;

	recipe->time.column = recipe_column(recipe, "event_time", column);
	recipe->time_type = column_type(recipe, recipe->time.column);
	check_time_type(recipe->time_type, "event_time", column,
					"Convert it in the query, with a cast or to_timestamp().");
	foreach (cell, json_members(option_value(model, "filter_sources")))
		recipe->time.vouched = lappend(recipe->time.vouched, resolve_vouched(recipe, lfirst(cell)));

	calendar->size = option_interval(model, "batch_size");
	calendar->origin = moment_parse(option_text(model, "batch_origin"), "UTC", "batch_origin").wall;
	calendar->zone = recipe->time_type == TIMESTAMPTZOID ? pg_tzset(zone) : NULL;
	recipe->calendar = calendar;
	check_calendar(recipe);
	recipe->cold = cold_read(model->id, COLD_CLOSED);

	if (begin != NULL)
		recipe->first =
			calendar_floor(calendar, moment_to_point(moment_parse(begin, zone, "begin"), calendar));
}

static void
check_mirror(const Recipe *recipe)
{
	const char *cause = recipe->query->uses_history ? "uses is_incremental() or watermark()"
						: list_member_oid(recipe->query->relations, recipe->model->relid)
							? "reads the model's own table"
							: NULL;

	if (cause != NULL)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
				 errmsg("the query of model \"%s\" %s", recipe->model->name, cause),
				 errdetail("A %s model always equals its query, so the query cannot depend on what "
						   "is stored.",
						   strategy_name(recipe->model->strategy)),
				 errhint("Leave the filter out: a run finds the new rows itself. A table that "
						 "accumulates rows needs the strategy merge.")));
}

/*
 * Keep the first row of each key in the query itself, where lineage can follow it.  Rows that tie
 * are ordered by their bytes, so that each run keeps the same one.
 */
static void
keep_first_rows(Recipe *recipe, const char *order)
{
	TupleDesc columns = recipe->query->columns;
	const char *key = sql_column_names(columns, resolve_key(recipe, "unique_key"));

	recipe->text =
		psprintf("SELECT DISTINCT ON (%s) * FROM %s q ORDER BY %s, %s, ROW(%s) USING "
				 "OPERATOR(pg_catalog.*<)",
				 key, query_enclose(recipe->text), key,
				 clause_ordering("dedup_order_by", order, columns), sql_column_names(columns, NIL));
	recipe->query = query_analyze(recipe->text, recipe->bindings);
}

/* Only a strategy that computes whole slices has to: the others settle their new rows. */
static void
dedup_in_query(Recipe *recipe)
{
	const Model *model = recipe->model;
	const char *order = option_text(model, "dedup_order_by");
	const char *watermark = option_text(model, "watermark");
	bool has_key = option_value(model, "unique_key") != NULL;

	if (order != NULL && !has_key)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("option \"dedup_order_by\" of model \"%s\" needs a unique_key",
							   model->name),
						errhint("Name the columns that tell which rows are duplicates.")));
	if (!has_key ||
		!strategy_in(model->strategy, FOR_MIRROR_TABLES | FOR_STRATEGY(STRATEGY_INSERT_OVERWRITE)))
		return;
	if (order == NULL && recipe_columns(recipe, "watermark") != NIL)
		order = psprintf("%s DESC NULLS LAST", watermark);
	if (order != NULL)
		keep_first_rows(recipe, order);
}

/* The edges of batches and partitions need not be values of a domain, so the table has its base. */
static void
cast_time_to_base(Recipe *recipe)
{
	TupleDesc columns = recipe->query->columns;
	AttrNumber time =
		recipe_column(recipe, "event_time", linitial(option_names(recipe->model, "event_time")));
	ColumnType base = column_type_of(TupleDescAttr(columns, time - 1));
	List *outputs = NIL;

	base.type = getBaseTypeAndTypmod(base.type, &base.typmod);
	if (base.type == column_type(recipe, time) || !axis_accepts_type(base.type))
		return;
	for (int column = 1; column <= columns->natts; column++)
	{
		char *name = sql_column_names(columns, list_make1_int(column));

		outputs = lappend(outputs, column == time
									   ? psprintf("%s::%s AS %s", name, column_type_sql(base), name)
									   : name);
	}
	recipe->text =
		psprintf("SELECT %s FROM %s q", text_join(outputs, ", "), query_enclose(recipe->text));
	recipe->query = query_analyze(recipe->text, recipe->bindings);
}

static const char *
text_for_run(const Model *model, const Bindings *bindings)
{
	const char *incremental = option_text(model, "incremental_query");

	return incremental != NULL && bindings != NULL && bindings->is_incremental ? incremental
																			   : model->query;
}

Recipe *
recipe_make(const Model *model, const Bindings *bindings)
{
	Recipe *recipe = palloc0(sizeof(Recipe));

	recipe->model = model;
	recipe->bindings = bindings;
	recipe->text = text_for_run(model, bindings);
	recipe->query = query_analyze(recipe->text, bindings);
	recipe->declared = recipe->text == model->query ? recipe->query : NULL;
	dedup_in_query(recipe);
	if (model->strategy == STRATEGY_MICROBATCH)
		cast_time_to_base(recipe);
	recipe->given = recipe->query->columns;
	recipe->first = AXIS_START;
	recipe->cold = rangeset_create();
	ephemeral_check_reader(recipe);
	if (model->strategy == STRATEGY_SNAPSHOT)
		recipe->added = snapshot_meta_columns(recipe);
	if (!strategy_in(model->strategy, FOR_HISTORIES))
		check_mirror(recipe);
	conform_query(recipe);

	recipe->key = resolve_key(recipe, "unique_key");
	if (model->strategy == STRATEGY_MICROBATCH)
		resolve_time(recipe);
	else if (recipe->query->uses_window)
	{
		recipe->query->tree = query_bind_window(recipe->query->tree, DT_NOBEGIN, DT_NOEND);
		recipe->query->uses_window = false;
	}
	if (model->strategy == STRATEGY_KEYED)
	{
		List *slice_by = resolve_key(recipe, "slice_by");

		recipe->slice = recipe->given_slice =
			sources_choose_slice(recipe->query->tree, slice_by != NIL ? slice_by : recipe->key);
		if (slice_by == NIL)
			recipe->slice = sources_infer_slice(recipe->query->tree, recipe->key, recipe->slice);
	}
	if (strategy_in(model->strategy, FOR_HISTORIES))
		history_recipe_resolve(recipe);
	if (strategy_in(model->strategy, FOR_MIRROR_TABLES))
		clock_resolve(recipe);
	return recipe;
}

Query *
recipe_bind_window(const Recipe *recipe, const RangeSet *ranges)
{
	const char *zone;

	if (!recipe->query->uses_window)
		return recipe->query->tree;
	zone = option_text(recipe->model, "timezone");
	return query_bind_window(
		recipe->query->tree, point_to_instant(ranges->ranges[0].start, recipe->calendar, zone),
		point_to_instant(ranges->ranges[ranges->count - 1].end, recipe->calendar, zone));
}

Slice
recipe_warm_part(const Recipe *recipe, Slice slice)
{
	RangeSet *warm;

	if (recipe->cold->count == 0)
		return slice;
	warm = slice.ranges != NULL ? rangeset_copy(slice.ranges) : rangeset_of(RANGE_ALL);
	rangeset_remove_all(warm, recipe->cold);
	slice.ranges = warm;
	return slice;
}

Query *
recipe_restrict(const Recipe *recipe, Slice slice)
{
	Query *tree = recipe_bind_window(recipe, slice.ranges);

	slice = recipe_warm_part(recipe, slice);
	if (slice.ranges != NULL)
		tree = restrict_to_ranges(tree, &recipe->time, slice.ranges);
	if (slice.keys != NULL)
		tree = restrict_to_keys(tree, slice.key_columns, slice.keys);
	return tree;
}

Rows *
recipe_compute(const Recipe *recipe, Slice slice)
{
	return sql_collect_tree(recipe_restrict(recipe, slice), NULL);
}

char *
recipe_subquery(const Model *model)
{
	return query_enclose(model->query);
}

static List *
sources_for_batches(const Recipe *recipe)
{
	List *sources = sources_for_time(recipe->query->tree, &recipe->time);
	List *key = list_delete_int(list_copy(recipe->key), recipe->time.column);

	if (key != NIL && !recipe->query->uses_window)
		detail_sources(sources, recipe->query->tree, key);
	return sources;
}

List *
recipe_sources(const Recipe *recipe)
{
	if (recipe->history != NULL)
		return arrival_sources(recipe)->sources;
	if (recipe->calendar != NULL)
		return sources_for_batches(recipe);
	if (recipe->slice != NIL)
		return sources_for_keys(recipe->query->tree, recipe->slice);
	return sources_for_whole(recipe->query->tree);
}

TimePoint
recipe_time_of(const Recipe *recipe, TupleTableSlot *row)
{
	bool isnull;
	Datum value = slot_getattr(row, recipe->time.column, &isnull);

	return axis_from_datum(value, isnull, recipe->time_type);
}

bool
recipe_rows_move(const Recipe *recipe)
{
	if (recipe->key == NIL)
		return false;
	if (recipe->calendar != NULL)
		return !list_member_int(recipe->key, recipe->time.column);
	return list_difference_int(recipe->slice, recipe->key) != NIL;
}
