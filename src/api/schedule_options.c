/*
 * schedule_options.c
 *	  Reading the options of a schedule, which are the arguments of the function that it calls.
 *
 * They are stored as typed and read again for each run, so a time such as "yesterday" moves on.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "api/arguments.h"
#include "api/schedule_options.h"
#include "catalog/values.h"
#include "util/json.h"
#include "util/text.h"

#define FOR_RUN (1 << COMMAND_RUN)
#define FOR_BACKFILL (1 << COMMAND_BACKFILL)

typedef void Setter(ScheduleOptions *into, const Option *option, JsonbValue *value);

typedef struct Key
{
	const char *name;
	uint32 commands;
	Setter *set;
	const char *example;
} Key;

static const char *const command_names[] = {[COMMAND_RUN] = "run", [COMMAND_BACKFILL] = "backfill"};

static char *
text_of(const Option *option, JsonbValue *value)
{
	char *text = json_scalar(value);

	if (text == NULL)
		value_reject(option, value, NULL);
	return text;
}

static bool
flag_of(const Option *option, JsonbValue *value)
{
	return strcmp(read_flag(option, value, NULL), "true") == 0;
}

static void
set_command(ScheduleOptions *into, const Option *option, JsonbValue *value)
{
	const char *word = value_word(option, value);

	for (size_t i = 0; i < lengthof(command_names); i++)
	{
		if (strcmp(word, command_names[i]) == 0)
		{
			into->request.command = (Command) i;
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
set_full_refresh(ScheduleOptions *into, const Option *option, JsonbValue *value)
{
	into->request.full_refresh = flag_of(option, value);
}

static void
set_cascade(ScheduleOptions *into, const Option *option, JsonbValue *value)
{
	into->cascade = flag_of(option, value);
}

static void
set_threads(ScheduleOptions *into, const Option *option, JsonbValue *value)
{
	into->request.threads = pg_strtoint32(read_positive_count(option, value, NULL));
}

static void
set_vars(ScheduleOptions *into, const Option *option, JsonbValue *value)
{
	into->request.vars = json_parse(read_vars(option, value, NULL));
}

static void
set_as_of(ScheduleOptions *into, const Option *option, JsonbValue *value)
{
	request_set_time(into->request.as_of, text_of(option, value), option->name);
}

static void
set_start(ScheduleOptions *into, const Option *option, JsonbValue *value)
{
	request_set_time(into->request.start, text_of(option, value), option->name);
}

static void
set_end(ScheduleOptions *into, const Option *option, JsonbValue *value)
{
	request_set_time(into->request.end, text_of(option, value), option->name);
}

static void
set_on_error(ScheduleOptions *into, const Option *option, JsonbValue *value)
{
	if (argument_returns_errors(text_of(option, value)))
		value_reject(option, value, "pg_cron would show a failed run as a success.");
}

static const Key keys[] = {
	{"command", FOR_RUN | FOR_BACKFILL, set_command, "\"run\" or \"backfill\""},
	{"exclude", FOR_RUN, set_exclude, "\"fct_orders\""},
	{"full_refresh", FOR_RUN, set_full_refresh, "true"},
	{"vars", FOR_RUN, set_vars, "{\"region\": \"EU\"}"},
	{"as_of", FOR_RUN, set_as_of, "\"today\""},
	{"event_time_start", FOR_BACKFILL, set_start, "\"2026-01-01\" or \"yesterday\""},
	{"event_time_end", FOR_BACKFILL, set_end, "\"2026-02-01\" or \"today\""},
	{"cascade", FOR_BACKFILL, set_cascade, "true"},
	{"threads", FOR_RUN | FOR_BACKFILL, set_threads, "2"},
	{"on_error", FOR_RUN | FOR_BACKFILL, set_on_error, "\"raise\""},
};

static const Key *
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
check_applies(const Key *key, Command command)
{
	if (key->commands & (1 << command))
		return;

	ereport(ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg("schedule option \"%s\" does not apply to command \"%s\"", key->name,
					command_names[command]),
			 errhint("It needs \"command\": \"%s\".",
					 command_names[command == COMMAND_RUN ? COMMAND_BACKFILL : COMMAND_RUN])));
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
		const Key *key = find_key(member->key);
		Option option = {.name = key->name, .example = key->example};

		if (member->value->type == jbvNull)
			continue;
		if (list_member_ptr(given, key))
			ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
							errmsg("schedule option \"%s\" is given twice", key->name)));
		given = lappend(given, unconstify(Key *, key));
		key->set(result, &option, member->value);
	}

	foreach (cell, given)
		check_applies(lfirst(cell), result->request.command);
	return result;
}
