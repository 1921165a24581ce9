/*
 * parse_time.c
 *	  Reading zones, intervals and times as people type them.
 */
#include "postgres.h"

#include "utils/date.h"
#include "utils/datetime.h"
#include "utils/formatting.h"

#include "catalog/options/parse.h"
#include "slice/timestamp.h"
#include "util/duration.h"
#include "util/guc.h"
#include "util/json.h"
#include "util/sql.h"
#include "util/strings.h"

#define MAX_YEARS 1000

typedef struct TimeUnit
{
	const char *noun;
	const char *adverb;
	Interval size;
} TimeUnit;

static const TimeUnit units[] = {
	{"minute", "minutely", {.time = USECS_PER_MINUTE}},
	{"hour", "hourly", {.time = USECS_PER_HOUR}},
	{"day", "daily", {.day = 1}},
	{"week", "weekly", {.day = 7}},
	{"month", "monthly", {.month = 1}},
	{"quarter", "quarterly", {.month = 3}},
	{"year", "yearly", {.month = MONTHS_PER_YEAR}},
};

JsonbValue *
read_zone(const Option *option, JsonbValue *value, const char *zone)
{
	const char *word = value_word(option, value);
	const char *name = word[0] != '\0' ? settings_zone_name(word) : NULL;

	if (name == NULL)
		value_reject(option, value,
					 "It must be a name from pg_timezone_names. A bare offset is refused, since "
					 "the server reads its sign the opposite way from ISO 8601.");
	return json_string(name);
}

static bool
parse_interval(const char *word, Interval *interval)
{
	const char *noun = strncmp(word, "1 ", 2) == 0 ? word + 2 : word;
	Datum parsed;

	for (const TimeUnit *unit = units; unit < units + lengthof(units); unit++)
	{
		size_t length = strlen(unit->noun);

		if (strcmp(noun, unit->noun) == 0 || strcmp(word, unit->adverb) == 0 ||
			(strncmp(word, unit->noun, length) == 0 && strcmp(word + length, "s") == 0))
		{
			*interval = unit->size;
			return true;
		}
	}
	/* ISO 8601 periods are known only in capitals. */
	if (!sql_try_input(INTERVALOID, asc_toupper(word, strlen(word)), &parsed))
		return false;
	*interval = *DatumGetIntervalP(parsed);
	return true;
}

/*
 * The least number that "m" may follow to mean minutes.  A smaller one could mean months, except
 * in the two options where reading it as minutes only makes a model fresher than was asked.
 */
static int
fewest_minutes(const Option *option)
{
	if (strcmp(option->name, "refresh_interval") == 0 || strcmp(option->name, "max_staleness") == 0)
		return 0;
	return strcmp(option->name, "batch_size") == 0 ? MONTHS_PER_YEAR + 1 : MINUTES_IN_WORDS;
}

static Interval
read_interval(const Option *option, JsonbValue *value)
{
	const char *word = value_word(option, value);
	const char *ambiguity = duration_ambiguity(json_scalar(value), fewest_minutes(option));
	Interval interval;

	if (!parse_interval(word, &interval))
		value_reject(option, value, NULL);
	if (interval.month < 0 || interval.day < 0 || interval.time < 0)
		value_reject(option, value, "It cannot be negative.");
	if (interval.month > MAX_YEARS * MONTHS_PER_YEAR || interval.day > MAX_YEARS * 366 ||
		interval.time / USECS_PER_DAY > MAX_YEARS * INT64CONST(366))
		value_reject(option, value, psprintf("It cannot be longer than %d years.", MAX_YEARS));
	if (ambiguity != NULL)
		value_reject(option, value, ambiguity);
	return interval;
}

static List *
add_part(List *parts, int64 amount, const char *unit)
{
	if (amount == 0)
		return parts;
	return lappend(parts, psprintf(INT64_FORMAT " %s%s", amount, unit, amount == 1 ? "" : "s"));
}

/* In words, which read the same under every IntervalStyle. */
static JsonbValue *
interval_json(Interval interval)
{
	List *parts = add_part(NIL, interval.month, "month");

	parts = add_part(parts, interval.day, "day");
	parts = add_part(parts, interval.time / USECS_PER_HOUR, "hour");
	parts = add_part(parts, interval.time % USECS_PER_HOUR / USECS_PER_MINUTE, "minute");
	parts = add_part(parts, interval.time % USECS_PER_MINUTE / USECS_PER_SEC, "second");
	parts = add_part(parts, interval.time % USECS_PER_SEC, "microsecond");
	return parts != NIL ? json_string(text_join(parts, " ")) : NULL;
}

JsonbValue *
read_duration(const Option *option, JsonbValue *value, const char *zone)
{
	return interval_json(read_interval(option, value));
}

/* For an option where zero is not the same as no value. */
JsonbValue *
read_age(const Option *option, JsonbValue *value, const char *zone)
{
	JsonbValue *json = read_duration(option, value, zone);

	return json != NULL ? json : json_string(NO_AGE);
}

JsonbValue *
read_size(const Option *option, JsonbValue *value, const char *zone)
{
	Interval size = read_interval(option, value);

	if (size.month != 0 && (size.day != 0 || size.time != 0))
		value_reject(option, value, "Months cannot be mixed with shorter units.");
	if (calendar_span(&size) < USECS_PER_SEC)
		value_reject(option, value, "It must be at least one second.");

	/* Whole days follow the calendar, however they are written. */
	if (size.time % USECS_PER_DAY == 0)
		size = (Interval){.month = size.month, .day = size.day + (int) (size.time / USECS_PER_DAY)};
	else
		size = (Interval){.time = calendar_span(&size)};

	for (const TimeUnit *unit = units; unit < units + lengthof(units); unit++)
	{
		if (memcmp(&unit->size, &size, sizeof(Interval)) == 0)
			return json_string(unit->noun);
	}
	return interval_json(size);
}

JsonbValue *
read_partition_size(const Option *option, JsonbValue *value, const char *zone)
{
	const char *word = value_word(option, value);

	if (strcmp(word, "auto") == 0)
		return NULL;
	return strcmp(word, "none") == 0 ? json_string(word) : read_size(option, value, zone);
}

static ZonedTime
read_moment(const Option *option, JsonbValue *value, const char *zone)
{
	ZonedTime moment = zoned_time_parse(value_word(option, value), zone, option->name);

	if (moment.wall < AXIS_START || moment.wall >= AXIS_END)
		value_reject(option, value, "It must lie in the years 1 to 9999.");
	return moment;
}

JsonbValue *
read_time(const Option *option, JsonbValue *value, const char *zone)
{
	return json_string(zoned_time_to_text(read_moment(option, value, zone), zone));
}

/* If the text starts with a weekday: its days after Monday, and the text moves on past it. */
static bool
take_weekday(const char **text, int *after_monday)
{
	size_t length = strspn(*text, "abcdefghijklmnopqrstuvwxyz");

	for (int weekday = 0; length >= 3 && weekday < 7; weekday++)
	{
		if (pg_strncasecmp(*text, days[weekday], length) == 0)
		{
			*after_monday = (weekday + 6) % 7;
			*text = text_trim(*text + length);
			return true;
		}
	}
	return false;
}

/* An origin is a wall-clock time, so its text has no offset. */
JsonbValue *
read_origin(const Option *option, JsonbValue *value, const char *zone)
{
	const char *rest = value_word(option, value);
	int day = 0;
	bool has_weekday = take_weekday(&rest, &day);
	TimePoint wall = CALENDAR_ORIGIN + day * USECS_PER_DAY;
	Datum time;

	if (strchr(rest, ':') != NULL && strspn(rest, "0123456789: amp") == strlen(rest) &&
		sql_try_input(TIMEOID, rest, &time))
		wall += DatumGetTimeADT(time);
	else if (!has_weekday || rest[0] != '\0')
		wall = read_moment(option, value, zone).wall;
	return json_string(zoned_time_to_text((ZonedTime){wall, wall}, "UTC"));
}

Interval
value_interval(const JsonbValue *value)
{
	Interval interval = {0};

	if (value != NULL && !parse_interval(json_scalar(value), &interval))
		elog(ERROR, "malformed interval in a model's options");
	return interval;
}
