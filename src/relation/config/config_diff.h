/*
 * config_diff.h
 *	  Comparing a model's relation with its options.  Private to this folder.
 *
 * Each part of the configuration has a function that only looks, and lists what it would do.
 */
#ifndef INCR_RELATION_CONFIG_CONFIG_DIFF_H
#define INCR_RELATION_CONFIG_CONFIG_DIFF_H

#include "analyze/compile.h"
#include "catalog/state/managed_objects.h"

typedef struct ConfigAction ConfigAction;

/* It may fill in the adjustment's record. */
typedef void (*Adjuster)(const CompiledModel *compiled, ConfigAction *adjustment);

/* One thing to do, and what to record of it. */
struct ConfigAction
{
	const char *phrase; /* such as "create index (a, b)"; NULL if only the record changes */
	bool needed;		/* by the strategy, so on_configuration_change has no say */
	Adjuster make;
	void *subject;		  /* for make */
	Oid obsolete;		  /* for make: what it drops first, if anything */
	ManagedObject record; /* removed if it is left with no value */
};

typedef struct ConfigDiff
{
	const CompiledModel *compiled;
	Oid relid;
	List *unclaimed; /* the Applied that nothing declared has claimed so far */
	List *adjustments;
} ConfigDiff;

/* Take one record, which may give NULL, or all that are left of a kind. */
extern ManagedObject *config_diff_claim(ConfigDiff *comparison, ManagedObjectKind kind,
										const char *item);
extern List *config_diff_claim_rest(ConfigDiff *comparison, ManagedObjectKind kind);

/* Add an adjustment, unless it has no phrase and the old record, which may be NULL, is right. */
extern void config_diff_add(ConfigDiff *comparison, const ManagedObject *old,
							ConfigAction adjustment);

/* Whether an index or constraint is still the one that was recorded, or one just like it. */
extern bool config_diff_is_intact(const ConfigDiff *comparison, const ManagedObject *old,
								  Oid object, char *(*describe)(Oid object));

/* Raise an error unless the table is to have this column, or all those of a raw expression. */
extern void config_diff_check_column(const CompiledModel *compiled, const char *option,
									 const char *name);
extern void config_diff_check_expression(const CompiledModel *compiled, const char *option,
										 Node *raw);

/* The same, unless the names (String) of a unique key include the column that partitions it. */
extern void config_diff_check_unique(const CompiledModel *compiled, const char *what,
									 const List *names);

/* The one statement that is made of a user's text; NULL if it makes none, or several. */
extern Node *config_diff_parse(const char *sql);

/* For adjusters.  The first takes the statement's lock politely. */
extern void config_action_alter_table(Oid relid, AlterTableCmd *command);
extern AlterTableCmd *config_action_command(AlterTableType type, const char *name,
											Node *definition);
extern void config_action_lock(Oid relid, LOCKMODE mode); /* with its partitions */
extern void config_action_by_sql(const CompiledModel *compiled,
								 ConfigAction *adjustment); /* its subject */

/* Each is in the file of its name. */
extern void constraints_check(const CompiledModel *compiled);
extern void constraints_compare(ConfigDiff *comparison);
extern bool constraints_own(const CompiledModel *compiled, Oid constraint);
extern void open_end_compare(ConfigDiff *comparison);
extern void storage_check(const CompiledModel *compiled);
extern void storage_compare(ConfigDiff *comparison);
extern void grants_check(const CompiledModel *compiled);
extern void grants_compare(ConfigDiff *comparison);
extern void comments_check(const CompiledModel *compiled);
extern void comments_compare(ConfigDiff *comparison);

#endif
