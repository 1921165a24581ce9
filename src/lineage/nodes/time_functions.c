/*
 * time_functions.c
 *	  Reading the server's time functions as chains of steps.
 *
 * To support another function, add a row to time_functions.  Its other arguments must be constants.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/dependency.h"
#include "catalog/pg_proc.h"
#include "commands/extension.h"
#include "nodes/nodeFuncs.h"
#include "parser/scansup.h"
#include "utils/datetime.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "lineage/nodes/expr.h"
#include "lineage/nodes/time_functions.h"
#include "util/compat.h"

#define MAX_ARGUMENTS 3
#define FIRST_MONDAY (2 * USECS_PER_DAY) /* 2000-01-03 */

typedef struct TimeFunction TimeFunction;

/* Appends the steps for a call with these constants; false if they are not understood. */
typedef bool (*StepReader)(const TimeFunction *function, const Datum *arguments, List **steps);

struct TimeFunction
{
	Oid function;
	int time;	/* the position of the time among its arguments */
	bool zoned; /* the time is an instant */
	int sign;
	StepReader read;
};

static TimeStep *
add_step(List **steps, TimeStepKind kind, int64 amount)
{
	TimeStep *step = palloc0(sizeof(TimeStep));

	step->kind = kind;
	step->amount = amount;
	*steps = lappend(*steps, step);
	return step;
}

/* Without a zone these two add nothing. */
static void
add_to_wall_clock(List **steps, pg_tz *zone)
{
	if (zone != NULL)
		add_step(steps, STEP_ZONE, 0)->zone = zone;
}

static void
add_to_instant(List **steps, pg_tz *zone, int64 offset_lag)
{
	TimeStep *step;

	if (zone == NULL)
		return;
	step = add_step(steps, STEP_ZONE, offset_lag);
	step->zone = zone;
	step->reversed = true;
}

static char *
lowered_text(Datum value)
{
	char *string = TextDatumGetCString(value);

	return downcase_truncate_identifier(string, (int) strlen(string), false);
}

/* NULL if it is unknown, or an abbreviation whose meaning changed over the years. */
static pg_tz *
named_zone(Datum name)
{
	int kind;
	int offset;
	pg_tz *zone;

	zone_decode_abbreviation(lowered_text(name), &kind, &offset, &zone);
	if (kind == TZ || kind == DTZ)
		return pg_tzset_offset(-offset);
	return kind == DYNTZ ? NULL : pg_tzset(TextDatumGetCString(name));
}

static bool
is_moderate(const Interval *interval)
{
	return llabs(interval->month) <= (int64) STEP_MAX_YEARS * MONTHS_PER_YEAR &&
		   llabs(interval->day) <= STEP_MAX_USECS / USECS_PER_DAY &&
		   interval->time >= -STEP_MAX_USECS && interval->time <= STEP_MAX_USECS;
}

static void
add_on_wall_clock(List **steps, pg_tz *zone, TimeStepKind kind, int64 amount)
{
	if (amount == 0)
		return;
	add_to_wall_clock(steps, zone);
	add_step(steps, kind, amount);
	add_to_instant(steps, zone, 0);
}

static bool
add_interval(List **steps, const Interval *interval, int64 sign, pg_tz *zone)
{
	if (!is_moderate(interval))
		return false;
	add_on_wall_clock(steps, zone, STEP_SHIFT_MONTHS, sign * interval->month);
	add_on_wall_clock(steps, zone, STEP_SHIFT, sign * interval->day * USECS_PER_DAY);
	add_step(steps, STEP_SHIFT, sign * interval->time);
	return true;
}

static bool
add_truncation(List **steps, Datum unit_name, pg_tz *zone)
{
	static const struct
	{
		int unit;
		TimeStepKind kind;
		int64 amount;
	} units[] = {
		{DTK_MICROSEC, STEP_FLOOR, 1},
		{DTK_MILLISEC, STEP_FLOOR, 1000},
		{DTK_SECOND, STEP_FLOOR, USECS_PER_SEC},
		{DTK_MINUTE, STEP_FLOOR, USECS_PER_MINUTE},
		{DTK_HOUR, STEP_FLOOR, USECS_PER_HOUR},
		{DTK_DAY, STEP_FLOOR, USECS_PER_DAY},
		{DTK_WEEK, STEP_FLOOR, 7 * USECS_PER_DAY},
		{DTK_MONTH, STEP_FLOOR_MONTHS, 1},
		{DTK_QUARTER, STEP_FLOOR_MONTHS, 3},
		{DTK_YEAR, STEP_FLOOR_MONTHS, MONTHS_PER_YEAR},
	};
	int unit;

	if (DecodeUnits(0, lowered_text(unit_name), &unit) != UNITS)
		return false;
	for (size_t i = 0; i < lengthof(units); i++)
	{
		/* Less than a day is cut off without looking the offset up again. */
		bool keeps_offset = units[i].kind == STEP_FLOOR && units[i].amount < USECS_PER_DAY;

		if (units[i].unit != unit)
			continue;
		add_to_wall_clock(steps, zone);
		add_step(steps, units[i].kind, units[i].amount)->origin = FIRST_MONDAY;
		add_to_instant(steps, zone, keeps_offset ? units[i].amount : 0);
		return true;
	}
	return false;
}

static pg_tz *
implied_zone(const TimeFunction *function)
{
	return function->zoned ? session_timezone : NULL;
}

static bool
read_truncation(const TimeFunction *function, const Datum *arguments, List **steps)
{
	return add_truncation(steps, arguments[0], implied_zone(function));
}

static bool
read_truncation_in_zone(const TimeFunction *function, const Datum *arguments, List **steps)
{
	pg_tz *zone = named_zone(arguments[2]);

	return zone != NULL && add_truncation(steps, arguments[0], zone);
}

static bool
read_bin(const TimeFunction *function, const Datum *arguments, List **steps)
{
	const Interval *stride = DatumGetIntervalP(arguments[0]);
	TimePoint origin = DatumGetTimestamp(arguments[2]);
	int64 width;

	if (!is_moderate(stride) || stride->month != 0 || origin < AXIS_START || origin > AXIS_END)
		return false;
	width = stride->day * USECS_PER_DAY + stride->time;
	if (width <= 0 || width > STEP_MAX_USECS)
		return false;
	add_step(steps, STEP_FLOOR, width)->origin = origin;
	return true;
}

static bool
read_interval_sum(const TimeFunction *function, const Datum *arguments, List **steps)
{
	return add_interval(steps, DatumGetIntervalP(arguments[1 - function->time]), function->sign,
						implied_zone(function));
}

static bool
read_day_sum(const TimeFunction *function, const Datum *arguments, List **steps)
{
	Interval days = {.day = DatumGetInt32(arguments[1 - function->time])};

	return add_interval(steps, &days, function->sign, NULL);
}

static bool
read_cast_to_date(const TimeFunction *function, const Datum *arguments, List **steps)
{
	add_to_wall_clock(steps, implied_zone(function));
	add_step(steps, STEP_FLOOR, USECS_PER_DAY);
	return true;
}

static bool
read_cast_to_timestamp(const TimeFunction *function, const Datum *arguments, List **steps)
{
	add_to_wall_clock(steps, implied_zone(function));
	return true;
}

static bool
read_cast_to_instant(const TimeFunction *function, const Datum *arguments, List **steps)
{
	add_to_instant(steps, session_timezone, 0);
	return true;
}

/* A cast to fewer decimals moves a time by less than a second. */
static bool
read_rounding(const TimeFunction *function, const Datum *arguments, List **steps)
{
	TimeStep *band = add_step(steps, STEP_BAND, 0);

	add_step(&band->earliest, STEP_SHIFT, -USECS_PER_SEC);
	add_step(&band->latest, STEP_SHIFT, USECS_PER_SEC);
	return true;
}

static bool
read_named_zone(const TimeFunction *function, const Datum *arguments, List **steps)
{
	pg_tz *zone = named_zone(arguments[0]);

	if (function->zoned)
		add_to_wall_clock(steps, zone);
	else
		add_to_instant(steps, zone, 0);
	return zone != NULL;
}

static bool
read_fixed_zone(const TimeFunction *function, const Datum *arguments, List **steps)
{
	const Interval *offset = DatumGetIntervalP(arguments[0]);

	return offset->time % USECS_PER_SEC == 0 && add_interval(steps, offset, function->sign, NULL);
}

static const TimeFunction time_functions[] = {
	{F_DATE_TRUNC_TEXT_TIMESTAMP, 1, false, 0, read_truncation},
	{F_DATE_TRUNC_TEXT_TIMESTAMPTZ, 1, true, 0, read_truncation},
	{F_DATE_TRUNC_TEXT_TIMESTAMPTZ_TEXT, 1, true, 0, read_truncation_in_zone},
	{F_DATE_BIN_INTERVAL_TIMESTAMP_TIMESTAMP, 1, false, 0, read_bin},
	{F_DATE_BIN_INTERVAL_TIMESTAMPTZ_TIMESTAMPTZ, 1, true, 0, read_bin},
	{F_DATE_TIMESTAMP, 0, false, 0, read_cast_to_date},
	{F_DATE_TIMESTAMPTZ, 0, true, 0, read_cast_to_date},
	{F_TIMESTAMP_DATE, 0, false, 0, read_cast_to_timestamp},
	{F_TIMESTAMP_TIMESTAMPTZ, 0, true, 0, read_cast_to_timestamp},
	{F_TIMESTAMPTZ_DATE, 0, false, 0, read_cast_to_instant},
	{F_TIMESTAMPTZ_TIMESTAMP, 0, false, 0, read_cast_to_instant},
	{F_TIMESTAMP_TIMESTAMP_INT4, 0, false, 0, read_rounding},
	{F_TIMESTAMPTZ_TIMESTAMPTZ_INT4, 0, true, 0, read_rounding},
	{F_TIMEZONE_TEXT_TIMESTAMP, 1, false, 0, read_named_zone},
	{F_TIMEZONE_TEXT_TIMESTAMPTZ, 1, true, 0, read_named_zone},
	{F_TIMEZONE_INTERVAL_TIMESTAMP, 1, false, -1, read_fixed_zone},
	{F_TIMEZONE_INTERVAL_TIMESTAMPTZ, 1, true, 1, read_fixed_zone},
	{F_DATE_PLI, 0, false, 1, read_day_sum},
	{F_DATE_MII, 0, false, -1, read_day_sum},
	{F_INTEGER_PL_DATE, 1, false, 1, read_day_sum},
	{F_DATE_PL_INTERVAL, 0, false, 1, read_interval_sum},
	{F_DATE_MI_INTERVAL, 0, false, -1, read_interval_sum},
	{F_INTERVAL_PL_DATE, 1, false, 1, read_interval_sum},
	{F_TIMESTAMP_PL_INTERVAL, 0, false, 1, read_interval_sum},
	{F_TIMESTAMP_MI_INTERVAL, 0, false, -1, read_interval_sum},
	{F_INTERVAL_PL_TIMESTAMP, 1, false, 1, read_interval_sum},
	{F_TIMESTAMPTZ_PL_INTERVAL, 0, true, 1, read_interval_sum},
	{F_TIMESTAMPTZ_MI_INTERVAL, 0, true, -1, read_interval_sum},
	{F_INTERVAL_PL_TIMESTAMPTZ, 1, true, 1, read_interval_sum},
};

static Expr *
peel_call(const TimeFunction *function, const List *arguments, List **steps)
{
	Datum values[MAX_ARGUMENTS];
	ListCell *cell;

	foreach (cell, arguments)
	{
		int position = foreach_current_index(cell);

		if (position != function->time && !expr_read_constant(lfirst(cell), &values[position]))
			return NULL;
	}
	*steps = NIL;
	if (!function->read(function, values, steps))
		return NULL;
	return expr_strip(list_nth(arguments, function->time));
}

/* Buckets are counted in UTC from a Monday, and months from a January. */
static bool
read_bucket(const TimeFunction *function, const Datum *arguments, List **steps)
{
	const Interval *width = DatumGetIntervalP(arguments[0]);

	if (width->month == 0)
		return read_bin(function, (Datum[]){arguments[0], 0, TimestampGetDatum(FIRST_MONDAY)},
						steps);
	if (width->month < 0 || MONTHS_PER_YEAR % width->month != 0 || width->day != 0 ||
		width->time != 0)
		return false;
	add_step(steps, STEP_FLOOR_MONTHS, width->month);
	return true;
}

/* TimescaleDB's time_bucket(width, time), which has no fixed OID. */
static bool
is_time_bucket(Oid function, const List *arguments)
{
	Oid extension;

	if (function < FirstNormalObjectId || list_length(arguments) != 2 ||
		strcmp(get_func_name(function), "time_bucket") != 0)
		return false;
	extension = getExtensionOfObject(ProcedureRelationId, function);
	return OidIsValid(extension) && extension == get_extension_oid("timescaledb", true) &&
		   (exprType(lsecond(arguments)) == TIMESTAMPOID ||
			exprType(lsecond(arguments)) == TIMESTAMPTZOID);
}

Expr *
timefunc_peel(const Expr *expr, List **steps)
{
	List *arguments;
	Oid called = expr_called_function(expr, &arguments);

	for (size_t i = 0; OidIsValid(called) && i < lengthof(time_functions); i++)
	{
		if (time_functions[i].function == called)
			return peel_call(&time_functions[i], arguments, steps);
	}
	if (is_time_bucket(called, arguments))
		return peel_call(&(TimeFunction){called, 1, false, 0, read_bucket}, arguments, steps);
	return NULL;
}

List *
timefunc_equal_steps(Oid from, Oid to)
{
	List *steps = NIL;

	if (from == TIMESTAMPTZOID && to != TIMESTAMPTZOID)
		add_to_wall_clock(&steps, session_timezone);
	if (from != TIMESTAMPTZOID && to == TIMESTAMPTZOID)
		add_to_instant(&steps, session_timezone, 0);
	return steps;
}

List *
timefunc_offset_steps(const Interval *offset, int sign, Oid type)
{
	List *steps = NIL;

	if (offset->month < 0 || offset->day < 0 || offset->time < 0 ||
		!add_interval(&steps, offset, sign, type == TIMESTAMPTZOID ? session_timezone : NULL))
		return NIL;
	return steps;
}

/* Intervals are compared as if each month had 30 days, and each day 24 hours. */
bool
timefunc_read_difference(const Expr *expr, const Expr *constant, Difference *difference)
{
	List *arguments;
	Oid function = expr_called_function(expr, &arguments);
	Interval amount = {0};
	Datum value;

	if ((function != F_TIMESTAMP_MI && function != F_TIMESTAMPTZ_MI && function != F_DATE_MI) ||
		expr_base_type(constant) != expr_base_type(expr) || !expr_read_constant(constant, &value))
		return false;
	if (function == F_DATE_MI)
		amount.day = DatumGetInt32(value);
	else
		amount = *DatumGetIntervalP(value);
	if (!is_moderate(&amount))
		return false;
	*difference = (Difference){
		linitial(arguments), lsecond(arguments),
		((int64) amount.month * DAYS_PER_MONTH + amount.day) * USECS_PER_DAY + amount.time};
	return llabs(difference->amount) <= STEP_MAX_USECS;
}

List *
timefunc_declared_steps(const DeclaredSourceFilter *source, Oid from, Oid to)
{
	pg_tz *zone = from == TIMESTAMPTZOID ? session_timezone : NULL;
	List *steps = NIL;
	TimeStep *band;

	/* A date stands for its whole day, on either side. */
	if (from == DATEOID)
		add_step(&steps, STEP_FLOOR, USECS_PER_DAY)->reversed = true;
	band = add_step(&steps, STEP_BAND, 0);
	if (!add_interval(&band->earliest, &source->before, -1, zone) ||
		!add_interval(&band->latest, &source->after, 1, zone))
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("a margin in filter_sources cannot exceed %d years", STEP_MAX_YEARS)));
	steps = list_concat(steps, timefunc_equal_steps(from, to));
	if (to == DATEOID)
		add_step(&steps, STEP_FLOOR, USECS_PER_DAY);
	return steps;
}
