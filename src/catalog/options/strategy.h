/*
 * strategy.h
 *	  The strategies, and how a model's options choose one.
 */
#ifndef INCR_CATALOG_OPTIONS_STRATEGY_H
#define INCR_CATALOG_OPTIONS_STRATEGY_H

#include "utils/jsonb.h"

typedef enum Strategy
{
	STRATEGY_MICROBATCH,
	STRATEGY_KEYED,
	STRATEGY_TABLE,
	STRATEGY_MATERIALIZED_VIEW,
	STRATEGY_VIEW,
	STRATEGY_EPHEMERAL,
	STRATEGY_MERGE,
	STRATEGY_APPEND,
	STRATEGY_DELETE_INSERT,
	STRATEGY_INSERT_OVERWRITE,
	STRATEGY_SNAPSHOT,
} Strategy;

/* Sets of strategies. */
#define FOR_STRATEGY(strategy) (1U << (strategy))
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
