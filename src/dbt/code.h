/*
 * code.h
 *	  The SQL and the Jinja of dbt's nodes.
 */
#ifndef INCR_CODE_H
#define INCR_CODE_H

#include "dbt/manifest.h"

typedef struct Code
{
	char *sql;
	bool reads_subject;
} Code;

/*
 * A node's compiled SQL, with the database taken out of the names of the manifest's relations, so
 * that it outlives a restore under another name.  The relation of the subject, which is the node
 * itself or the one that it tests, is written as subject_name.
 */
extern Code code_of(const Manifest *manifest, const DbtNode *node, const DbtNode *subject,
					const char *subject_name);

/* Whether a word is in some nodes' Jinja, or in that of the project's macros that they call. */
extern bool code_mentions(const Manifest *manifest, const List *nodes, const char *word);

/* A hook with {{ this }} filled in; NULL if it has any other Jinja. */
extern char *code_of_hook(const char *jinja, const DbtNode *node);

/* Whether one of some statements alters the node's relation, adds to it, or writes its rows. */
extern bool code_changes_relation(const char *sql, const DbtNode *node);

#endif
