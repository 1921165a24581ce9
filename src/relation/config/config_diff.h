/*
 * config_diff.h
 *	  Comparing a model's relation with its options.  Private to this folder.
 *
 * Each part of the configuration has a function that changes nothing, and lists what it would do.
 * The records (ManagedObject) say which objects we made, so that we never remove a user's.
 */
#ifndef INCR_RELATION_CONFIG_CONFIG_DIFF_H
#define INCR_RELATION_CONFIG_CONFIG_DIFF_H

#include "analyze/compile.h"
#include "catalog/state/managed_objects.h"

typedef struct ConfigAction ConfigAction;

/* It may fill in the action's record. */
typedef void (*ConfigCallback)(const CompiledModel *compiled, ConfigAction *action);

/* One thing to do, and what to record of it. */
struct ConfigAction
{
	const char *phrase; /* such as "create index (a, b)"; NULL if only the record changes */
	bool needed;		/* by the strategy, so on_configuration_change has no say */
	ConfigCallback make;
	void *subject;		  /* for make */
	Oid obsolete;		  /* for make: what it drops first, if anything */
	ManagedObject record; /* removed if it is left with no value */
};

typedef struct ConfigDiff
{
	const CompiledModel *compiled;
	Oid relid;
	List *unclaimed; /* each ManagedObject that no option has matched so far */
	List *actions;
} ConfigDiff;

/* Take one record, which may give NULL, or all that are left of a kind. */
extern ManagedObject *config_diff_claim(ConfigDiff *diff, ManagedObjectKind kind, const char *item);
extern List *config_diff_claim_rest(ConfigDiff *diff, ManagedObjectKind kind);

/* Add an action, unless it has no phrase and the old record, which may be NULL, is right. */
extern void config_diff_add(ConfigDiff *diff, const ManagedObject *old, ConfigAction action);

/* Whether an index or constraint is still the one that was recorded, or one just like it. */
extern bool config_diff_is_intact(const ConfigDiff *diff, const ManagedObject *old, Oid object,
								  char *(*describe)(Oid object));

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

/* For callbacks.  The first waits for the statement's lock without blocking others. */
extern void config_action_alter_table(Oid relid, AlterTableCmd *command);
extern AlterTableCmd *config_action_command(AlterTableType type, const char *name,
											Node *definition);
extern void config_action_lock(Oid relid, LOCKMODE mode); /* with its partitions */
extern void config_action_by_sql(const CompiledModel *compiled,
								 ConfigAction *action); /* its subject */

/* Each is in the file of its name. */
extern void constraints_check(const CompiledModel *compiled);
extern void constraints_compare(ConfigDiff *diff);
extern bool constraints_own(const CompiledModel *compiled, Oid constraint);
extern void open_end_compare(ConfigDiff *diff);
extern void storage_check(const CompiledModel *compiled);
extern void storage_compare(ConfigDiff *diff);
extern void grants_check(const CompiledModel *compiled);
extern void grants_compare(ConfigDiff *diff);
extern void comments_check(const CompiledModel *compiled);
extern void comments_compare(ConfigDiff *diff);

#endif
