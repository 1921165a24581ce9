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
refuse_column(const PartitioningSpec *scheme, const char *detail, const char *hint)
{
	ereport(ERROR, (errcode(ERRCODE_DATATYPE_MISMATCH),
					errmsg("cannot partition model \"%s\" by column %s of type %s",
						   scheme->compiled->model->name, partition_spec_column_name(scheme),
						   format_type_be(scheme->type)),
					errdetail("%s", detail), errhint("%s", hint)));
}

static void
set_grid_for_batches(PartitioningSpec *scheme, Interval size)
{
	const Calendar *batches = scheme->compiled->calendar;

	scheme->grid = *batches;
	scheme->grid.size = size;
	if (size.month != 0 && batches->size.month == 0)
		scheme->grid.origin = CALENDAR_ORIGIN;
}

void
partition_spec_adapt(PartitioningSpec *scheme, int64 batch_rows, int partitions)
{
	Interval size;
	int64 span;

	if (!scheme->adapts)
		return;
	size = scheme->compiled->calendar->size;
	span = calendar_span(&size);
	if (span < USECS_PER_DAY && batch_rows * (7 * USECS_PER_DAY / span) >= BUSY_WEEK_ROWS)
		size = (Interval){.day = 7};
	else if (span < USECS_PER_DAY || batch_rows < OWN_PARTITION_ROWS ||
			 partitions >= MANY_PARTITIONS)
		size = (Interval){.month = span > 7 * USECS_PER_DAY ? MONTHS_PER_YEAR : 1};
	set_grid_for_batches(scheme, size);
}

static void
resolve_batches(PartitioningSpec *scheme)
{
	const Model *model = scheme->compiled->model;

	scheme->method = PARTITION_METHOD_TIME;
	scheme->axis = RANGE_DATED;
	scheme->adapts = model->options.partition_size.text == NULL;
	set_grid_for_batches(scheme, scheme->adapts ? scheme->compiled->calendar->size
												: model->options.partition_size.value);
}

static void
resolve_time(PartitioningSpec *scheme, const JsonbValue *granularity)
{
	if (!axis_accepts_type(scheme->type))
		refuse_column(scheme, "A granularity needs a date, a timestamp or a timestamptz.",
					  "Convert the column in the query, or partition an integer by \"interval\".");
	scheme->method = PARTITION_METHOD_TIME;
	scheme->axis = RANGE_DATED;
	scheme->grid.size = granularity != NULL ? value_interval(granularity) : (Interval){.day = 1};
	scheme->grid.origin = CALENDAR_ORIGIN;
	if (scheme->type == TIMESTAMPTZOID)
		scheme->grid.zone = pg_tzset(scheme->compiled->model->options.timezone);
	if (scheme->type == DATEOID && scheme->grid.size.time != 0)
		refuse_column(scheme, "The partitions of a date are whole days.",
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
resolve_number(PartitioningSpec *scheme, const JsonbValue *option)
{
	TimeRange whole = {PG_INT64_MIN, PG_INT64_MAX - 1};

	if (scheme->type == INT4OID)
		whole = (TimeRange){PG_INT32_MIN, PG_INT32_MAX};
	else if (scheme->type == INT2OID)
		whole = (TimeRange){PG_INT16_MIN, PG_INT16_MAX};
	else if (scheme->type != INT8OID)
		refuse_column(scheme, "An interval needs a smallint, an integer or a bigint.",
					  "Cast the column in the query, or partition a time by \"granularity\".");

	scheme->method = PARTITION_METHOD_NUMBER;
	scheme->width = integer_field(option, "interval", 0);
	scheme->origin = integer_field(option, "start", 0);
	scheme->axis.start = Max(whole.start, integer_field(option, "start", whole.start));
	scheme->axis.end = Min(whole.end, integer_field(option, "end", whole.end));
	if (scheme->axis.start >= scheme->axis.end)
		refuse_column(scheme, "The type has no values from \"start\" up to \"end\".",
					  "Correct them, or leave them out.");
}

static void
resolve_list(PartitioningSpec *scheme)
{
	if (!OidIsValid(lookup_type_cache(scheme->type, TYPECACHE_LT_OPR)->lt_opr))
		refuse_column(scheme, "The type has no B-tree ordering.",
					  "Cast the column in the query, to text, say.");
	scheme->method = PARTITION_METHOD_LIST;
}

PartitioningSpec *
partition_spec_of(const CompiledModel *compiled)
{
	JsonbValue *option = compiled->model->options.partition_by;
	JsonbValue *granularity = json_get(option, "granularity");
	PartitioningSpec *scheme;

	if (distribution_wanted(compiled->model))
		return NULL;
	if (compiled->calendar != NULL ? compiled->model->options.partition_size.is_none
								   : option == NULL)
		return NULL;

	scheme = palloc0(sizeof(PartitioningSpec));
	scheme->compiled = compiled;
	scheme->column = compiled->time.column;
	if (compiled->calendar == NULL)
		scheme->column = compiled_column(compiled, "partition_by",
										 linitial(value_names(json_get(option, "field"))));
	scheme->type = TupleDescAttr(compiled->query->columns, scheme->column - 1)->atttypid;

	if (compiled->calendar != NULL)
		resolve_batches(scheme);
	else if (json_get(option, "interval") != NULL)
		resolve_number(scheme, option);
	else if (granularity != NULL || axis_accepts_type(scheme->type))
		resolve_time(scheme, granularity);
	else
		resolve_list(scheme);
	return scheme;
}

/* A date is an integer too. */
static int64
as_integer(const PartitioningSpec *scheme, Datum value)
{
	if (scheme->type == INT2OID)
		return DatumGetInt16(value);
	if (scheme->type == INT4OID || scheme->type == DATEOID)
		return DatumGetInt32(value);
	return DatumGetInt64(value);
}

int64
partition_spec_point(const PartitioningSpec *scheme, Datum value, bool isnull)
{
	if (scheme->method == PARTITION_METHOD_TIME)
		return axis_from_datum(value, isnull, scheme->type);
	if (isnull || as_integer(scheme, value) < scheme->axis.start)
		return scheme->axis.end;
	return Min(as_integer(scheme, value), scheme->axis.end);
}

int64
partition_spec_bound(const PartitioningSpec *scheme, Datum bound)
{
	int64 point;

	if (scheme->method == PARTITION_METHOD_NUMBER)
		return as_integer(scheme, bound);
	point = partition_spec_point(scheme, bound, false);
	return point == AXIS_END && as_integer(scheme, bound) < 0 ? AXIS_START : point;
}

static int64
floor_mod(int64 dividend, int64 divisor)
{
	return (dividend % divisor + divisor) % divisor;
}

static TimeRange
number_range(const PartitioningSpec *scheme, int64 point)
{
	int64 width = scheme->width;
	int64 offset = floor_mod(point % width - scheme->origin % width, width);
	TimeRange range;

	if (pg_sub_s64_overflow(point, offset, &range.start) || range.start < scheme->axis.start)
		range.start = scheme->axis.start;
	if (pg_add_s64_overflow(point, width - offset, &range.end) || range.end > scheme->axis.end)
		range.end = scheme->axis.end;
	return range;
}

TimeRange
partition_spec_range(const PartitioningSpec *scheme, int64 point)
{
	const Calendar *batches = scheme->compiled->calendar;
	TimeRange wide;

	if (point >= scheme->axis.end)
		return (TimeRange){scheme->axis.end, DT_NOEND};
	if (scheme->method == PARTITION_METHOD_NUMBER)
		return number_range(scheme, point);
	if (batches == NULL)
		return calendar_batch(&scheme->grid, point);

	/* Whole batches, though a month is not whole weeks. */
	wide = calendar_batch(&scheme->grid, calendar_floor(batches, point));
	return (TimeRange){calendar_ceil(batches, wide.start), calendar_ceil(batches, wide.end)};
}

char *
partition_spec_value_text(const PartitioningSpec *scheme, Datum value)
{
	return watermark_to_text(watermark_constant(scheme->type, value));
}

char *
partition_spec_point_text(const PartitioningSpec *scheme, int64 point)
{
	if (scheme->method == PARTITION_METHOD_NUMBER)
		return psprintf(INT64_FORMAT, point);
	return partition_spec_value_text(scheme, axis_to_datum(point, scheme->type));
}

char *
partition_spec_column_name(const PartitioningSpec *scheme)
{
	return sql_column_names(scheme->compiled->query->columns, list_make1_int(scheme->column));
}

char *
partition_spec_outlier_constraint(const PartitioningSpec *scheme)
{
	if (scheme->method == PARTITION_METHOD_TIME)
		return "incr_undated";
	return psprintf("incr_outliers_%llx_%llx", (unsigned long long) scheme->axis.start,
					(unsigned long long) scheme->axis.end);
}

char *
partition_spec_outlier_condition(const PartitioningSpec *scheme)
{
	const char *column = partition_spec_column_name(scheme);

	return psprintf("%s IS NULL OR %s OPERATOR(pg_catalog.<) '%s'"
					" OR %s OPERATOR(pg_catalog.>=) '%s'",
					column, column, partition_spec_point_text(scheme, scheme->axis.start), column,
					partition_spec_point_text(scheme, scheme->axis.end));
}
