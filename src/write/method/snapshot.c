/*
 * snapshot.c
 *	  The strategy snapshot: close a key's open version, and add the new one.
 *
 * The changes are first gathered as rows: the query's columns, when the new version starts and
 * ends, and where the version to close is.  A key's latest change is never dated before its last
 * stored one, so versions do not overlap, whatever the source's clock and as_of say.
 */
#include "postgres.h"

#include "relation/partition/partition.h"
#include "relation/target.h"
#include "util/strings.h"
#include "write/method/history.h"
#include "write/method/join_clause.h"

#define CHANGE_PLACE "t.tableoid AS \"incr relation\", t.ctid AS \"incr tid\""

/* An end this late stands for none, whatever valid_to_current is, as in an adopted table. */
#define NO_END "'9000-01-01'"

static const char *
meta(const CompiledModel *compiled, MetaColumn column)
{
	return quote_identifier(NameStr(compiled->history->meta[column]->attname));
}

static char *
as_version_time(const CompiledModel *compiled, const char *expr)
{
	return psprintf("(%s)::%s", expr,
					format_type_be_qualified(compiled->history->meta[META_VALID_FROM]->atttypid));
}

static char *
run_time(const CompiledModel *compiled, ZonedTime as_of)
{
	return as_version_time(compiled,
						   psprintf("%s::pg_catalog.timestamptz",
									quote_literal_cstr(watermark_to_text(watermark_constant(
										TIMESTAMPTZOID, TimestampTzGetDatum(as_of.instant))))));
}

static const char *
open_end(const CompiledModel *compiled)
{
	const char *time = compiled->model->options.valid_to_current;

	return time != NULL ? quote_literal_cstr(time) : "NULL";
}

char *
snapshot_is_open(const CompiledModel *compiled)
{
	const char *end = meta(compiled, META_VALID_TO);

	return psprintf("(t.%s IS NULL OR t.%s OPERATOR(pg_catalog.>=) " NO_END
					" OR t.%s OPERATOR(pg_catalog.=) %s)",
					end, end, end, open_end(compiled));
}

/* dbt keeps this column as text. */
static const char *
is_deletion(const CompiledModel *compiled)
{
	if (compiled->history->meta[META_IS_DELETED] == NULL)
		return "false";
	return psprintf("(t.%s::pg_catalog.bool IS TRUE)", meta(compiled, META_IS_DELETED));
}

static char *
snapshot_is_current(const CompiledModel *compiled)
{
	return psprintf("%s AND NOT %s", snapshot_is_open(compiled), is_deletion(compiled));
}

static char *
has_changed(const CompiledModel *compiled)
{
	const HistoryInfo *history = compiled->history;
	const char *name;

	if (history->checked != NIL)
		return psprintf("%s AND %s", join_clause_differs(compiled, history->checked),
						join_clause_is_not_older(compiled));
	name = sql_column_names(compiled->query->columns, list_make1_int(history->updated_at));
	return psprintf("s.%s OPERATOR(pg_catalog.>) t.%s OR %s AND (t.%s IS NULL OR %s)", name, name,
					join_clause_differs(compiled, list_make1_int(history->updated_at)), name,
					join_clause_is_far_in_future(compiled, "t", history->updated_at));
}

/* When the new row s took effect, unless that is no later than the last change of its key. */
static char *
change_time(const CompiledModel *compiled, const char *now)
{
	AttrNumber updated_at = compiled->history->updated_at;
	const char *own;

	if (updated_at == InvalidAttrNumber)
		return psprintf("GREATEST(%s, \"incr last\")", now);
	own = as_version_time(compiled, join_clause_columns(compiled, "s", list_make1_int(updated_at)));
	return psprintf("CASE WHEN NOT (%s) AND (%s OPERATOR(pg_catalog.>) \"incr last\") IS NOT FALSE"
					" THEN %s ELSE GREATEST(%s, \"incr last\") END",
					join_clause_is_far_in_future(compiled, "s", updated_at), own, own, now);
}

static Rows *
find_changes(const CompiledModel *compiled, WriteContext context, const KeyGroup *group)
{
	const char *table = sql_relation_name(compiled->model->relid);
	const char *last_change = psprintf("CASE WHEN t.ctid IS NOT NULL THEN t.%s ELSE"
									   " (SELECT pg_catalog.max(t.%s) FROM %s t WHERE %s) END",
									   meta(compiled, META_VALID_FROM),
									   meta(compiled, META_VALID_TO), table, group->join);

	return target_collect(
		psprintf("SELECT %s, %s AS \"incr time\", %s AS \"incr end\", \"incr relation\", \"incr "
				 "tid\" FROM"
				 " (SELECT s.*, %s AS \"incr last\", " CHANGE_PLACE
				 "  FROM (SELECT * FROM incr_rows WHERE %s) s LEFT JOIN %s t ON %s AND %s"
				 "  WHERE t.ctid IS NULL OR %s OR (%s) OFFSET 0) s",
				 join_clause_columns(compiled, "s", NIL),
				 change_time(compiled, run_time(compiled, context.as_of)),
				 as_version_time(compiled, "NULL"),
				 target_is_empty(compiled->model) ? as_version_time(compiled, "NULL") : last_change,
				 group->filter, table, group->join, snapshot_is_open(compiled),
				 is_deletion(compiled), has_changed(compiled)),
		context.rows);
}

static Rows *
find_departures(const CompiledModel *compiled, WriteContext context)
{
	return target_collect(
		psprintf("SELECT %s, GREATEST(%s, t.%s) AS \"incr time\", %s AS \"incr end\", " CHANGE_PLACE
				 " FROM %s t WHERE %s AND %s",
				 join_clause_columns(compiled, "t", NIL), run_time(compiled, context.as_of),
				 meta(compiled, META_VALID_FROM), as_version_time(compiled, "NULL"),
				 sql_relation_name(compiled->model->relid), snapshot_is_current(compiled),
				 join_clause_is_absent(compiled, context.present)),
		context.present);
}

static int64
run_over(const CompiledModel *compiled, const char *sql, const Rows *changes)
{
	if (rows_count(changes) == 0)
		return 0;
	return (int64) target_run(compiled, sql, NULL, SQL_TABLES({"incr_rows", changes}))->count;
}

static int64
close_versions(const CompiledModel *compiled, const Rows *changes)
{
	const char *sql =
		psprintf("UPDATE %s t SET %s = s.\"incr time\" FROM incr_rows s"
				 " WHERE t.ctid OPERATOR(pg_catalog.=) s.\"incr tid\""
				 " AND t.tableoid OPERATOR(pg_catalog.=) s.\"incr relation\"",
				 sql_relation_name(compiled->model->relid), meta(compiled, META_VALID_TO));
	int64 count = 0;

	/* The address of the version to close is in the last column. */
	foreach_row (change, changes)
		count += !change->tts_isnull[changes->desc->natts - 1];
	if (count > 0)
		target_check_count(compiled, run_over(compiled, sql, changes), count);
	return count;
}

static const char *
meta_value(const CompiledModel *compiled, MetaColumn column, bool deleted)
{
	switch (column)
	{
		case META_VALID_TO:
			return psprintf("COALESCE(s.\"incr end\"::%s, %s)",
							format_type_be_qualified(compiled->history->meta[column]->atttypid),
							open_end(compiled));
		case META_IS_DELETED:
			return deleted ? "'True'" : "'False'";
		case META_SCD_ID:
			return "pg_catalog.md5(ROW(s.*)::pg_catalog.text)";
		default:
			return "s.\"incr time\"";
	}
}

static int64
add_versions(const CompiledModel *compiled, const Rows *changes, bool deleted)
{
	List *names = list_make1(sql_column_names(compiled->query->columns, NIL));
	List *values = list_make1(join_clause_columns(compiled, "s", NIL));

	for (MetaColumn column = 0; column < META_COLUMNS; column++)
	{
		if (compiled->history->meta[column] == NULL)
			continue;
		names = lappend(names, pstrdup(meta(compiled, column)));
		values = lappend(values, pstrdup(meta_value(compiled, column, deleted)));
	}
	partition_provide_rows(compiled, changes);
	return run_over(compiled,
					psprintf("INSERT INTO %s (%s) SELECT %s FROM incr_rows s",
							 sql_relation_name(compiled->model->relid), text_join(names, ", "),
							 text_join(values, ", ")),
					changes);
}

static RowCounts
write_changes(const CompiledModel *compiled, Rows *changes, bool deleted)
{
	RowCounts counts = {.updated = close_versions(compiled, changes)};

	if (!deleted || compiled->model->options.hard_deletes == HARD_DELETES_NEW_RECORD)
		counts.inserted = add_versions(compiled, changes, deleted);
	rows_free(changes);
	return counts;
}

/*
 * The changes in a log that a version can be made of: all that are older than their key's latest.
 * If a later updated_at is what makes a change, the latest row must be later by that too.
 */
static Rows *
earlier_changes(const CompiledModel *compiled, const Rows *rows)
{
	const HistoryInfo *history = compiled->history;
	const char *is_earlier = "true";

	if (history->checked == NIL)
	{
		const char *name = sql_column_names(rows->desc, list_make1_int(history->updated_at));

		is_earlier =
			psprintf("%s OPERATOR(pg_catalog.<) pg_catalog.first_value(%s) OVER w", name, name);
	}
	return target_collect(
		psprintf(
			"SELECT %s FROM (SELECT *, pg_catalog.rank() OVER w OPERATOR(pg_catalog.>) 1 AND %s"
			" AS \"incr earlier\" FROM incr_rows WINDOW w AS (PARTITION BY %s ORDER BY %s)) s"
			" WHERE \"incr earlier\"",
			join_clause_columns(compiled, "s", NIL), is_earlier,
			sql_column_names(rows->desc, history->key), history->order),
		rows);
}

/* SQL for where a change s of a log belongs among the stored versions t of its key. */
typedef struct LogPlace
{
	const char *time;
	const char *is_in_force; /* t is the version that s follows */
	const char *end;		 /* of that stretch of time; NULL if it is open */
	const char *is_new;
} LogPlace;

/* A change with a time of its own also finds its place between two stored versions. */
static LogPlace
place_by_time(const CompiledModel *compiled, const char *versions)
{
	List *updated_at = list_make1_int(compiled->history->updated_at);
	const char *time = as_version_time(compiled, join_clause_columns(compiled, "s", updated_at));
	const char *start = meta(compiled, META_VALID_FROM);
	const char *end = meta(compiled, META_VALID_TO);

	return (LogPlace){
		.time = time,
		.is_in_force =
			psprintf("t.%s OPERATOR(pg_catalog.<) %s AND (%s OR t.%s OPERATOR(pg_catalog.>) %s)",
					 start, time, snapshot_is_open(compiled), end, time),
		.end = psprintf("CASE WHEN t.ctid IS NULL THEN (SELECT pg_catalog.min(t.%s) %s"
						" AND t.%s OPERATOR(pg_catalog.>) %s) WHEN %s IS NOT TRUE THEN %s END",
						start, versions, start, time, snapshot_is_open(compiled),
						as_version_time(compiled, psprintf("t.%s", end))),
		.is_new = psprintf(
			"NOT (%s) AND NOT EXISTS (SELECT %s AND t.%s OPERATOR(pg_catalog.=) %s)"
			" AND NOT EXISTS (SELECT %s AND %s)",
			join_clause_is_far_in_future(compiled, "s", compiled->history->updated_at), versions,
			start, time, versions, join_clause_equality(compiled, compiled->history->updated_at))};
}

/* The others all start at the time of the run, so their versions last for no time. */
static LogPlace
place_by_watermark(const CompiledModel *compiled, const char *versions, ZonedTime as_of)
{
	const char *name = quote_identifier(compiled->history->watermark->name);

	return (LogPlace){
		.time = psprintf(
			"GREATEST(%s, (SELECT pg_catalog.max(CASE WHEN %s THEN t.%s ELSE %s END) %s))",
			run_time(compiled, as_of), snapshot_is_open(compiled), meta(compiled, META_VALID_FROM),
			as_version_time(compiled, psprintf("t.%s", meta(compiled, META_VALID_TO))), versions),
		.is_in_force = snapshot_is_open(compiled),
		.end = as_version_time(compiled, "NULL"),
		.is_new = psprintf("NOT EXISTS (SELECT %s AND t.%s OPERATOR(pg_catalog.>=) s.%s)", versions,
						   name, name)};
}

/*
 * The changes that follow one stored version are numbered, the latest first.  Each that differs
 * from the one before it starts a version, which lasts until the next does.
 */
static Rows *
find_log_changes(const CompiledModel *compiled, WriteContext context, const KeyGroup *group,
				 bool only_past)
{
	const HistoryInfo *history = compiled->history;
	const char *table = sql_relation_name(compiled->model->relid);
	const char *versions = psprintf("FROM %s t WHERE %s", table, group->join);
	const char *key = sql_column_names(compiled->query->columns, history->key);
	LogPlace place = history->updated_at != InvalidAttrNumber
						 ? place_by_time(compiled, versions)
						 : place_by_watermark(compiled, versions, context.as_of);
	const char *placed =
		psprintf("SELECT s.*, %s AS \"incr time\", %s AS \"incr until\", " CHANGE_PLACE ","
				 " t.ctid IS NULL OR %s OR (%s) AS \"incr differs\""
				 " FROM (SELECT * FROM incr_rows WHERE %s) s LEFT JOIN %s t ON %s AND %s WHERE %s",
				 place.time, place.end, is_deletion(compiled), has_changed(compiled), group->filter,
				 table, group->join, place.is_in_force, place.is_new);

	return target_collect(
		psprintf("WITH c AS (SELECT *, pg_catalog.row_number() OVER w AS \"incr n\","
				 "  pg_catalog.dense_rank() OVER (ORDER BY %s, \"incr until\") AS \"incr chain\""
				 "  FROM (%s) s WHERE %s"
				 "  WINDOW w AS (PARTITION BY %s, \"incr until\" ORDER BY \"incr time\" DESC, %s))"
				 " SELECT %s, \"incr time\","
				 "  pg_catalog.lead(\"incr time\", 1, \"incr until\") OVER w AS \"incr end\","
				 "  \"incr relation\", CASE pg_catalog.row_number() OVER w WHEN 1 THEN \"incr "
				 "tid\" END AS \"incr tid\""
				 " FROM (SELECT s.* FROM c s LEFT JOIN c t"
				 "  ON t.\"incr chain\" OPERATOR(pg_catalog.=) s.\"incr chain\""
				 "  AND t.\"incr n\" OPERATOR(pg_catalog.=) (s.\"incr n\" OPERATOR(pg_catalog.+) 1)"
				 "  WHERE CASE WHEN t.\"incr n\" IS NULL THEN s.\"incr differs\" ELSE %s END) s"
				 " WINDOW w AS (PARTITION BY \"incr chain\" ORDER BY \"incr n\" DESC)",
				 key, placed, only_past ? "\"incr until\" IS NOT NULL" : "true", key,
				 history->order, join_clause_columns(compiled, "s", NIL), has_changed(compiled)),
		context.rows);
}

static RowCounts
write_log_changes(const CompiledModel *compiled, WriteContext context, bool only_past)
{
	RowCounts counts = {0};
	ListCell *cell;

	foreach (cell, join_clause_groups(compiled, context.rows))
		row_counts_add(&counts,
					   write_changes(compiled,
									 find_log_changes(compiled, context, lfirst(cell), only_past),
									 false));
	return counts;
}

/* Add a version for each change that a log has before a key's latest. */
static RowCounts
snapshot_write_log(const CompiledModel *compiled, WriteContext context, const Rows *latest)
{
	RowCounts counts = {0};

	/* That option says that only the first row of a key counts. */
	if (compiled->model->options.dedup_order_by != NULL)
		return counts;
	if (latest != context.rows)
	{
		Rows *earlier = earlier_changes(compiled, context.rows);

		context.rows = earlier;
		counts = write_log_changes(compiled, context, false);
		rows_free(earlier);
	}

	/*
	 * If the log has forgotten a key's later changes, its latest row may be an earlier change too.
	 */
	context.rows = latest;
	if (context.has_late && compiled->history->updated_at != InvalidAttrNumber)
		row_counts_add(&counts, write_log_changes(compiled, context, true));
	return counts;
}

static RowCounts
snapshot_write(const CompiledModel *compiled, WriteContext context)
{
	RowCounts counts = {0};
	ListCell *cell;

	if (context.present != NULL)
	{
		Rows *departures = find_departures(compiled, context);

		if (rows_count(departures) > 0)
			max_delete_check(compiled->model,
							 (DeleteLimit){target_count(
								 compiled, (Slice){.stored = snapshot_is_current(compiled)})},
							 rows_count(departures));
		counts = write_changes(compiled, departures, true);
	}
	foreach (cell, join_clause_groups(compiled, context.rows))
		row_counts_add(
			&counts, write_changes(compiled, find_changes(compiled, context, lfirst(cell)), false));
	return counts;
}

const WriteRoutine snapshot_routine = {history_write, .write_latest = snapshot_write,
									   .write_earlier = snapshot_write_log,
									   .is_current = snapshot_is_current};
