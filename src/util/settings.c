/*
 * settings.c
 *	  The extension's own settings.
 */
#include "postgres.h"

#include "pgtime.h"
#include "utils/guc.h"
#include "utils/varlena.h"

#include "util/settings.h"

char *setting_timezone;
static char *setting_sandbox;

const char *
settings_zone_name(const char *name)
{
	pg_tz *zone;

	/* "+02:00" and "UTC+2" are valid, but by the POSIX rule they mean two hours west. */
	if (strchr(name, '/') == NULL && strpbrk(name, "+-:") != NULL && strpbrk(name, "123456789"))
		return NULL;
	zone = pg_tzset(name);
	return zone != NULL && pg_tz_acceptable(zone) ? pg_get_timezone_name(zone) : NULL;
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
	return settings_zone_name(*value) != NULL;
}

void
settings_define(void)
{
	DefineCustomStringVariable("incr.timezone", "The time zone of a model that names none.", NULL,
							   &setting_timezone, "UTC", PGC_USERSET, 0, check_zone, NULL, NULL);
	DefineCustomStringVariable("incr.sandbox",
							   "A schema in which to define and run models, apart from production.",
							   NULL, &setting_sandbox, "", PGC_USERSET, 0, NULL, NULL, NULL);
	MarkGUCPrefixReserved("incr");
}
