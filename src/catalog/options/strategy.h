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

extern const StrategyData strategy_table[];

#define STRATEGY_MICROBATCH (&strategy_table[0])
#define STRATEGY_KEYED (&strategy_table[1])
#define STRATEGY_TABLE (&strategy_table[2])
#define STRATEGY_MATERIALIZED_VIEW (&strategy_table[3])
#define STRATEGY_VIEW (&strategy_table[4])
#define STRATEGY_EPHEMERAL (&strategy_table[5])
#define STRATEGY_MERGE (&strategy_table[6])
#define STRATEGY_APPEND (&strategy_table[7])
#define STRATEGY_DELETE_INSERT (&strategy_table[8])
#define STRATEGY_INSERT_OVERWRITE (&strategy_table[9])
#define STRATEGY_SNAPSHOT (&strategy_table[10])

/* Sets of strategies. */
#define FOR_STRATEGY(strategy) FOR_##strategy
#define FOR_STRATEGY_MICROBATCH (1U << 0)
#define FOR_STRATEGY_KEYED (1U << 1)
#define FOR_STRATEGY_TABLE (1U << 2)
#define FOR_STRATEGY_MATERIALIZED_VIEW (1U << 3)
#define FOR_STRATEGY_VIEW (1U << 4)
#define FOR_STRATEGY_EPHEMERAL (1U << 5)
#define FOR_STRATEGY_MERGE (1U << 6)
#define FOR_STRATEGY_APPEND (1U << 7)
#define FOR_STRATEGY_DELETE_INSERT (1U << 8)
#define FOR_STRATEGY_INSERT_OVERWRITE (1U << 9)
#define FOR_STRATEGY_SNAPSHOT (1U << 10)
#define FOR_MICROBATCH FOR_STRATEGY(STRATEGY_MICROBATCH)
#define FOR_KEYED FOR_STRATEGY(STRATEGY_KEYED)
#define FOR_MIRROR_TABLES (FOR_MICROBATCH | FOR_KEYED | FOR_STRATEGY(STRATEGY_TABLE))
#define FOR_MERGE FOR_STRATEGY(STRATEGY_MERGE)
#define FOR_DELETE_INSERT FOR_STRATEGY(STRATEGY_DELETE_INSERT)
#define FOR_SNAPSHOT FOR_STRATEGY(STRATEGY_SNAPSHOT)
#define FOR_HISTORIES                                                                              \
	(FOR_MERGE | FOR_STRATEGY(STRATEGY_APPEND) | FOR_DELETE_INSERT |                               \
	 FOR_STRATEGY(STRATEGY_INSERT_OVERWRITE) | FOR_SNAPSHOT)
#define FOR_TABLES (FOR_MIRROR_TABLES | FOR_HISTORIES)
#define FOR_MATERIALIZED_VIEW FOR_STRATEGY(STRATEGY_MATERIALIZED_VIEW)
#define FOR_STORED_MIRRORS (FOR_MIRROR_TABLES | FOR_MATERIALIZED_VIEW)
#define FOR_STORED (FOR_TABLES | FOR_MATERIALIZED_VIEW)
#define FOR_ALL (~0U)

/* dbt's word for whichever history the other options imply. */
#define ANY_INCREMENTAL "incremental"

extern const char *strategy_name(Strategy strategy);
extern Strategy strategy_by_name(const char *name); /* raises an error if there is none */
extern char *strategy_names(uint32 set);			/* for messages */
extern bool strategy_in(Strategy strategy, uint32 set);

/* The one that canonical options name or imply.  Raises an error if they lack one it needs. */
extern Strategy strategy_choose(Jsonb *config);

/* dbt's two strategies of a snapshot are one here, so the options must say what was typed. */
extern void strategy_check_snapshot(const char *typed, Jsonb *config);

#endif
