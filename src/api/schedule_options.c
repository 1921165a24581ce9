/*
 * schedule_options.c
 *	  Reading the options of a schedule, which are the arguments of the function that it calls.
 *
 * They are stored as typed and read again for each run, so a time such as "yesterday" moves on.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"

#include "api/arguments.h"
#include "api/schedule_options.h"
#include "catalog/options/parse.h"
#include "util/json.h"
#include "util/strings.h"

/* Sets of commands, by their place in the table of them. */
#define IN_RUN (1 << 0)
#define IN_BACKFILL (1 << 1)
#define IN_TEST (1 << 2)
#define IN_VERIFY (1 << 3)
#define IN_RANGES (IN_BACKFILL | IN_TEST | IN_VERIFY)

typedef void OptionSetter(ScheduleOptions *into, const Option *option, JsonbValue *value);

typedef struct ScheduleOption
{
	const char *name;
	uint32 commands;
	OptionSetter *set;
	const char *example;
	size_t offset; /* of its field in ScheduleOptions, for set_flag and set_time */
} ScheduleOption;

static const struct
{
	const char *name;
	Command command;
	ScheduledCheck check;
} commands[] = {
	{"run", COMMAND_RUN, SCHEDULED_CHECK_NONE},
	{"backfill", COMMAND_BACKFILL, SCHEDULED_CHECK_NONE},
	{"test", COMMAND_BACKFILL, SCHEDULED_CHECK_TEST},
	{"verify", COMMAND_BACKFILL, SCHEDULED_CHECK_VERIFY},
};

static char *
text_of(const Option *option, JsonbValue *value)
{
	char *text = json_scalar(value);

	if (text == NULL)
		value_reject(option, value, NULL);
	return text;
}

static void
set_command(ScheduleOptions *into, const Option *option, JsonbValue *value)
{
	const char *word = value_word(option, value);

	for (size_t i = 0; i < lengthof(commands); i++)
	{
		if (strcmp(word, commands[i].name) == 0)
		{
			into->request.command = commands[i].command;
			into->check = commands[i].check;
			return;
		}
	}
	value_reject(option, value, NULL);
}

static void
set_exclude(ScheduleOptions *into, const Option *option, JsonbValue *value)
{
	into->exclude = text_of(option, value);
}

static void
set_flag(ScheduleOptions *into, const Option *option, JsonbValue *value)
{
	*(bool *) ((char *) into + option->offset) = read_flag(option, value, NULL)->val.boolean;
}

static void
set_threads(ScheduleOptions *into, const Option *option, JsonbValue *value)
{
	into->request.threads = (int) value_row_number(read_positive_count(option, value, NULL), 1);
}

static void
set_vars(ScheduleOptions *into, const Option *option, JsonbValue *value)
{
	into->request.vars = JsonbValueToJsonb(read_vars(option, value, NULL));
}

static void
set_time(ScheduleOptions *into, const Option *option, JsonbValue *value)
{
	request_set_time((char *) into + option->offset, text_of(option, value), option->name);
}

static void
set_on_error(ScheduleOptions *into, const Option *option, JsonbValue *value)
{
	if (argument_returns_errors(text_of(option, value)))
		value_reject(option, value, "pg_cron would show a failed run as a success.");
}

#define FIELD(name) offsetof(ScheduleOptions, name)

static const ScheduleOption keys[] = {
	{"command", IN_RUN | IN_RANGES, set_command, "\"run\", \"backfill\", \"test\" or \"verify\""},
	{"exclude", IN_RUN | IN_TEST | IN_VERIFY, set_exclude, "\"fct_orders\""},
	{"full_refresh", IN_RUN, set_flag, "true", FIELD(request.full_refresh)},
	{"vars", IN_RUN, set_vars, "{\"region\": \"EU\"}"},
	{"as_of", IN_RUN, set_time, "\"today\"", FIELD(request.as_of)},
	{"event_time_start", IN_RANGES, set_time, "\"2026-01-01\" or \"yesterday\"",
	 FIELD(request.start)},
	{"event_time_end", IN_RANGES, set_time, "\"2026-02-01\" or \"today\"", FIELD(request.end)},
	{"cascade", IN_BACKFILL, set_flag, "true", FIELD(cascade)},
	{"repair", IN_VERIFY, set_flag, "true", FIELD(request.repair)},
	{"threads", IN_RUN | IN_BACKFILL, set_threads, "2"},
	{"on_error", IN_RUN | IN_RANGES, set_on_error, "\"raise\""},
};

static const ScheduleOption *
find_key(const char *typed)
{
	const char *name = text_fold(typed);
	List *names = NIL;
	const char *nearest;

	for (size_t i = 0; i < lengthof(keys); i++)
	{
		if (strcmp(name, keys[i].name) == 0)
			return &keys[i];
		names = lappend(names, unconstify(char *, keys[i].name));
	}

	nearest = text_nearest(name, names);
	ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("unknown schedule option \"%s\"", typed),
					nearest != NULL ? errhint("Perhaps you meant \"%s\".", nearest)
									: errhint("The options are %s.", text_join(names, ", "))));
}

static void
check_applies(const ScheduleOption *key, const ScheduleOptions *options)
{
	int place = 0;

	while (commands[place].command != options->request.command ||
		   commands[place].check != options->check)
		place++;
	if (key->commands & (1 << place))
		return;

	ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("schedule option \"%s\" does not apply to command \"%s\"", key->name,
						   commands[place].name),
					errhint("It needs \"command\": \"%s\".",
							commands[pg_rightmost_one_pos32(key->commands)].name)));
}

ScheduleOptions *
schedule_options_read(Jsonb *options)
{
	ScheduleOptions *result = palloc0(sizeof(ScheduleOptions));
	List *members = json_members(json_root(options));
	List *given = NIL;
	ListCell *cell;

	result->request.command = COMMAND_RUN;
	result->request.scheduled = true;
	result->request.threads = 1;

	foreach (cell, members)
	{
		const JsonMember *member = lfirst(cell);
		const ScheduleOption *key = find_key(member->key);
		Option option = {.name = key->name, .offset = key->offset, .example = key->example};

		if (member->value->type == jbvNull)
			continue;
		if (list_member_ptr(given, key))
			ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
							errmsg("schedule option \"%s\" is given twice", key->name)));
		given = lappend(given, unconstify(ScheduleOption *, key));
		key->set(result, &option, member->value);
	}

	foreach (cell, given)
		check_applies(lfirst(cell), result);
	return result;
}
