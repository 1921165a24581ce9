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

typedef struct Adjustment Adjustment;

/* It may fill in the adjustment's record. */
typedef void (*Adjuster)(const Recipe *recipe, Adjustment *adjustment);

/* One thing to do, and what to record of it. */
struct Adjustment
{
	const char *phrase; /* such as "create index (a, b)"; NULL if only the record changes */
	bool needed;		/* by the strategy, so on_configuration_change has no say */
	Adjuster make;
	void *subject;	/* for make */
	Oid obsolete;	/* for make: what it drops first, if anything */
	Applied record; /* removed if it is left with no value */
};

typedef struct Comparison
{
	const Recipe *recipe;
	Oid relid;
	List *unclaimed; /* the Applied that nothing declared has claimed so far */
	List *adjustments;
} Comparison;

/* Take one record, which may give NULL, or all that are left of a kind. */
extern Applied *comparison_claim(Comparison *comparison, AppliedKind kind, const char *item);
extern List *comparison_claim_rest(Comparison *comparison, AppliedKind kind);

/* Add an adjustment, unless it has no phrase and the old record, which may be NULL, is right. */
extern void comparison_add(Comparison *comparison, const Applied *old, Adjustment adjustment);

/* Whether an index or constraint is still the one that was recorded, or one just like it. */
extern bool comparison_is_intact(const Comparison *comparison, const Applied *old, Oid object,
								 char *(*describe)(Oid object));

/* Raise an error unless the table is to have this column, or all those of a raw expression. */
extern void comparison_check_column(const Recipe *recipe, const char *option, const char *name);
extern void comparison_check_expression(const Recipe *recipe, const char *option, Node *raw);

/* The same, unless the names (String) of a unique key include the column that partitions it. */
extern void comparison_check_unique(const Recipe *recipe, const char *what, const List *names);

/* The one statement that is made of a user's text; NULL if it makes none, or several. */
extern Node *comparison_parse(const char *sql);

/* For adjusters.  The first takes the statement's lock politely. */
extern void adjust_alter_table(Oid relid, AlterTableCmd *command);
extern AlterTableCmd *adjust_command(AlterTableType type, const char *name, Node *definition);
extern void adjust_lock(Oid relid, LOCKMODE mode);						 /* with its partitions */
extern void adjust_by_sql(const Recipe *recipe, Adjustment *adjustment); /* its subject */

/* Each is in the file of its name. */
extern void constraints_check(const Recipe *recipe);
extern void constraints_compare(Comparison *comparison);
extern bool constraints_own(const Recipe *recipe, Oid constraint);
extern void snapshot_compare(Comparison *comparison);
extern void storage_check(const Recipe *recipe);
extern void storage_compare(Comparison *comparison);
extern void grants_check(const Recipe *recipe);
extern void grants_compare(Comparison *comparison);
extern void comments_check(const Recipe *recipe);
extern void comments_compare(Comparison *comparison);

#endif
