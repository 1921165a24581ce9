/*
 * jinja.h
 *	  What the Jinja of dbt's nodes names.
 */
#ifndef INCR_DBT_JINJA_H
#define INCR_DBT_JINJA_H

#include "dbt/manifest.h"

/* One use of a variable, function or macro. */
typedef struct JinjaName
{
	const char *path;  /* with its attributes, as "flags.WHICH"; ".now" if it follows a call */
	const char *last;  /* the part after the last dot */
	const char *macro; /* the id of the macro that it is in; NULL in a node's own code */
	bool is_call;
	const char *input; /* of ref() or source(): the last argument, if all are strings */
	bool is_rendered;  /* of such a call: .render() follows */
} JinjaName;

/*
 * Those of a list of DbtNode, and of the macros that they call at any depth.  dbt's macros that ask
 * for the kind of run or send a query are named, and not looked into.
 */
extern List *jinja_names_of_nodes(const Manifest *manifest, const List *nodes);

/* The first with this last part; or NULL. */
extern const JinjaName *jinja_find_call(const List *names, const char *last);

/* Whether the Jinja of a node may give its first run another query than the later ones. */
extern bool jinja_asks_first_run(const Manifest *manifest, const DbtNode *node);

/* A hook with this, ref() and source() filled in; NULL if it has other Jinja. */
extern char *jinja_fill_hook(const char *text, const DbtNode *node);

#endif
