/*
 * sources.h
 *	  The relations that a query reads, and which slices a change in each makes stale.
 */
#ifndef INCR_LINEAGE_SOURCES_H
#define INCR_LINEAGE_SOURCES_H

#include "lineage/restrict.h"

/* One stored relation, however often and through whichever views the query reads it. */
typedef struct Source
{
	Oid relid;
	bool inherit;	 /* some reference also reads its partitions or children */
	Bitmapset *read; /* attribute numbers that matter to the result; 0 stands for all */

	/*
	 * The attribute numbers whose old and new values say which slices a changed row touches.  If
	 * the effect of a change cannot be bounded, this is NIL.
	 */
	List *captured;

	/*
	 * The only captured column is a time, and a value between two others touches only times between
	 * those that they touch.  So capture may keep just the least and the greatest of close values.
	 */
	bool captured_is_time;

	/* Of a history's source. */
	bool
		ignores_deletes; /* it does not matter that rows go, also by TRUNCATE or with a partition */
	bool records_events; /* each change record says what happened to its row: see RowEvent */
	bool is_joined;		 /* it is only joined to, so a change can let rows in, but updates none */
	bool admits_on_delete; /* a row that goes can let others in, as under NOT EXISTS */

	/*
	 * For a model with an event time and a key: the captured columns, followed by those that say
	 * which keys a row touches; and the same relation as a source of those keys.  NIL and NULL if a
	 * change cannot name its keys.
	 */
	List *detailed;
	const struct Source *by_key;

	/* For explain. */
	char *route;  /* how a change reaches the slices, or why it cannot be bounded */
	char *filter; /* how it is filtered, or "read whole: " and why */
	List *advice; /* CREATE INDEX statements that would help, as C strings */

	List *references; /* private to this folder */
} Source;

/* Whether its plain change records would not name keys: they lack columns, or times are merged. */
static inline bool
source_has_further_details(const Source *source)
{
	return source->detailed != NIL &&
		   (source->captured_is_time ||
			list_length(source->detailed) > list_length(source->captured));
}

/* Each gives a list of Source, in the order in which the query names them. */
extern List *sources_for_time(const Query *tree, const TimeColumn *time);
extern List *sources_for_keys(const Query *tree, const List *columns);
extern List *sources_for_whole(const Query *tree);

/*
 * The columns of a key to slice by, in the key's order: all of them, unless fewer bound more
 * sources. A changed row must name whole slices, so a key whose parts come from different tables is
 * too fine.
 */
extern List *sources_choose_slice(const Query *tree, const List *key);

/*
 * Returns chosen, the result of sources_choose_slice, unless other output columns serve better:
 * those that the windows partition by, or those that the key is computed from.
 */
extern List *sources_infer_slice(const Query *tree, const List *key, const List *chosen);

/*
 * Given values of a source's captured columns, call back with each range of output times, or each
 * key, that they may touch; repeats are fine.  Semi-joins read other sources at a new snapshot.
 */
typedef void (*RangeCallback)(TimeRange range, void *arg);

extern void source_touched_times(const Source *source, const Rows *changes, RangeCallback callback,
								 void *arg);
extern void source_touched_keys(const Source *source, const Rows *changes, RowCallback callback,
								void *arg);

/* The same for any rows at all whose captured time is in a range.  Needs captured_is_time. */
extern void source_touched_by_range(const Source *source, TimeRange range, RangeCallback callback,
									void *arg);

#endif
