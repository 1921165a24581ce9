/*
 * partition.c
 *	  The partitions of a microbatch model's table.
 *
 * A partition is made when its first row comes, and is cut short by its neighbours, so the sizes
 * may change over a model's life.  The default partition holds only the undated rows, and exists
 * only if there were some: attaching any other has to lock it against readers.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/partition.h"
#include "partitioning/partbounds.h"
#include "partitioning/partdesc.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/partcache.h"
#include "utils/rel.h"

#include "capture/guard.h"
#include "catalog/lock.h"
#include "catalog/options.h"
#include "util/text.h"
#include "write/indexes.h"
#include "write/load.h"
#include "write/partition.h"

/* With no partition_size, a batch of a day or more and this many rows gets its own partition... */
#define OWN_PARTITION_ROWS 20000
/* ...while there are fewer partitions than this; and shorter batches this big share a week's. */
#define MANY_PARTITIONS 400
#define BUSY_WEEK_ROWS 1000000

/* What is left of a name for the partition's time and the suffixes of its indexes. */
#define NAME_STEM_SIZE 24

bool
partition_wanted(const Recipe *recipe)
{
	return recipe->calendar != NULL && !option_is(recipe->model, "partition_size", "none");
}

AttrNumber
partition_column(const Recipe *recipe)
{
	return recipe->time.column;
}

char *
partition_clause(const Recipe *recipe)
{
	if (!partition_wanted(recipe))
		return "";
	return psprintf(" PARTITION BY RANGE (%s)",
					sql_column_names(recipe->query->columns, list_make1_int(recipe->time.column)));
}

bool
partition_fits(const Recipe *recipe, Relation table)
{
	Form_pg_attribute wanted = TupleDescAttr(recipe->query->columns, partition_column(recipe) - 1);
	AttrNumber key = get_partition_col_attnum(RelationGetPartitionKey(table), 0);

	return key == get_attnum(RelationGetRelid(table), NameStr(wanted->attname)) &&
		   TupleDescAttr(RelationGetDescr(table), key - 1)->atttypid == wanted->atttypid;
}

static TimePoint
bound_point(const Recipe *recipe, PartitionBoundInfo bounds, int i)
{
	if (bounds->kind[i][0] != PARTITION_RANGE_DATUM_VALUE)
		return bounds->kind[i][0] == PARTITION_RANGE_DATUM_MINVALUE ? AXIS_START : AXIS_END;
	return axis_from_datum(bounds->datums[i][0], false, recipe->time_type);
}

static RangeSet *
read_gaps(const Recipe *recipe, int *partitions)
{
	Relation table = table_open(recipe->model->relid, AccessShareLock);
	PartitionDesc desc = RelationGetPartitionDesc(table, true);
	PartitionBoundInfo bounds = desc->boundinfo;
	RangeSet *gaps = rangeset_of(RANGE_ALL);

	*partitions = desc->nparts;
	for (int i = 1; bounds != NULL && i < bounds->ndatums; i++)
	{
		if (bounds->indexes[i] >= 0)
			rangeset_remove(gaps, (TimeRange){bound_point(recipe, bounds, i - 1),
											  bound_point(recipe, bounds, i)});
	}
	if (bounds != NULL && partition_bound_has_default(bounds))
		rangeset_remove(gaps, RANGE_UNDATED);
	table_close(table, NoLock);
	return gaps;
}

RangeSet *
partition_gaps(const Recipe *recipe)
{
	int partitions;

	if (recipe->calendar == NULL ||
		get_rel_relkind(recipe->model->relid) != RELKIND_PARTITIONED_TABLE)
		return rangeset_create();
	return read_gaps(recipe, &partitions);
}

char *
partition_literal(const Recipe *recipe, TimePoint point)
{
	Oid output;
	bool is_varlena;

	getTypeOutputInfo(recipe->time_type, &output, &is_varlena);
	return psprintf("'%s'::%s",
					OidOutputFunctionCall(output, axis_to_datum(point, recipe->time_type)),
					format_type_be_qualified(recipe->time_type));
}

static Calendar
partition_calendar(const Recipe *recipe, int64 batch_rows, int partitions)
{
	Calendar calendar = *recipe->calendar;
	int64 span = calendar_span(&calendar.size);

	if (option_value(recipe->model, "partition_size") != NULL)
		calendar.size = option_interval(recipe->model, "partition_size");
	else if (span >= USECS_PER_DAY && batch_rows >= OWN_PARTITION_ROWS &&
			 partitions < MANY_PARTITIONS)
		return calendar;
	else if (span < USECS_PER_DAY && batch_rows * (7 * USECS_PER_DAY / span) >= BUSY_WEEK_ROWS)
		calendar.size = (Interval){.day = 7};
	else
		calendar.size = (Interval){.month = span > 7 * USECS_PER_DAY ? MONTHS_PER_YEAR : 1};

	if (calendar.size.month != 0 && recipe->calendar->size.month == 0)
		calendar.origin = CALENDAR_ORIGIN;
	return calendar;
}

/* Whole batches, though a month is not whole weeks. */
static TimeRange
widest_bounds(const Recipe *recipe, TimePoint point, int64 batch_rows, int partitions)
{
	Calendar calendar = partition_calendar(recipe, batch_rows, partitions);
	TimeRange wide = calendar_batch(&calendar, calendar_floor(recipe->calendar, point));

	return (TimeRange){calendar_ceil(recipe->calendar, wide.start),
					   calendar_ceil(recipe->calendar, wide.end)};
}

TimeRange
partition_forecast(const Recipe *recipe, TimePoint point, int64 batch_rows)
{
	return widest_bounds(recipe, point, batch_rows, 0);
}

/* The bounds for a new partition that holds a point; empty if one holds it already. */
static TimeRange
choose_bounds(const Recipe *recipe, TimePoint point, int64 batch_rows)
{
	int partitions;
	RangeSet *gaps = read_gaps(recipe, &partitions);

	gaps = rangeset_within(gaps, widest_bounds(recipe, point, batch_rows, partitions));
	for (int i = 0; i < gaps->count; i++)
	{
		if (gaps->ranges[i].start <= point && point < gaps->ranges[i].end)
			return gaps->ranges[i];
	}
	return (TimeRange){point, point};
}

/* The same, under a lock that keeps other workers from choosing bounds that overlap. */
static TimeRange
reserve_bounds(const Recipe *recipe, TimePoint point, int64 batch_rows)
{
	TimeRange bounds = choose_bounds(recipe, point, batch_rows);
	TimeRange batch = calendar_batch(recipe->calendar, point);

	if (bounds.start >= batch.start && bounds.end <= batch.end && point < AXIS_END)
	{
		lock_one_partition(recipe->model->id, bounds.start);
		return rangeset_contains(partition_gaps(recipe), point) ? bounds
																: (TimeRange){point, point};
	}
	lock_any_partition(recipe->model->id);
	return choose_bounds(recipe, point, batch_rows);
}

/* A point's wall-clock digits, such as 20260131 or 20260131_0600. */
static char *
name_for_time(const Recipe *recipe, TimePoint point)
{
	struct pg_tm tm;
	fsec_t fraction;
	char *day;

	if (point >= AXIS_END)
		return "undated";
	(void) timestamp2tm(calendar_wall_clock(recipe->calendar, point), NULL, &tm, &fraction, NULL,
						NULL);
	day = psprintf("p%04d%02d%02d", tm.tm_year, tm.tm_mon, tm.tm_mday);
	if (tm.tm_sec != 0)
		return psprintf("%s_%02d%02d%02d", day, tm.tm_hour, tm.tm_min, tm.tm_sec);
	return tm.tm_hour + tm.tm_min != 0 ? psprintf("%s_%02d%02d", day, tm.tm_hour, tm.tm_min) : day;
}

static char *
choose_name(const Recipe *recipe, TimeRange bounds, Oid schema)
{
	const char *stem = get_rel_name(recipe->model->relid);
	char *base;
	char *name;
	Calendar hours = {.size.time = USECS_PER_HOUR, .zone = recipe->calendar->zone};

	if (strlen(stem) > NAME_STEM_SIZE)
		stem = psprintf("%s_%d", text_clip(stem, NAME_STEM_SIZE), recipe->model->id);
	base = psprintf("%s_%s", stem, name_for_time(recipe, bounds.start));

	/* Two workers may be making both partitions of a repeated hour, and cannot see each other's. */
	if (bounds.start < AXIS_END && calendar_wall_clock(&hours, bounds.start - USECS_PER_HOUR) >=
									   calendar_wall_clock(&hours, bounds.start))
		base = psprintf("%sb", base);

	name = base;
	for (int i = 2; OidIsValid(get_relname_relid(name, schema)); i++)
		name = psprintf("%s_%d", base, i);
	return name;
}

static Oid
create_apart(const Recipe *recipe, TimeRange bounds)
{
	Oid parent = recipe->model->relid;
	Oid schema = get_rel_namespace(parent);
	const char *name = choose_name(recipe, bounds, schema);
	const char *table = quote_qualified_identifier(get_namespace_name(schema), name);

	sql_run(psprintf("CREATE TABLE %s (LIKE %s INCLUDING DEFAULTS INCLUDING CONSTRAINTS"
					 " INCLUDING GENERATED INCLUDING STORAGE INCLUDING COMPRESSION)",
					 table, sql_relation_name(parent)),
			NULL);
	sql_run(psprintf("ALTER TABLE %s REPLICA IDENTITY FULL", table), NULL);

	/* With this, attaching another partition need not scan the default one. */
	if (bounds.start >= AXIS_END)
	{
		const char *column =
			sql_column_names(recipe->query->columns, list_make1_int(recipe->time.column));

		sql_run(psprintf("ALTER TABLE %s ADD CONSTRAINT incr_undated CHECK (%s IS NULL"
						 " OR %s OPERATOR(pg_catalog.<) %s OR %s OPERATOR(pg_catalog.>=) %s)",
						 table, column, column, partition_literal(recipe, AXIS_START), column,
						 partition_literal(recipe, AXIS_END)),
				NULL);
	}
	return get_relname_relid(name, schema);
}

static void
attach(const Recipe *recipe, Oid partition, TimeRange bounds)
{
	Oid parent = recipe->model->relid;
	Oid undated;

	LockRelationOid(parent, ShareUpdateExclusiveLock);
	undated = get_default_partition_oid(parent);
	if (OidIsValid(undated))
		scope_lock_politely(undated, AccessExclusiveLock);

	sql_run(psprintf("ALTER TABLE %s ATTACH PARTITION %s %s", sql_relation_name(parent),
					 sql_relation_name(partition),
					 bounds.start >= AXIS_END ? "DEFAULT"
											  : psprintf("FOR VALUES FROM (%s) TO (%s)",
														 partition_literal(recipe, bounds.start),
														 partition_literal(recipe, bounds.end))),
			NULL);
	guard_protect(recipe->model, partition);
}

static void
create_partition(const Recipe *recipe, TimeRange bounds, const Rows *rows)
{
	Oid partition = create_apart(recipe, bounds);

	if (rows != NULL)
		load_rows(recipe, partition, rows);
	indexes_build_for_partition(recipe, partition, calendar_count(recipe->calendar, bounds) > 1);
	if (rows != NULL)
		load_analyze(partition);
	attach(recipe, partition, bounds);
}

/* The first point of the batches that no partition holds; DT_NOEND if there is none. */
static TimePoint
first_homeless(const Recipe *recipe, const RangeSet *batches)
{
	RangeSet *gaps = partition_gaps(recipe);

	for (int i = 0; i < batches->count; i++)
	{
		TimePoint point = rangeset_next(gaps, batches->ranges[i].start);

		if (point < batches->ranges[i].end)
			return point;
	}
	return DT_NOEND;
}

bool
partition_provide(const Recipe *recipe, const RangeSet *batches, const Rows *rows)
{
	TimePoint point;

	while ((point = first_homeless(recipe, batches)) != DT_NOEND)
	{
		TimeRange bounds = reserve_bounds(recipe, point, rows != NULL ? rows_count(rows) : 0);
		bool fill = rows != NULL && bounds.start <= batches->ranges[0].start &&
					bounds.end >= batches->ranges[batches->count - 1].end &&
					load_goes_unnoticed(recipe->model->relid);

		/* Another worker has made it meanwhile. */
		if (bounds.start == bounds.end)
			continue;
		create_partition(recipe, bounds, fill ? rows : NULL);
		if (fill)
			return true;
	}
	return false;
}

typedef struct Arrivals
{
	const Recipe *recipe;
	RangeSet *batches;
} Arrivals;

static void
note_batch(TupleTableSlot *row, void *arg)
{
	const Arrivals *arrivals = arg;
	const Recipe *recipe = arrivals->recipe;

	rangeset_add(arrivals->batches, calendar_batch(recipe->calendar, recipe_time_of(recipe, row)));
}

void
partition_provide_rows(const Recipe *recipe, const Rows *rows)
{
	Arrivals arrivals = {recipe, rangeset_create()};

	if (!partition_wanted(recipe))
		return;
	rows_scan(rows, note_batch, &arrivals);
	(void) partition_provide(recipe, arrivals.batches, NULL);
}
