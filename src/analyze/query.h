/*
 * query.h
 *	  Turning the text of a model's query into a tree.
 *
 * Everything in this folder runs as the model's owner, under its search path and time zone, and
 * what it returns is good until the end of the transaction, which holds the locks.
 */
#ifndef INCR_ANALYZE_QUERY_H
#define INCR_ANALYZE_QUERY_H

#include "access/tupdesc.h"
#include "nodes/parsenodes.h"
#include "utils/jsonb.h"
#include "utils/timestamp.h"

#include "slice/range.h"

/* What the macros of schema incr stand for in one run.  The window comes with each slice. */
typedef struct MacroValues
{
	TimestampTz run_started_at;
	Jsonb *vars; /* an object, or NULL */
	bool is_incremental;
	Const *watermark; /* NULL if there is none */
	Oid reader;		  /* whose row policies apply, if not the owner's */
	TimestampTz now;  /* what now() gives a mirror's table; 0 for this transaction's start */
} MacroValues;

typedef struct ModelQuery
{
	Query *tree;	   /* rewritten, with every macro but the window's replaced */
	TupleDesc columns; /* names, types and collations of the result */
	List *relations;   /* OIDs of all tables and views that it reads, through views too */
	List *inlined;	  /* the ephemeral models (Model) among those, each after those that it reads */
	bool uses_window; /* window_start() or window_end() */
	bool uses_history; /* is_incremental() or watermark() */
	bool uses_vars;	   /* var() */
	Query *definition; /* private to this folder: the tree with only var() replaced */
} ModelQuery;

/* Raises an error unless the text is one read-only SELECT. */
extern RawStmt *query_parse(const char *text);

/* Such a text in parentheses, for use in other SQL. */
extern char *query_enclose(const char *text);

/* As query_parse, and its result must be fit for a table.  macro_values may be NULL. */
extern ModelQuery *query_analyze(const char *text, const MacroValues *macro_values);

/* Only the first step of that: the tree before views are expanded. */
extern Query *query_analyze_names(const char *text);

/* Raises the error that running it would, if the current user may not read what it reads. */
extern void query_check_privileges(const ModelQuery *query);

/* The name of the var, if the node is a call of incr.var; otherwise NULL. */
extern char *query_var_name(const Node *node);

/* A copy of a tree, with window_start() and window_end() replaced. */
extern Query *query_bind_window(const Query *tree, TimestampTz start, TimestampTz end);

/*
 * While this is on, a macro that is really called, because it hides inside a function, raises an
 * error.  Otherwise it gives its fallback, so that a query can be tried by hand.  The end of the
 * (sub)transaction that turned it on turns it off.
 */
extern void query_forbid_macro_calls(bool forbid);
extern bool query_macro_calls_forbidden(void);

/*
 * Why the result may change though no table that it names does (the clock, a setting, a volatile
 * function, one that may read tables), as a phrase for users; or NULL.
 */
extern char *query_why_unstable(const ModelQuery *query);

/*
 * A digest of what the query means: it covers the views, row policies, function bodies and vars
 * beneath it, and not comments, layout, table aliases, run_started_at(), the OIDs of its sources,
 * or columns that it does not read.  objects_hash, if given, gets a digest of what else decides its
 * result: new names of its views' columns, its types and the like, and what its functions call.
 */
extern char *query_fingerprint(const ModelQuery *query, uint64 *objects_hash);

/* Bind the macros and ephemeral models in a rewritten statement of a test or a hook. */
extern Query *statement_bind(Query *statement, const MacroValues *macro_values, TimeRange window);

#endif
