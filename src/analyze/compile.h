/*
 * compile.h
 *	  A model's options, resolved against its analyzed query.
 */
#ifndef INCR_ANALYZE_COMPILE_H
#define INCR_ANALYZE_COMPILE_H

#include "analyze/query.h"
#include "catalog/model.h"
#include "lineage/sources.h"
#include "slice/calendar.h"

/* A query is slow with more ranges than this in its filter. */
#define RANGES_IN_A_QUERY 16

typedef struct HistoryInfo HistoryInfo;

/* Columns are attribute numbers of the query's result. */
typedef struct CompiledModel
{
	const Model *model;
	const MacroValues *macro_values;
	const char *text;  /* of the query that this run uses */
	TupleDesc given;   /* its columns */
	TupleDesc added;   /* columns that the strategy keeps after those; or NULL */
	ModelQuery *query; /* the same query, with its result cut and cast to fit the table */
	List *key;		   /* unique_key, if the table has one row for each */
	List *slice;	   /* what a keyed model is sliced by, or a history's rows are looked up by */
	List *given_slice; /* the part of its key or slice_by; slice differs if lineage found better */

	const ModelQuery *declared; /* the model's query as written; NULL under incremental_query */

	Bitmapset *unchecked; /* columns that do not make two rows differ, such as audit columns */
	bool reads_clock;	  /* it is a mirror's table, and its query has the run's time in it */

	/* Of a history; otherwise NULL. */
	HistoryInfo *history;

	/* Of a microbatch model; otherwise calendar is NULL. */
	Calendar *calendar;
	TimeColumn time;
	Oid time_type;
	TimePoint first; /* where the batch of begin starts; AXIS_START without one */
	RangeSet *cold;	 /* times in cold storage, which no slice includes */
} CompiledModel;

/* Some of a result: the rows in ranges and with one of the keys, as far as each is given. */
typedef struct Slice
{
	const RangeSet *ranges;
	const Rows *keys;
	const List *key_columns;
	const char *stored; /* a further condition on a stored row t, in SQL; or NULL */
	Oid partition;		/* read the stored rows from this partition alone; or InvalidOid */
	bool with_cold;		/* include the times that are in cold storage */
} Slice;

/* How a diff pairs rows, and when a pair differs. */
typedef struct CompareSpec
{
	List *key; /* with none, only equal rows are a pair */
	const Bitmapset *ignored;
} CompareSpec;

static inline CompareSpec
compiled_compare_spec(const CompiledModel *compiled)
{
	return (CompareSpec){compiled->key, compiled->unchecked};
}

/* Raises an error if the options do not fit the query.  macro_values may be NULL. */
extern CompiledModel *model_compile(const Model *model, const MacroValues *macro_values);

/* The slice without the times that are in cold storage. */
extern Slice compiled_warm_part(const CompiledModel *compiled, Slice slice);

/* The query for a slice.  Its window, if it has one, runs from the first range to the last. */
extern Query *compiled_restrict(const CompiledModel *compiled, Slice slice);
extern Query *compiled_bind_window(const CompiledModel *compiled, const RangeSet *ranges);
extern Rows *compiled_compute(const CompiledModel *compiled, Slice slice);

/* The model's query, in parentheses, for use in other SQL. */
extern char *compiled_subquery(const Model *model);

extern List *compiled_sources(const CompiledModel *compiled);
extern TimePoint compiled_time_of(const CompiledModel *compiled, TupleTableSlot *row);

static inline bool
compiled_slice_is_inferred(const CompiledModel *compiled)
{
	return compiled->given_slice != NIL && !equal(compiled->slice, compiled->given_slice);
}

/* Whether a row can go from one slice to another and keep its key. */
extern bool compiled_rows_move(const CompiledModel *compiled);

/* The attribute number of the result's column that an option names; raises an error if none. */
extern AttrNumber compiled_column(const CompiledModel *compiled, const char *option,
								  const char *name);
extern List *compiled_columns(const CompiledModel *compiled,
							  const char *option); /* all that it names */

#endif
