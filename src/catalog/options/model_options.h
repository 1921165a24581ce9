/*
 * model_options.h
 *	  The options of a model, as C values.
 *
 * Each field has a row of the same name in the table in options.c.  An option that is not given
 * has its default there; if it has none, the field is NULL, NIL or zero.  Names are unquoted.
 * An enum numbers the words of its row's "choices" from 1, in their order.
 * Copies of a Model share the strings and lists, so nothing may change those.
 */
#ifndef INCR_CATALOG_OPTIONS_MODEL_OPTIONS_H
#define INCR_CATALOG_OPTIONS_MODEL_OPTIONS_H

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"
#include "utils/jsonb.h"

typedef struct CountOption
{
	int value;
	bool is_given; /* false if value is the default */
} CountOption;

typedef struct IntervalOption
{
	const char *text; /* for messages; NULL if the option has no value */
	Interval value;
	bool is_none; /* the text is "none" */
} IntervalOption;

typedef enum SchemaPolicy
{
	SCHEMA_FULL_REFRESH = 1,
	SCHEMA_IGNORE,
	SCHEMA_FAIL,
	SCHEMA_APPEND_NEW_COLUMNS,
	SCHEMA_SYNC_ALL_COLUMNS,
} SchemaPolicy;

typedef struct ModelOptions
{
	const char *timezone;
	const char *strategy; /* NULL if the other options imply it; Model.strategy is the choice */
	const List *unique_key;
	enum
	{
		TRACK_CHANGES_AUTO = 1,
		TRACK_CHANGES_TRUE,
		TRACK_CHANGES_FALSE,
	} track_changes;
	const char *max_delete; /* a share from 0 to 1 */
	bool enabled;
	const char *ready_when;
	const List *tags;
	const char *concurrency_group;
	const List *run_by;
	Jsonb *vars;
	JsonbValue *settings;
	JsonbValue *pre_hook;
	JsonbValue *post_hook;
	JsonbValue *tests;
	const char *description;
	JsonbValue *columns;
	JsonbValue *labels;
	JsonbValue *grants;

	JsonbValue *partition_by;
	JsonbValue *indexes;
	JsonbValue *constraints;
	const List *cluster_by;
	const char *distribute_by;
	const char *tablespace;
	JsonbValue *storage_parameters;

	SchemaPolicy on_schema_change; /* coerce_policy gives the strategy's default */
	enum
	{
		ON_DEFINITION_REBUILD = 1,
		ON_DEFINITION_FORWARD,
		ON_DEFINITION_FAIL,
	} on_definition_change;
	enum
	{
		ON_CONFIGURATION_APPLY = 1,
		ON_CONFIGURATION_CONTINUE,
		ON_CONFIGURATION_FAIL,
	} on_configuration_change;
	IntervalOption keep_previous;

	bool auto_refresh;
	IntervalOption refresh_interval;
	IntervalOption max_staleness;
	IntervalOption expires_after;

	const char *event_time;
	IntervalOption batch_size;
	const char *begin;
	const char *batch_origin;
	CountOption lookback;
	JsonbValue *grace; /* an interval as a string, or a number */
	IntervalOption partition_size;
	bool newest_first;
	CountOption max_batches;
	JsonbValue *filter_sources;
	JsonbValue *cold_storage;

	const List *slice_by;
	const char *dedup_order_by;

	const char *watermark;
	const char *incremental_query;
	enum
	{
		FULL_REFRESH_REFUSED = 1,
	} full_refresh;
	bool adopt;
	const List *merge_update_columns;
	const List *merge_exclude_columns;
	JsonbValue *incremental_predicates;
	const char *delete_when;
	enum
	{
		HARD_DELETES_IGNORE = 1,
		HARD_DELETES_DELETE,
		HARD_DELETES_INVALIDATE,
		HARD_DELETES_NEW_RECORD,
	} hard_deletes;
	enum
	{
		ON_SOURCE_DELETE_KEEP = 1,
		ON_SOURCE_DELETE_REPLACE,
	} on_source_delete;
	enum
	{
		ON_SOURCE_UPDATE_REPLACE = 1,
		ON_SOURCE_UPDATE_APPEND,
	} on_source_update;
	const char *updated_at;
	const List *check_cols;
	const List *check_exclude;
	JsonbValue *snapshot_meta_column_names;
	const char *valid_to_current;
} ModelOptions;

#endif
