/*
 * strategy.c
 *	  The strategies, and how a model's options choose one.
 */
#include "postgres.h"

#include "common/keywords.h"
#include "nodes/value.h"
#include "parser/scanner.h"
#include "utils/builtins.h"

#include "catalog/options/parse.h"
#include "catalog/options/strategy.h"
#include "util/json.h"
#include "util/sql.h"
#include "util/strings.h"

const StrategyData strategy_table[] = {
	{"microbatch", RELKIND_RELATION, PLANNER_BATCHES, WRITE_REPLACE, .needs = {"event_time"},
	 .stored = true, .guarded = true},
	{"keyed", RELKIND_RELATION, PLANNER_KEYS, WRITE_REPLACE, .needs = {"unique_key", "slice_by"},
	 .stored = true, .guarded = true},
	{"table", RELKIND_RELATION, PLANNER_WHOLE, WRITE_REPLACE, .stored = true, .guarded = true},
	{"materialized_view", RELKIND_MATVIEW, PLANNER_WHOLE, WRITE_REFRESH, .stored = true},
	{"view", RELKIND_VIEW, PLANNER_NONE, WRITE_NONE},
	{"ephemeral", RELKIND_VIEW, PLANNER_NONE, WRITE_NONE, .inlined = true},
	{"merge", RELKIND_RELATION, PLANNER_WATERMARK, WRITE_MERGE, .needs = {"unique_key"},
	 .stored = true, .keeps_rows = true, .updates_rows = true},
	{"append", RELKIND_RELATION, PLANNER_WATERMARK, WRITE_APPEND, .stored = true,
	 .keeps_rows = true, .only_inserts = true},
	{"delete+insert", RELKIND_RELATION, PLANNER_WATERMARK, WRITE_DELETE_INSERT,
	 .needs = {"unique_key"}, .stored = true, .keeps_rows = true, .replaces_groups = true},
	{"insert_overwrite", RELKIND_RELATION, PLANNER_WATERMARK, WRITE_INSERT_OVERWRITE,
	 .needs = {"partition_by"}, .stored = true, .keeps_rows = true, .replaces_partitions = true},
	{"snapshot", RELKIND_RELATION, PLANNER_WATERMARK, WRITE_SNAPSHOT, .needs = {"unique_key"},
	 .stored = true, .keeps_rows = true, .keeps_versions = true},
};

const char *
strategy_name(Strategy strategy)
{
	return strategy->name;
}

bool
strategy_in(Strategy strategy, uint32 set)
{
	return ((1U << (strategy - strategy_table)) & set) != 0;
}

char *
strategy_names(uint32 set)
{
	List *chosen = NIL;

	for (Strategy strategy = strategy_table; strategy < strategy_table + lengthof(strategy_table);
		 strategy++)
	{
		if (strategy_in(strategy, set))
			chosen = lappend(chosen, unconstify(char *, strategy->name));
	}
	return text_join(chosen, ", ");
}

Strategy
strategy_by_name(const char *name)
{
	for (Strategy strategy = strategy_table; strategy < strategy_table + lengthof(strategy_table);
		 strategy++)
	{
		if (strcmp(strategy->name, name) == 0)
			return strategy;
	}
	ereport(ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("unknown strategy \"%s\"", name),
			 errhint("The strategies are: %s.", strategy_names(FOR_ALL))));
}

static bool
has(const JsonbValue *options, const char *name)
{
	return json_get(options, name) != NULL;
}

void
strategy_check_snapshot(const char *typed, Jsonb *config)
{
	const JsonbValue *options = json_root(config);
	bool compares = has(options, "check_cols") || has(options, "check_exclude");

	/* Without a key the options are no snapshot yet, as in a selector. */
	if (!has(options, "unique_key"))
		return;
	if (strcmp(typed, "check") == 0 && !compares)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("strategy \"check\" needs check_cols"),
						errhint("Name the columns to compare, or give \"all\".")));
	if (strcmp(typed, "timestamp") != 0)
		return;
	if (!has(options, "updated_at"))
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("strategy \"timestamp\" needs updated_at"),
						errhint("Name the column that dates a change of a row.")));
	if (compares)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("strategy \"timestamp\" takes no check_cols or check_exclude"),
						errdetail("With those, a later updated_at alone makes no new version."),
						errhint("Leave them out, or choose the strategy \"check\".")));
}

static Strategy
implied_strategy(const JsonbValue *options)
{
	if (has(options, "watermark") && (has(options, "event_time") || has(options, "slice_by")))
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("cannot tell the strategy from both watermark and %s",
						has(options, "event_time") ? "event_time" : "slice_by"),
				 errdetail("A watermark belongs to a table that accumulates rows, and the other "
						   "to one that always equals its query."),
				 errhint("Name the strategy, and leave out the option that it does not take.")));
	if (has(options, "watermark"))
		return has(options, "unique_key") ? STRATEGY_MERGE : STRATEGY_APPEND;
	if (has(options, "event_time"))
		return STRATEGY_MICROBATCH;
	return has(options, "unique_key") || has(options, "slice_by") ? STRATEGY_KEYED : STRATEGY_TABLE;
}

static void
check_needed_options(Strategy strategy, const JsonbValue *options)
{
	List *missing = NIL;

	for (size_t i = 0; i < lengthof(strategy->needs) && strategy->needs[i] != NULL; i++)
	{
		if (has(options, strategy->needs[i]))
			return;
		missing = lappend(missing, unconstify(char *, strategy->needs[i]));
	}
	if (missing != NIL)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("strategy \"%s\" needs %s", strategy->name, text_join(missing, " or ")),
				 errhint("Name a column of the query's result.")));
}

Strategy
strategy_choose(Jsonb *config)
{
	const JsonbValue *options = json_root(config);
	const char *name = json_scalar(json_get(options, "strategy"));
	bool has_key = has(options, "unique_key");
	Strategy strategy;

	if (name == NULL)
		return implied_strategy(options);
	if (strcmp(name, ANY_INCREMENTAL) == 0)
		return has_key ? STRATEGY_DELETE_INSERT : STRATEGY_APPEND;

	strategy = strategy_by_name(name);
	check_needed_options(strategy, options);
	return strategy;
}

/* Reading the strategy and the options of the histories, in our spelling or in dbt's. */

static const char *const synonyms[][2] = {
	{"timestamp", "snapshot"},
	{"check", "snapshot"},
	{"delete_insert", "delete+insert"},
	{"delete + insert", "delete+insert"},
	{"insert overwrite", "insert_overwrite"},
	{"materialized view", "materialized_view"},
};

JsonbValue *
read_strategy(const Option *option, JsonbValue *value, const char *zone)
{
	const char *word = value_word(option, value);

	if (strcmp(word, ANY_INCREMENTAL) == 0)
		return json_string(word);
	for (size_t i = 0; i < lengthof(synonyms); i++)
	{
		if (strcmp(word, synonyms[i][0]) == 0)
			word = synonyms[i][1];
	}
	return json_string(strategy_name(strategy_by_name(word)));
}

bool
value_narrows_incremental(const char *narrow, const char *wide)
{
	return strcmp(wide, ANY_INCREMENTAL) == 0 &&
		   (strcmp(narrow, wide) == 0 ||
			strategy_in(strategy_by_name(narrow), FOR_HISTORIES | FOR_MICROBATCH));
}

/* An interval is kept as a string and a number as a number.  The column says which it must be. */
JsonbValue *
read_grace(const Option *option, JsonbValue *value, const char *zone)
{
	const char *word = value_word(option, value);
	Datum number;

	if (strspn(word, "0123456789.+") < strlen(word) || !sql_try_input(NUMERICOID, word, &number))
		return read_age(option, value, zone);
	if (strpbrk(word, "123456789") == NULL)
		return json_string(NO_AGE);
	return json_literal(DatumGetCString(
		DirectFunctionCall1(numeric_out, DirectFunctionCall1(numeric_trim_scale, number))));
}

/* Whether a comma after the text would be part of a comment. */
static bool
ends_in_comment(const char *sql)
{
	core_yy_extra_type extra;
	core_yyscan_t scanner;
	core_YYSTYPE value;
	YYLTYPE start;
	int end = (int) strlen(sql);
	bool sees_comma = false;

	if (strstr(sql, "--") == NULL)
		return false;
	scanner = scanner_init(psprintf("%s,", sql), &extra, &ScanKeywords, ScanKeywordTokens);
	while (core_yylex(&value, &start, scanner) != 0)
		sees_comma = start == end;
	scanner_finish(scanner);
	return !sees_comma;
}

/* The items of an ORDER BY, as one string. */
JsonbValue *
read_ordering(const Option *option, JsonbValue *value, const char *zone)
{
	List *items = NIL;
	ListCell *cell;

	foreach (cell, json_items(value))
	{
		const JsonbValue *item = lfirst(cell);

		if (item->type != jbvString || text_trim(json_scalar(item))[0] == '\0')
			value_reject(option, value, NULL);
		if (items != NIL && ends_in_comment(llast(items)))
			llast(items) = psprintf("%s\n", (char *) llast(items));
		items = lappend(items, text_trim(json_scalar(item)));
	}
	return items != NIL ? json_string(text_join(items, ", ")) : NULL;
}

JsonbValue *
read_refusal(const Option *option, JsonbValue *value, const char *zone)
{
	JsonbValue *flag = read_flag(option, value, zone);

	if (flag->val.boolean)
		value_reject(option, value,
					 "It can only refuse a full refresh. A model that is built anew by every run "
					 "has the strategy table.");
	return flag;
}

JsonbValue *
read_meta_columns(const Option *option, JsonbValue *value, const char *zone)
{
	static const Field fields[] = {
		{"valid_from", read_name}, {"valid_to", read_name},	  {"is_deleted", read_name},
		{"scd_id", read_name},	   {"updated_at", read_name}, {NULL},
	};
	List *keys = NIL;
	List *pairs = NIL;
	ListCell *cell;

	if (!json_is_object(value))
		value_reject(option, value, NULL);
	foreach (cell, json_members(value))
	{
		const JsonMember *member = lfirst(cell);
		char *key = text_fold(member->key);

		if (strncmp(key, "dbt_", 4) == 0)
			key += 4;
		if (member->value->type == jbvNull)
			continue;
		if (list_member(keys, makeString(key)))
			value_reject(option, value, psprintf("It has \"%s\" twice.", key));
		keys = lappend(keys, makeString(key));
		pairs = lappend(pairs, json_pair(key, member->value));
	}
	return pairs != NIL ? read_fields(option, json_object_of(pairs), fields, zone) : NULL;
}

/* Whether SQL adds to a time, or takes from it, outside its strings. */
static bool
has_arithmetic(const char *sql)
{
	bool in_string = false;

	for (const char *c = sql; *c != '\0'; c++)
	{
		in_string ^= *c == '\'';
		if (!in_string && (*c == '+' || *c == '-' || strncmp(c, "add", 3) == 0))
			return true;
	}
	return false;
}

/* dbt takes SQL here, such as to_date('9999-12-31'), of which only the quoted time counts. */
JsonbValue *
read_open_end(const Option *option, JsonbValue *value, const char *zone)
{
	char *word = value_word(option, value);
	char *quote = strchr(word, '\'');

	if (quote != NULL && has_arithmetic(word))
		value_reject(option, value, "It must be one time, and not a calculation.");
	if (quote != NULL)
		word = pnstrdup(quote + 1, strcspn(quote + 1, "'"));
	if (strcmp(word, "infinity") == 0)
		return json_string(word);
	return read_time(option, json_string(word), zone);
}
