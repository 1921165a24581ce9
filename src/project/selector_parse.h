/*
 * selector_parse.h
 *	  Reading the text of a selector.  For this folder only.
 */
#ifndef INCR_PROJECT_SELECTOR_PARSE_H
#define INCR_PROJECT_SELECTOR_PARSE_H

#include "nodes/pg_list.h"

#define SELECTOR_MAX_BYTES 32768

/* [@][N+][method:]value[+N] */
typedef struct Term
{
	char *text;
	char *method; /* as typed; NULL for a name */
	char *value;
	int above; /* how many steps of parents */
	int below;
	bool with_all_it_needs; /* "@" */
} Term;

/* A union, which is a list of intersections, each a list of Term. */
extern List *selector_parse(const char *text);

/* Raise an error about a term. */
extern void term_reject(const Term *term, const char *detail, const char *hint)
	__attribute__((noreturn));

/* A value in which "*", "?" and "[a-z]" are wildcards, and which is read as an SQL name. */
typedef struct Pattern
{
	text *schema; /* a regular expression; NULL if there is only one part */
	text *name;
} Pattern;

extern bool term_has_wildcard(const Term *term);
extern Pattern term_pattern(const Term *term, bool qualified); /* whether "." parts it */
extern bool pattern_part_matches(text *part, const char *name);

#endif
