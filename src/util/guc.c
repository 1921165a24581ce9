/*
 * guc.c
 *	  The extension's own settings.
 */
#include "postgres.h"

#include <math.h>

#include "pgtime.h"
#include "utils/datetime.h"
#include "utils/guc.h"
#include "utils/timestamp.h"
#include "utils/varlena.h"

#include "util/duration.h"
#include "util/guc.h"

int setting_small_run_time;
static char *setting_timezone;
static char *setting_sandbox;
static char *setting_history_retention;

/*
 * "+02:00" and "UTC+2" are valid, but by the POSIX rule they mean two hours west.  The server's own
 * name for an offset, such as "<-02>+02", says both.
 */
static bool
is_bare_offset(pg_tz *zone, long *seconds_east)
{
	const char *name = pg_get_timezone_name(zone);

	return name[0] != '<' && strchr(name, '/') == NULL && strpbrk(name, "+-:") != NULL &&
		   pg_get_timezone_offset(zone, seconds_east) && *seconds_east != 0;
}

const char *
settings_zone_name(const char *name)
{
	pg_tz *zone = pg_tzset(name);
	long offset;

	return zone != NULL && pg_tz_acceptable(zone) && !is_bare_offset(zone, &offset)
			   ? pg_get_timezone_name(zone)
			   : NULL;
}

const char *
settings_default_zone(void)
{
	long offset;

	if (setting_timezone[0] != '\0')
		return settings_zone_name(setting_timezone);
	return pg_get_timezone_name(is_bare_offset(session_timezone, &offset) ? pg_tzset_offset(-offset)
																		  : session_timezone);
}

/*
 * Checked here, and not by a hook: a bad value that was set before the library was loaded would be
 * dropped with a mere warning, and the statement would go on in production.
 */
char *
settings_sandbox(void)
{
	List *names;

	if (setting_sandbox == NULL || setting_sandbox[0] == '\0')
		return NULL;
	if (!SplitIdentifierString(pstrdup(setting_sandbox), '.', &names) || list_length(names) != 1 ||
		*(char *) linitial(names) == '\0' || strncmp(linitial(names), "pg_", 3) == 0 ||
		strcmp(linitial(names), "incr") == 0)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("incr.sandbox cannot be \"%s\"", setting_sandbox),
						errhint("Name one ordinary schema, or go back to production with RESET "
								"incr.sandbox.")));
	return linitial(names);
}

static bool
check_zone(char **value, void **extra, GucSource source)
{
	return **value == '\0' || settings_zone_name(*value) != NULL;
}

/* In microseconds; negative if the text is no interval.  It needs no transaction. */
static int64
parse_retention(const char *text)
{
	char buffer[MAXDATELEN + MAXDATEFIELDS];
	char *fields[MAXDATEFIELDS];
	int types[MAXDATEFIELDS];
	int count;
	int kind;
	struct pg_itm_in parts;
	double days;

	if (pg_strcasecmp(text, "off") == 0)
		return 0;
	if (ParseDateTime(text, buffer, sizeof(buffer), fields, types, MAXDATEFIELDS, &count) != 0 ||
		DecodeInterval(fields, types, count, INTERVAL_FULL_RANGE, &kind, &parts) != 0 ||
		kind != DTK_DELTA)
		return -1;
	days = parts.tm_year * DAYS_PER_YEAR + (double) parts.tm_mon * DAYS_PER_MONTH + parts.tm_mday +
		   (double) parts.tm_usec / USECS_PER_DAY;
	return days < 0 ? -1 : (int64) rint(Min(days, 1000 * DAYS_PER_YEAR) * USECS_PER_DAY);
}

static bool
check_retention(char **value, void **extra, GucSource source)
{
	int64 retention = parse_retention(*value);

	if ((retention == 0 || retention >= USECS_PER_HOUR) &&
		duration_ambiguity(*value, MINUTES_IN_WORDS) == NULL)
		return true;
	GUC_check_errhint("Give an hour or more, with its unit, such as \"90 days\"; or \"off\".");
	return false;
}

int64
settings_history_retention(void)
{
	return parse_retention(setting_history_retention);
}

void
settings_define(void)
{
	DefineCustomStringVariable("incr.timezone", "The time zone of a new model that names none.",
							   "If it is empty, the model takes the zone of the session.",
							   &setting_timezone, "", PGC_USERSET, 0, check_zone, NULL, NULL);
	DefineCustomStringVariable("incr.sandbox",
							   "A schema in which to define and run models, apart from production.",
							   NULL, &setting_sandbox, "", PGC_USERSET, 0, NULL, NULL, NULL);
	DefineCustomStringVariable(
		"incr.history_retention", "How long the log of runs and the results of tests are kept.",
		NULL, &setting_history_retention, "30 days", PGC_SUSET, 0, check_retention, NULL, NULL);
	DefineCustomIntVariable(
		"incr.small_run_time",
		"How quick a model's last run must have been for a small one to start no worker.",
		"With 0, a run always starts one.", &setting_small_run_time, 1000, 0, PG_INT32_MAX,
		PGC_USERSET, GUC_UNIT_MS, NULL, NULL, NULL);
	MarkGUCPrefixReserved("incr");
}
