/*
 * strategy.h
 *	  The strategies, and how a model's options choose one.
 */
#ifndef INCR_CATALOG_OPTIONS_STRATEGY_H
#define INCR_CATALOG_OPTIONS_STRATEGY_H

#include "catalog/pg_class.h"
#include "utils/jsonb.h"

/* How a run finds what is stale. */
typedef enum PlannerKind
{
	PLANNER_NONE,
	PLANNER_WHOLE,
	PLANNER_BATCHES,
	PLANNER_KEYS,
	PLANNER_WATERMARK,
} PlannerKind;

/* How a unit writes the rows that it computed. */
typedef enum WriteMethodKind
{
	WRITE_NONE,
	WRITE_REPLACE,
	WRITE_REFRESH,
	WRITE_MERGE,
	WRITE_APPEND,
	WRITE_DELETE_INSERT,
	WRITE_INSERT_OVERWRITE,
	WRITE_SNAPSHOT,
} WriteMethodKind;

/* A row of the table in strategy.c.  Code asks these fields, and never which strategy it has. */
typedef struct StrategyData
{
	const char *name;
	char relkind; /* RELKIND_RELATION, partitioned or not; RELKIND_MATVIEW; or RELKIND_VIEW */
	PlannerKind planner;
	WriteMethodKind write_method;
	const char *needs[2]; /* a definition must have one of these options, if any is named */

	bool stored;	 /* its relation holds rows */
	bool guarded;	 /* a trigger notices when anything but a run writes to its table */
	bool inlined;	 /* its readers take in its query, and its own view is a placeholder */
	bool keeps_rows; /* it is a history: rows stay after they leave the source */

	/* What a history does with the stored rows when new ones arrive. */
	bool only_inserts;	  /* leaves them alone */
	bool updates_rows;	  /* updates the one row that has the key */
	bool replaces_groups; /* replaces all the rows that have the key, which need not be unique */
	bool replaces_partitions; /* replaces each partition that gets a row */
	bool keeps_versions;	  /* ends the key's current row, and keeps it beside the new one */
} StrategyData;

/* Points into the table, so == compares two strategies. */
typedef const StrategyData *Strategy;

static inline bool
strategy_has_table(Strategy strategy)
{
	return strategy->relkind == RELKIND_RELATION;
}

static inline bool
strategy_is_mirror_table(Strategy strategy)
{
	return strategy_has_table(strategy) && !strategy->keeps_rows;
}

/* A mirror table or a materialized view. */
static inline bool
strategy_is_stored_mirror(Strategy strategy)
{
	return strategy->stored && !strategy->keeps_rows;
}

/* Whether the server keeps its query, as the rule of a view or a materialized view. */
static inline bool
strategy_holds_query(Strategy strategy)
{
	return !strategy_has_table(strategy) && !strategy->inlined;
}

/*
 * Sets of strategies, for tables that say which take an option.  Join them only with "|".  A
 * strategy's row decides which sets it is in.
 */
#define FOR_HISTORIES (1U << 0)
#define FOR_MIRROR_TABLES (1U << 1)
#define FOR_WHOLE_TABLE (1U << 2) /* a mirror table that is always computed whole */
#define FOR_PLANNER(kind) (1U << (3 + (kind)))
#define FOR_WRITE(kind) (1U << (16 + (kind)))
#define FOR_ALL (~0U)

#define FOR_MICROBATCH FOR_PLANNER(PLANNER_BATCHES)
#define FOR_KEYED FOR_PLANNER(PLANNER_KEYS)
#define FOR_MATERIALIZED_VIEW FOR_WRITE(WRITE_REFRESH)
#define FOR_MERGE FOR_WRITE(WRITE_MERGE)
#define FOR_APPEND FOR_WRITE(WRITE_APPEND)
#define FOR_DELETE_INSERT FOR_WRITE(WRITE_DELETE_INSERT)
#define FOR_INSERT_OVERWRITE FOR_WRITE(WRITE_INSERT_OVERWRITE)
#define FOR_SNAPSHOT FOR_WRITE(WRITE_SNAPSHOT)
#define FOR_TABLES (FOR_MIRROR_TABLES | FOR_HISTORIES)
#define FOR_STORED_MIRRORS (FOR_MIRROR_TABLES | FOR_MATERIALIZED_VIEW)
#define FOR_STORED (FOR_TABLES | FOR_MATERIALIZED_VIEW)

/* dbt's word for whichever history the other options imply. */
#define ANY_INCREMENTAL "incremental"

extern Strategy strategy_by_name(const char *name); /* raises an error if there is none */
extern char *strategy_names(uint32 set);			/* for messages */
extern bool strategy_in(Strategy strategy, uint32 set);

/* The strategy that canonical options name or imply.  Raises an error if it lacks an option. */
extern Strategy strategy_choose(Jsonb *config);

/*
 * dbt's strategies "check" and "timestamp" are both stored as "snapshot", and the other options
 * tell them apart.  Raise an error if those contradict the name that was typed.
 */
extern void strategy_check_snapshot(const char *typed, Jsonb *config);

#endif
