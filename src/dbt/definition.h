/*
 * definition.h
 *	  A definition in the making, translated from one of dbt's models or snapshots.
 */
#ifndef INCR_DBT_DEFINITION_H
#define INCR_DBT_DEFINITION_H

#include "catalog/model.h"
#include "catalog/options/strategy.h"
#include "dbt/manifest.h"

/* How the query of an imported microbatch model begins. */
#define BATCHED_QUERY_START "SELECT * FROM (\n"

/* An option, or a part of one. */
typedef struct Piece
{
	const char *label; /* for the report */
	const char *option;
	JsonbValue *json;
	enum
	{
		PIECE_WHOLE,
		PIECE_ITEM,	  /* of an array */
		PIECE_MEMBER, /* of an object: json is an object of one member */
	} form;
} Piece;

typedef struct DbtDefinition
{
	const Manifest *manifest;
	const DbtNode *node;
	const char *query;
	bool reads_itself; /* in its query or its incremental_query */
	Strategy strategy;
	List *essentials; /* of Piece: those that decide which rows it holds, and who sees them */
	List *extras;	  /* of Piece: those that it can do without */
	List *left_out;	  /* of text: what is not carried over, and why */
} DbtDefinition;

/* draft.c */
extern void dbt_definition_require(DbtDefinition *draft, const char *option, JsonbValue *json);
extern void dbt_definition_require_piece(DbtDefinition *draft, Piece piece);
extern void dbt_definition_add(DbtDefinition *draft, Piece piece);
extern void dbt_definition_leave_out(DbtDefinition *draft, const char *what, const char *why);
extern void dbt_definition_refuse(const char *problem, const char *hint) __attribute__((noreturn));
extern List *
dbt_definition_options(const List *pieces); /* of JsonMember, as a user would type them */

/* translate_rows.c: the query and the essentials.  An error if the meaning cannot be kept. */
extern void translate_rows(DbtDefinition *draft, const Manifest *incremental);

/* translate_batches.c, for translate_rows: false if dbt filters no input to a batch. */
extern bool translate_batches(DbtDefinition *draft);

/* translate_hooks.c: more essentials.  An error if a hook that matters cannot be carried. */
extern void translate_hooks(DbtDefinition *draft);

/* reimport.c: the options that were given by hand to the model that it replaces. */
extern void reimport_keep_options(DbtDefinition *draft, const Model *model);

/* translate_config.c, translate_tests.c: the extras. */
extern void translate_config(DbtDefinition *draft);
extern void translate_tests(DbtDefinition *draft);

#endif
