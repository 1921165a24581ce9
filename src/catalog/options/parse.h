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

struct Option
{
	const char *name;
	size_t offset;
	FieldType type;
	OptionReader *read;
	uint32 strategies;
	const char *fallback; /* canonical JSON, or NULL */
	const char *example;
	const char *aliases[2];
	const char *choices; /* words with ", " between them */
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

/* values.c */
extern OptionReader read_flag, read_tracking, read_count, read_positive_count, read_share;
extern OptionReader read_name, read_names, read_vars, read_choice, read_row_number;

/* values_time.c */
extern OptionReader read_zone, read_size, read_partition_size, read_duration, read_time;
extern OptionReader read_origin, read_age;

#define NO_AGE "0 days"

/* values_nested.c */
extern OptionReader read_indexes, read_filter_sources, read_sql, read_sql_list;

/* A value that is no object is short for the first field. */
extern JsonbValue *read_fields(const Option *option, JsonbValue *object, const Field *fields,
							   const char *zone);
extern JsonbValue *read_each(const Option *option, JsonbValue *value, const char *zone,
							 OptionReader *read);

/* values_strategy.c */
extern OptionReader read_strategy, read_grace, read_ordering, read_refusal, read_meta_columns;
extern OptionReader read_open_end;

/* Of two canonical strategies: whether the second is dbt's "incremental", and the first is one. */
extern bool value_narrows_incremental(const char *narrow, const char *wide);

/* values_partition.c */
extern OptionReader read_partition_by;

/* values_cold.c */
extern OptionReader read_cold_storage;

/* values_storage.c */
extern OptionReader read_text, read_labels, read_column_comments, read_grants, read_settings;
extern OptionReader read_storage_parameters, read_configuration_policy, read_refresh_interval;

extern List *option_choices(const Option *option);

/* For readers. */
extern void value_reject(const Option *option, JsonbValue *value, const char *detail)
	__attribute__((noreturn));
extern char *value_word(const Option *option, JsonbValue *value); /* trimmed, in lower case */

/* Canonical values, which may be missing, as C sees them. */
extern Interval value_interval(const JsonbValue *value);
extern int64 value_row_number(const JsonbValue *value, int64 fallback);
extern List *value_names(JsonbValue *value);

#endif
