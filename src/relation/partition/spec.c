/*
 * spec.c
 *	  How a model's options divide the values of a column among partitions.
 */
#include "postgres.h"

#include "common/int.h"
#include "utils/typcache.h"

#include "analyze/history/watermark.h"
#include "catalog/options/parse.h"
#include "relation/distribute.h"
#include "relation/partition/spec.h"
#include "util/json.h"

/* With no partition_size, a batch of a day or more and this many rows gets its own partition... */
#define OWN_PARTITION_ROWS 20000
/* ...while there are fewer partitions than this; and shorter batches this big share a week's. */
#define MANY_PARTITIONS 400
#define BUSY_WEEK_ROWS 1000000

static void
refuse_column(const PartitioningSpec *spec, const char *detail, const char *hint)
{
	ereport(ERROR, (errcode(ERRCODE_DATATYPE_MISMATCH),
					errmsg("cannot partition model \"%s\" by column %s of type %s",
						   spec->compiled->model->name, partition_spec_column_name(spec),
						   format_type_be(spec->type)),
					errdetail("%s", detail), errhint("%s", hint)));
}

static void
set_grid_for_batches(PartitioningSpec *spec, Interval size)
{
	const Calendar *batches = spec->compiled->calendar;

	spec->grid = *batches;
	spec->grid.size = size;
	if (size.month != 0 && batches->size.month == 0)
		spec->grid.origin = CALENDAR_ORIGIN;
}

void
partition_spec_adapt(PartitioningSpec *spec, int64 batch_rows, int partitions)
{
	Interval size;
	int64 span;

	if (!spec->adapts)
		return;
	size = spec->compiled->calendar->size;
	span = calendar_span(&size);
	if (span < USECS_PER_DAY && batch_rows * (7 * USECS_PER_DAY / span) >= BUSY_WEEK_ROWS)
		size = (Interval){.day = 7};
	else if (span < USECS_PER_DAY || batch_rows < OWN_PARTITION_ROWS ||
			 partitions >= MANY_PARTITIONS)
		size = (Interval){.month = span > 7 * USECS_PER_DAY ? MONTHS_PER_YEAR : 1};
	set_grid_for_batches(spec, size);
}

static void
resolve_batches(PartitioningSpec *spec)
{
	const Model *model = spec->compiled->model;

	spec->method = PARTITION_METHOD_TIME;
	spec->axis = RANGE_DATED;
	spec->adapts = model->options.partition_size.text == NULL;
	set_grid_for_batches(spec, spec->adapts ? spec->compiled->calendar->size
											: model->options.partition_size.value);
}

static void
resolve_time(PartitioningSpec *spec, const JsonbValue *granularity)
{
	if (!axis_accepts_type(spec->type))
		refuse_column(spec, "A granularity needs a date, a timestamp or a timestamptz.",
					  "Convert the column in the query, or partition an integer by \"interval\".");
	spec->method = PARTITION_METHOD_TIME;
	spec->axis = RANGE_DATED;
	spec->grid.size = granularity != NULL ? value_interval(granularity) : (Interval){.day = 1};
	spec->grid.origin = CALENDAR_ORIGIN;
	if (spec->type == TIMESTAMPTZOID)
		spec->grid.zone = pg_tzset(spec->compiled->model->options.timezone);
	if (spec->type == DATEOID && spec->grid.size.time != 0)
		refuse_column(spec, "The partitions of a date are whole days.",
					  "Use a granularity of whole days, or a column that is a timestamp.");
}

static int64
integer_field(const JsonbValue *option, const char *name, int64 fallback)
{
	const char *text = json_scalar(json_get(option, name));

	return text != NULL ? pg_strtoint64(text) : fallback;
}

/* The axis's end must be a value of the type, and leave room for the outliers' range after it. */
static void
resolve_number(PartitioningSpec *spec, const JsonbValue *option)
{
	TimeRange whole = {PG_INT64_MIN, PG_INT64_MAX - 1};

	if (spec->type == INT4OID)
		whole = (TimeRange){PG_INT32_MIN, PG_INT32_MAX};
	else if (spec->type == INT2OID)
		whole = (TimeRange){PG_INT16_MIN, PG_INT16_MAX};
	else if (spec->type != INT8OID)
		refuse_column(spec, "An interval needs a smallint, an integer or a bigint.",
					  "Cast the column in the query, or partition a time by \"granularity\".");

	spec->method = PARTITION_METHOD_NUMBER;
	spec->width = integer_field(option, "interval", 0);
	spec->origin = integer_field(option, "start", 0);
	spec->axis.start = Max(whole.start, integer_field(option, "start", whole.start));
	spec->axis.end = Min(whole.end, integer_field(option, "end", whole.end));
	if (spec->axis.start >= spec->axis.end)
		refuse_column(spec, "The type has no values from \"start\" up to \"end\".",
					  "Correct them, or leave them out.");
}

static void
resolve_list(PartitioningSpec *spec)
{
	if (!OidIsValid(lookup_type_cache(spec->type, TYPECACHE_LT_OPR)->lt_opr))
		refuse_column(spec, "The type has no B-tree ordering.",
					  "Cast the column in the query, to text, say.");
	spec->method = PARTITION_METHOD_LIST;
}

PartitioningSpec *
partition_spec_of(const CompiledModel *compiled)
{
	JsonbValue *option = compiled->model->options.partition_by;
	JsonbValue *granularity = json_get(option, "granularity");
	PartitioningSpec *spec;

	if (distribution_wanted(compiled->model))
		return NULL;
	if (compiled->calendar != NULL ? compiled->model->options.partition_size.is_none
								   : option == NULL)
		return NULL;

	spec = palloc0(sizeof(PartitioningSpec));
	spec->compiled = compiled;
	spec->column = compiled->time.column;
	if (compiled->calendar == NULL)
		spec->column = compiled_column(compiled, "partition_by",
									   linitial(value_names(json_get(option, "field"))));
	spec->type = TupleDescAttr(compiled->query->columns, spec->column - 1)->atttypid;

	if (compiled->calendar != NULL)
		resolve_batches(spec);
	else if (json_get(option, "interval") != NULL)
		resolve_number(spec, option);
	else if (granularity != NULL || axis_accepts_type(spec->type))
		resolve_time(spec, granularity);
	else
		resolve_list(spec);
	return spec;
}

/* A date is an integer too. */
static int64
as_integer(const PartitioningSpec *spec, Datum value)
{
	if (spec->type == INT2OID)
		return DatumGetInt16(value);
	if (spec->type == INT4OID || spec->type == DATEOID)
		return DatumGetInt32(value);
	return DatumGetInt64(value);
}

int64
partition_spec_point(const PartitioningSpec *spec, Datum value, bool isnull)
{
	if (spec->method == PARTITION_METHOD_TIME)
		return axis_from_datum(value, isnull, spec->type);
	if (isnull || as_integer(spec, value) < spec->axis.start)
		return spec->axis.end;
	return Min(as_integer(spec, value), spec->axis.end);
}

int64
partition_spec_bound(const PartitioningSpec *spec, Datum bound)
{
	int64 point;

	if (spec->method == PARTITION_METHOD_NUMBER)
		return as_integer(spec, bound);
	point = partition_spec_point(spec, bound, false);
	return point == AXIS_END && as_integer(spec, bound) < 0 ? AXIS_START : point;
}

static int64
floor_mod(int64 dividend, int64 divisor)
{
	return (dividend % divisor + divisor) % divisor;
}

static TimeRange
number_range(const PartitioningSpec *spec, int64 point)
{
	int64 width = spec->width;
	int64 offset = floor_mod(point % width - spec->origin % width, width);
	TimeRange range;

	if (pg_sub_s64_overflow(point, offset, &range.start) || range.start < spec->axis.start)
		range.start = spec->axis.start;
	if (pg_add_s64_overflow(point, width - offset, &range.end) || range.end > spec->axis.end)
		range.end = spec->axis.end;
	return range;
}

TimeRange
partition_spec_range(const PartitioningSpec *spec, int64 point)
{
	const Calendar *batches = spec->compiled->calendar;
	TimeRange wide;

	if (point >= spec->axis.end)
		return (TimeRange){spec->axis.end, DT_NOEND};
	if (spec->method == PARTITION_METHOD_NUMBER)
		return number_range(spec, point);
	if (batches == NULL)
		return calendar_batch(&spec->grid, point);

	/* Whole batches, though a month is not whole weeks. */
	wide = calendar_batch(&spec->grid, calendar_floor(batches, point));
	return (TimeRange){calendar_ceil(batches, wide.start), calendar_ceil(batches, wide.end)};
}

char *
partition_spec_value_text(const PartitioningSpec *spec, Datum value)
{
	return watermark_to_text(watermark_constant(spec->type, value));
}

char *
partition_spec_point_text(const PartitioningSpec *spec, int64 point)
{
	if (spec->method == PARTITION_METHOD_NUMBER)
		return psprintf(INT64_FORMAT, point);
	return partition_spec_value_text(spec, axis_to_datum(point, spec->type));
}

char *
partition_spec_column_name(const PartitioningSpec *spec)
{
	return sql_column_names(spec->compiled->query->columns, list_make1_int(spec->column));
}

char *
partition_spec_outlier_constraint(const PartitioningSpec *spec)
{
	if (spec->method == PARTITION_METHOD_TIME)
		return "incr_undated";
	return psprintf("incr_outliers_%llx_%llx", (unsigned long long) spec->axis.start,
					(unsigned long long) spec->axis.end);
}

char *
partition_spec_outlier_condition(const PartitioningSpec *spec)
{
	const char *column = partition_spec_column_name(spec);

	return psprintf("%s IS NULL OR %s OPERATOR(pg_catalog.<) '%s'"
					" OR %s OPERATOR(pg_catalog.>=) '%s'",
					column, column, partition_spec_point_text(spec, spec->axis.start), column,
					partition_spec_point_text(spec, spec->axis.end));
}
