/*
 * duration.c
 *	  Finding the lengths of time that the server would read otherwise than their writer may mean.
 *
 * The server guesses at what an interval leaves open: "6M" is six minutes, "1h30" ends in thirty
 * seconds, and "1,5 hours" is a day and five hours.
 */
#include "postgres.h"

#include "utils/datetime.h"

#include "util/duration.h"

#define NO_UNIT (-1)

typedef struct Fields
{
	char *text[MAXDATEFIELDS]; /* in lower case */
	int type[MAXDATEFIELDS];
	int count;
} Fields;

static int
unit_at(const Fields *fields, int i)
{
	int unit;

	if (i < 0 || i >= fields->count || DecodeUnits(i, fields->text[i], &unit) != UNITS)
		return NO_UNIT;
	return unit;
}

static bool
is_time_of_day(const Fields *fields, int i)
{
	return i < fields->count && strchr(fields->text[i], ':') != NULL;
}

/* Whether the "m" at a field can only be minutes. */
static bool
means_minutes(const Fields *fields, int i, const char *typed, int fewest_minutes)
{
	if (unit_at(fields, i - 2) == DTK_HOUR || unit_at(fields, i + 2) == DTK_SECOND)
		return true;
	return fields->count == 2 && strchr(typed, 'M') == NULL &&
		   strtod(fields->text[0], NULL) >= fewest_minutes && fewest_minutes != MINUTES_IN_WORDS;
}

const char *
duration_ambiguity(const char *text, int fewest_minutes)
{
	char *buffer = palloc(strlen(text) + MAXDATEFIELDS + 1);
	Fields fields;

	/* A period of ISO 8601 begins with a P, and leaves nothing open. */
	if (ParseDateTime(text, buffer, strlen(text) + MAXDATEFIELDS + 1, fields.text, fields.type,
					  MAXDATEFIELDS, &fields.count) != 0 ||
		fields.count == 0 || fields.text[0][0] == 'p')
		return NULL;

	for (int i = 0; i < fields.count; i++)
	{
		const char *field = fields.text[i];
		int unit = unit_at(&fields, i + 1);

		if (strcmp(field, "m") == 0 && !means_minutes(&fields, i, text, fewest_minutes))
			return "An \"m\" could be minutes or months. Write the word.";
		if (strpbrk(field, "0123456789") == NULL)
			continue;
		if (is_time_of_day(&fields, i) || strchr(field + 1, '-') != NULL)
		{
			if (unit != NO_UNIT && !(unit == DTK_HOUR && is_time_of_day(&fields, i)))
				return "A unit takes one number.";
		}
		else if (unit == NO_UNIT && !is_time_of_day(&fields, i + 1) &&
				 (fields.count > 1 || strtod(field, NULL) != 0))
			return "A number needs its unit.";
	}
	return NULL;
}
