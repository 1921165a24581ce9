/*
 * timestamp.c
 *	  Times as people type and read them.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/datetime.h"

#include "slice/timestamp.h"
#include "util/scope.h"
#include "util/sql.h"
#include "util/strings.h"

static TimestampTz
wall_to_instant(Timestamp wall, const char *zone)
{
	SavedContext scope = scope_enter_settings();
	Datum instant;

	scope_set("timezone", zone);
	instant = DirectFunctionCall1(timestamp_timestamptz, TimestampGetDatum(wall));
	scope_leave(scope);
	return DatumGetTimestampTz(instant);
}

ZonedTime
zoned_time_of_instant(TimestampTz instant, const char *zone)
{
	Calendar calendar = {.zone = pg_tzset(zone)};

	if (instant < AXIS_START || instant > AXIS_END)
		return (ZonedTime){instant, instant};
	return (ZonedTime){instant, calendar_wall_clock(&calendar, instant)};
}

static bool
parse_in_order(const char *text, const char *zone, const char *date_style, ZonedTime *time)
{
	SavedContext scope = scope_enter_settings();
	Datum instant;
	Datum wall;
	bool parsed;

	scope_set("timezone", zone);
	scope_set("datestyle", date_style);
	parsed =
		sql_try_input(TIMESTAMPTZOID, text, &instant) && sql_try_input(TIMESTAMPOID, text, &wall);
	scope_leave(scope);
	if (!parsed)
		return false;

	/* As a timestamp the text loses its offset, but keeps a time that the clock skipped. */
	*time = zoned_time_of_instant(DatumGetTimestampTz(instant), zone);
	if (wall_to_instant(DatumGetTimestamp(wall), zone) == time->instant)
		time->wall = DatumGetTimestamp(wall);
	return true;
}

/* Whether the text has the year of a wall-clock time in four digits or more. */
static bool
has_year_of(const char *text, Timestamp wall)
{
	struct pg_tm tm;
	fsec_t fraction;

	return timestamp2tm(wall, NULL, &tm, &fraction, NULL, NULL) == 0 &&
		   strstr(text, psprintf("%04d", tm.tm_year > 0 ? tm.tm_year : 1 - tm.tm_year)) != NULL;
}

/* An offset, or the hour 24, can move a time into the year beside the one that was typed. */
static bool
has_short_year(const char *text, ZonedTime time)
{
	static const char *const dates_in_words[] = {"today", "tomorrow", "yesterday", "now", "epoch"};

	if (TIMESTAMP_NOT_FINITE(time.wall))
		return false;
	for (size_t i = 0; i < lengthof(dates_in_words); i++)
	{
		if (strstr(text_fold(text), dates_in_words[i]) != NULL)
			return false;
	}
	return !has_year_of(text, time.wall - 2 * USECS_PER_DAY) &&
		   !has_year_of(text, time.wall + 2 * USECS_PER_DAY);
}

/* False if the text is no time.  Raises an error if it could be more than one. */
static bool
parse_unambiguous(const char *text, const char *zone, const char *what, ZonedTime *time)
{
	ZonedTime day_first;
	bool is_month_first = parse_in_order(text, zone, "ISO, MDY", time);
	bool is_day_first = parse_in_order(text, zone, "ISO, DMY", &day_first);
	const char *ambiguity = NULL;

	if (!is_month_first && !is_day_first)
		return false;
	if (!is_month_first)
		*time = day_first;
	if (has_short_year(text, *time))
		ambiguity = "Its year does not have four digits.";
	else if (is_day_first && time->instant != day_first.instant)
		ambiguity = "Either the month or the day could come first.";
	if (ambiguity != NULL)
		ereport(ERROR, (errcode(ERRCODE_INVALID_DATETIME_FORMAT),
						errmsg("%s is ambiguous: \"%s\"", what, text), errdetail("%s", ambiguity),
						errhint("Write it as 2026-01-31, with the year first.")));
	return true;
}

ZonedTime
zoned_time_parse(const char *text, const char *zone, const char *what)
{
	ZonedTime time;

	if (!parse_unambiguous(text, zone, what, &time))
		ereport(ERROR, (errcode(ERRCODE_INVALID_DATETIME_FORMAT),
						errmsg("%s is not a valid time: \"%s\"", what, text),
						errhint("Write it as 2026-01-31, or 2026-01-31 14:00.")));
	return time;
}

void
zoned_time_refuse_ambiguous(const char *text, const char *what)
{
	(void) parse_unambiguous(text, "UTC", what, &(ZonedTime){0});
}

static char *
wall_to_text(Timestamp wall, bool with_time)
{
	char text[MAXDATELEN + 1];
	struct pg_tm tm;
	fsec_t fraction;

	if (TIMESTAMP_NOT_FINITE(wall))
		EncodeSpecialTimestamp(wall, text);
	else if (timestamp2tm(wall, NULL, &tm, &fraction, NULL, NULL) != 0)
		elog(ERROR, "timestamp out of range");
	else if (with_time || wall % USECS_PER_DAY != 0)
		EncodeDateTime(&tm, fraction, false, 0, NULL, USE_ISO_DATES, text);
	else
		EncodeDateOnly(&tm, USE_ISO_DATES, text);
	return pstrdup(text);
}

char *
zoned_time_to_text(ZonedTime time, const char *zone)
{
	if (wall_to_instant(time.wall, zone) == time.instant)
		return wall_to_text(time.wall, false);
	return psprintf("%s+00", wall_to_text(time.instant, true));
}

TimePoint
zoned_time_to_point(ZonedTime time, const Calendar *calendar)
{
	TimePoint point = calendar->zone != NULL ? time.instant : time.wall;

	return Max(AXIS_START, Min(point, AXIS_END));
}

TimestampTz
point_to_instant(TimePoint point, const Calendar *calendar, const char *zone)
{
	if (point <= AXIS_START)
		return DT_NOBEGIN;
	if (point >= AXIS_END)
		return DT_NOEND;
	return calendar->zone != NULL ? point : wall_to_instant(point, zone);
}

char *
point_to_text(TimePoint point, const Calendar *calendar)
{
	if (point <= AXIS_START || point >= AXIS_END)
		return wall_to_text(point <= AXIS_START ? DT_NOBEGIN : DT_NOEND, false);
	return wall_to_text(calendar_wall_clock(calendar, point), calendar->size.time != 0);
}
