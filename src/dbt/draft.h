/*
 * draft.h
 *	  A definition in the making, translated from one of dbt's models or snapshots.
 */
#ifndef INCR_DRAFT_H
#define INCR_DRAFT_H

#include "catalog/strategy.h"
#include "dbt/manifest.h"

/* An option, or a part of one. */
typedef struct Piece
{
	const char *label; /* for the report */
	const char *option;
	const char *json;
	enum
	{
		PIECE_WHOLE,
		PIECE_ITEM,	  /* of an array */
		PIECE_MEMBER, /* of an object: json is a json_pair */
	} form;
} Piece;

typedef struct Draft
{
	const Manifest *manifest;
	const DbtNode *node;
	const char *query;
	Strategy strategy;
	List *essentials; /* of Piece: those that decide which rows it holds */
	List *extras;	  /* of Piece: those that it can do without */
	List *left_out;	  /* of text: what is not carried over, and why */
} Draft;

/* draft.c */
extern void draft_require(Draft *draft, const char *option, const char *json);
extern void draft_add(Draft *draft, Piece piece);
extern void draft_leave_out(Draft *draft, const char *what, const char *why);
extern List *draft_options(const List *pieces); /* of JsonMember, as a user would type them */

/* translate_rows.c: the query and the essentials.  An error if the meaning cannot be kept. */
extern void translate_rows(Draft *draft, const Manifest *incremental);

/* translate_config.c, translate_tests.c: the extras. */
extern void translate_config(Draft *draft);
extern void translate_tests(Draft *draft);

#endif
