/*
 * definition.h
 *	  A definition that is being translated from one of dbt's models or snapshots.
 */
#ifndef INCR_DBT_DEFINITION_H
#define INCR_DBT_DEFINITION_H

#include "catalog/model.h"
#include "catalog/options/strategy.h"
#include "dbt/manifest.h"

/* How the query of an imported microbatch model begins. */
#define BATCHED_QUERY_START "SELECT * FROM (\n"

/* An option, or a part of one. */
typedef struct OptionPart
{
	const char *label; /* for the report */
	const char *option;
	JsonbValue *json;
	enum
	{
		PART_WHOLE,
		PART_ITEM,	 /* of an array */
		PART_MEMBER, /* of an object: json is an object of one member */
	} form;
} OptionPart;

typedef struct DbtDefinition
{
	const Manifest *manifest;
	const DbtNode *node;
	const char *query;
	bool reads_itself; /* in its query or its incremental_query */
	Strategy strategy;
	List *required; /* of OptionPart: those that decide which rows it holds, and who sees them */
	List *optional; /* of OptionPart: those that it can do without */
	List *left_out; /* of text: what is not carried over, and why */
} DbtDefinition;

/* definition.c */
extern void dbt_definition_require(DbtDefinition *def, const char *option, JsonbValue *json);
extern void dbt_definition_require_part(DbtDefinition *def, OptionPart part);
extern void dbt_definition_add(DbtDefinition *def, OptionPart part);
extern void dbt_definition_leave_out(DbtDefinition *def, const char *what, const char *why);
extern void dbt_definition_refuse(const char *problem, const char *hint) __attribute__((noreturn));

/* Join parts into options as a user would type them, in a list of JsonMember. */
extern List *dbt_definition_options(const List *parts);

/* materialization.c: the query and the required parts.  An error if dbt's meaning is lost. */
extern void dbt_translate_rows(DbtDefinition *def, const Manifest *incremental);

/* microbatch.c, for dbt_translate_rows: false if dbt filters no input to a batch. */
extern bool dbt_translate_batches(DbtDefinition *def);

/* hooks.c: more required parts.  Raises an error if a hook that matters cannot be carried. */
extern void dbt_translate_hooks(DbtDefinition *def);

/* reimport.c: the options that were given by hand to the model that it replaces. */
extern void reimport_keep_options(DbtDefinition *def, const Model *model);

/* config.c, tests.c: the optional parts. */
extern void dbt_translate_config(DbtDefinition *def);
extern void dbt_translate_tests(DbtDefinition *def);

#endif
