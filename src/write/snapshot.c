/*
 * snapshot.c
 *	  The strategy snapshot: close a key's open version, and add the new one.
 *
 * The changes are first gathered as rows: the query's columns, the time of the change, and where
 * the version to close is.  A change is never dated before the last one of its key, so versions do
 * not overlap, whatever the source's clock and as_of say.
 */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "catalog/options.h"
#include "util/text.h"
#include "write/accumulate.h"
#include "write/comparison.h"
#include "write/match.h"
#include "write/mirror.h"
#include "write/partition.h"
#include "write/target.h"

#define CHANGE_PLACE "t.tableoid AS \"incr relation\", t.ctid AS \"incr tid\""

/* An end this late stands for none, whatever valid_to_current is, as in an adopted table. */
#define NO_END "'9000-01-01'"

static const char *
meta(const Recipe *recipe, MetaColumn column)
{
	return quote_identifier(NameStr(recipe->history->meta[column]->attname));
}

static char *
as_version_time(const Recipe *recipe, const char *expr)
{
	return psprintf("(%s)::%s", expr,
					format_type_be_qualified(recipe->history->meta[META_VALID_FROM]->atttypid));
}

static char *
run_time(const Recipe *recipe, Moment as_of)
{
	return as_version_time(recipe,
						   psprintf("%s::pg_catalog.timestamptz",
									quote_literal_cstr(watermark_to_text(watermark_constant(
										TIMESTAMPTZOID, TimestampTzGetDatum(as_of.instant))))));
}

static const char *
open_end(const Recipe *recipe)
{
	const char *time = option_text(recipe->model, "valid_to_current");

	return time != NULL ? quote_literal_cstr(time) : "NULL";
}

char *
snapshot_is_open(const Recipe *recipe)
{
	const char *end = meta(recipe, META_VALID_TO);

	return psprintf("(t.%s IS NULL OR t.%s OPERATOR(pg_catalog.>=) " NO_END
					" OR t.%s OPERATOR(pg_catalog.=) %s)",
					end, end, end, open_end(recipe));
}

/* Its subject is the old end. */
static void
renew_open_ends(const Recipe *recipe, Adjustment *adjustment)
{
	const char *end = meta(recipe, META_VALID_TO);

	target_run(recipe,
			   psprintf("UPDATE %s SET %s = %s WHERE %s OPERATOR(pg_catalog.=) %s",
						sql_relation_name(recipe->model->relid), end, open_end(recipe), end,
						quote_literal_cstr(adjustment->subject)),
			   NULL, NULL);
}

/* The open end as a value of its column, which depends on the time zone too; NULL with none. */
static const char *
exact_open_end(const Recipe *recipe)
{
	const char *time = option_text(recipe->model, "valid_to_current");
	Oid type = getBaseType(recipe->history->meta[META_VALID_TO]->atttypid);
	const Const *value =
		time != NULL && axis_accepts_type(type) ? watermark_from_text(type, time) : NULL;

	return value != NULL ? watermark_to_text(value) : NULL;
}

/* Versions that were left with an old open end would count as closed, at that time. */
void
snapshot_compare(Comparison *comparison)
{
	const Applied *old = comparison_claim(comparison, APPLIED_OPEN_END, "");
	const char *wanted = exact_open_end(comparison->recipe);
	Adjustment adjustment = {
		.needed = true, .make = renew_open_ends, .record = {APPLIED_OPEN_END, "", wanted}};

	if (old != NULL && (wanted == NULL || strcmp(old->value, wanted) != 0))
	{
		adjustment.phrase =
			psprintf("end the open versions with %s", wanted != NULL ? wanted : "NULL");
		adjustment.subject = pstrdup(old->value);
	}
	comparison_add(comparison, old, adjustment);
}

/* dbt keeps this column as text. */
static const char *
is_deletion(const Recipe *recipe)
{
	if (recipe->history->meta[META_IS_DELETED] == NULL)
		return "false";
	return psprintf("(t.%s::pg_catalog.bool IS TRUE)", meta(recipe, META_IS_DELETED));
}

char *
snapshot_is_current(const Recipe *recipe)
{
	return psprintf("%s AND NOT %s", snapshot_is_open(recipe), is_deletion(recipe));
}

static char *
has_changed(const Recipe *recipe)
{
	const HistoryRecipe *history = recipe->history;
	const char *name;

	if (history->checked != NIL)
		return psprintf("%s AND %s", match_differs(recipe, history->checked),
						match_is_not_older(recipe));
	name = sql_column_names(recipe->query->columns, list_make1_int(history->updated_at));
	return psprintf("s.%s OPERATOR(pg_catalog.>) t.%s OR %s AND (t.%s IS NULL OR %s)", name, name,
					match_differs(recipe, list_make1_int(history->updated_at)), name,
					match_is_far_in_future(recipe, "t", history->updated_at));
}

/* When the new row s took effect, unless that is no later than the last change of its key. */
static char *
change_time(const Recipe *recipe, const char *now)
{
	AttrNumber updated_at = recipe->history->updated_at;
	const char *own;

	if (updated_at == InvalidAttrNumber)
		return psprintf("GREATEST(%s, \"incr last\")", now);
	own = as_version_time(recipe, match_columns(recipe, "s", list_make1_int(updated_at)));
	return psprintf("CASE WHEN NOT (%s) AND (%s OPERATOR(pg_catalog.>) \"incr last\") IS NOT FALSE"
					" THEN %s ELSE GREATEST(%s, \"incr last\") END",
					match_is_far_in_future(recipe, "s", updated_at), own, own, now);
}

static Rows *
find_changes(const Recipe *recipe, Delivery delivery, const KeyGroup *group)
{
	const char *table = sql_relation_name(recipe->model->relid);
	const char *last_change =
		psprintf("CASE WHEN t.ctid IS NOT NULL THEN t.%s ELSE"
				 " (SELECT pg_catalog.max(t.%s) FROM %s t WHERE %s) END",
				 meta(recipe, META_VALID_FROM), meta(recipe, META_VALID_TO), table, group->join);

	return target_collect(
		psprintf("SELECT %s, %s AS \"incr time\", \"incr relation\", \"incr tid\" FROM"
				 " (SELECT s.*, %s AS \"incr last\", " CHANGE_PLACE
				 "  FROM (SELECT * FROM incr_rows WHERE %s) s LEFT JOIN %s t ON %s AND %s"
				 "  WHERE t.ctid IS NULL OR %s OR (%s) OFFSET 0) s",
				 match_columns(recipe, "s", NIL),
				 change_time(recipe, run_time(recipe, delivery.as_of)),
				 target_is_empty(recipe->model) ? as_version_time(recipe, "NULL") : last_change,
				 group->filter, table, group->join, snapshot_is_open(recipe), is_deletion(recipe),
				 has_changed(recipe)),
		delivery.rows);
}

static Rows *
find_departures(const Recipe *recipe, Delivery delivery)
{
	return target_collect(
		psprintf("SELECT %s, GREATEST(%s, t.%s) AS \"incr time\", " CHANGE_PLACE
				 " FROM %s t WHERE %s AND %s",
				 match_columns(recipe, "t", NIL), run_time(recipe, delivery.as_of),
				 meta(recipe, META_VALID_FROM), sql_relation_name(recipe->model->relid),
				 snapshot_is_current(recipe), match_is_absent(recipe, delivery.present)),
		delivery.present);
}

static int64
run_over(const Recipe *recipe, const char *sql, const Rows *changes)
{
	if (rows_count(changes) == 0)
		return 0;
	return (int64) target_run(recipe, sql, NULL, SQL_TABLES({"incr_rows", changes}))->count;
}

/* The address is in the last column. */
static void
count_addressed(TupleTableSlot *change, void *count)
{
	*(int64 *) count += !slot_attisnull(change, change->tts_tupleDescriptor->natts);
}

static int64
close_versions(const Recipe *recipe, const Rows *changes)
{
	const char *sql =
		psprintf("UPDATE %s t SET %s = s.\"incr time\" FROM incr_rows s"
				 " WHERE t.ctid OPERATOR(pg_catalog.=) s.\"incr tid\""
				 " AND t.tableoid OPERATOR(pg_catalog.=) s.\"incr relation\"",
				 sql_relation_name(recipe->model->relid), meta(recipe, META_VALID_TO));
	int64 count = 0;

	rows_scan(changes, count_addressed, &count);
	if (count > 0)
		target_check_count(recipe, run_over(recipe, sql, changes), count);
	return count;
}

static const char *
meta_value(const Recipe *recipe, MetaColumn column, bool deleted)
{
	switch (column)
	{
		case META_VALID_TO:
			return open_end(recipe);
		case META_IS_DELETED:
			return deleted ? "'True'" : "'False'";
		case META_SCD_ID:
			return "pg_catalog.md5(ROW(s.*)::pg_catalog.text)";
		default:
			return "s.\"incr time\"";
	}
}

static int64
add_versions(const Recipe *recipe, const Rows *changes, bool deleted)
{
	List *names = list_make1(sql_column_names(recipe->query->columns, NIL));
	List *values = list_make1(match_columns(recipe, "s", NIL));

	for (MetaColumn column = 0; column < META_COLUMNS; column++)
	{
		if (recipe->history->meta[column] == NULL)
			continue;
		names = lappend(names, pstrdup(meta(recipe, column)));
		values = lappend(values, pstrdup(meta_value(recipe, column, deleted)));
	}
	partition_provide_rows(recipe, changes);
	return run_over(recipe,
					psprintf("INSERT INTO %s (%s) SELECT %s FROM incr_rows s",
							 sql_relation_name(recipe->model->relid), text_join(names, ", "),
							 text_join(values, ", ")),
					changes);
}

static RowCounts
write_changes(const Recipe *recipe, Rows *changes, bool deleted)
{
	RowCounts counts = {.updated = close_versions(recipe, changes)};

	if (!deleted || option_is(recipe->model, "hard_deletes", "new_record"))
		counts.inserted = add_versions(recipe, changes, deleted);
	rows_free(changes);
	return counts;
}

RowCounts
snapshot_write(const Recipe *recipe, Delivery delivery)
{
	RowCounts counts = {0};
	ListCell *cell;

	if (delivery.present != NULL)
	{
		Rows *departures = find_departures(recipe, delivery);

		if (rows_count(departures) > 0)
			mirror_check_removal(recipe->model,
								 (RemovalLimit){target_count(
									 recipe, (Slice){.stored = snapshot_is_current(recipe)})},
								 rows_count(departures));
		counts = write_changes(recipe, departures, true);
	}
	foreach (cell, match_groups(recipe, delivery.rows))
		row_counts_add(&counts,
					   write_changes(recipe, find_changes(recipe, delivery, lfirst(cell)), false));
	return counts;
}
