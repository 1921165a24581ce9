/*
 * parse.h
 *	  Reading the values of options as people type them.
 */
#ifndef INCR_CATALOG_OPTIONS_PARSE_H
#define INCR_CATALOG_OPTIONS_PARSE_H

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"
#include "utils/jsonb.h"

#include "catalog/options/aspect.h"

typedef struct Option Option;

/* Gives a value's canonical form, or NULL if it means the same as no value; or raises an error. */
typedef JsonbValue *OptionReader(const Option *option, JsonbValue *value, const char *zone);

/* The C type of an option's field in ModelOptions. */
typedef enum FieldType
{
	FIELD_FLAG,		/* bool */
	FIELD_COUNT,	/* CountOption */
	FIELD_CHOICE,	/* an enum */
	FIELD_TEXT,		/* const char * */
	FIELD_NAME,		/* const char *, an identifier without its quotes */
	FIELD_NAMES,	/* const List * of those */
	FIELD_INTERVAL, /* IntervalOption */
	FIELD_OBJECT,	/* Jsonb * */
	FIELD_JSON,		/* JsonbValue * */
} FieldType;

/* A row of the table in options.c. */
struct Option
{
	const char *name;
	size_t offset; /* of its field in ModelOptions */
	FieldType type;
	OptionReader *read;
	uint32 strategies;	  /* those that take it, as FOR_... of strategy.h */
	const char *fallback; /* its default, as canonical JSON; or NULL */
	const char *example;  /* for the hint after a bad value */
	const char *aliases[2];
	const char *choices; /* words with ", " between them, in the order of the field's enum */
	Aspect aspect;		 /* what a change of it changes; or 0 */
	uint32 flags;		 /* of OptionFlag */
};

/* One field of an option whose value is an object.  A list of them ends with a NULL name. */
typedef struct Field
{
	const char *name;
	OptionReader *read;
	bool required;
} Field;

/* parse.c */
extern OptionReader read_flag, read_tracking, read_count, read_positive_count, read_share;
extern OptionReader read_name, read_names, read_vars, read_choice, read_row_number;
extern OptionReader read_indexes, read_filter_sources, read_sql, read_sql_list;

/* parse_time.c */
extern OptionReader read_zone, read_size, read_partition_size, read_duration, read_time;
extern OptionReader read_origin, read_age;

#define NO_AGE "0 days" /* what read_age gives for zero */

/* parse_history.c */
extern OptionReader read_grace, read_ordering, read_refusal, read_meta_columns, read_open_end;

/* parse_storage.c */
extern OptionReader read_partition_by, read_cold_storage;
extern OptionReader read_text, read_labels, read_column_comments, read_grants, read_settings;
extern OptionReader read_storage_parameters, read_configuration_policy, read_refresh_interval;

/* strategy.c */
extern OptionReader read_strategy;

/* Of two names of strategies: whether wide is dbt's "incremental", and narrow is a kind of it. */
extern bool value_narrows_incremental(const char *narrow, const char *wide);

/* Read an object.  A value that is no object stands for the first field. */
extern JsonbValue *read_fields(const Option *option, JsonbValue *object, const Field *fields,
							   const char *zone);

/* Read each item of an array.  A value that is no array is its one item. */
extern JsonbValue *read_each(const Option *option, JsonbValue *value, const char *zone,
							 OptionReader *read);

extern int option_choice_number(const Option *option, const char *word); /* from 1; 0 if none */
extern void value_reject(const Option *option, JsonbValue *value, const char *detail)
	__attribute__((noreturn));
extern char *value_word(const Option *option, JsonbValue *value); /* trimmed, in lower case */

/* Canonical values, which may be missing, as C sees them. */
extern Interval value_interval(const JsonbValue *value);
extern int64 value_row_number(const JsonbValue *value, int64 fallback);
extern List *value_names(JsonbValue *value);

#endif
