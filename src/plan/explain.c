/*
 * explain.c
 *	  How each source of a model is tracked and read.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "utils/lsyscache.h"

#include "catalog/ledger.h"
#include "catalog/options.h"
#include "plan/explain.h"
#include "plan/tracking.h"
#include "slice/moment.h"
#include "util/text.h"

/* The relations that are left in the plan for the latest batch with rows, or for the whole query.
 */
static List *
planned_relations(const Recipe *recipe)
{
	Slice slice = {0};

	if (recipe->calendar != NULL)
	{
		Moment now =
			moment_of_instant(GetCurrentTimestamp(), option_text(recipe->model, "timezone"));
		TimePoint latest = ledger_latest_batch(recipe->model->id);

		slice.ranges = rangeset_of(
			calendar_batch(recipe->calendar,
						   latest != AXIS_END ? latest : moment_to_point(now, recipe->calendar)));
	}
	return sql_plan_tree(recipe_restrict(recipe, slice))->relationOids;
}

static void
count_partitions(SourceReport *report, const List *planned)
{
	ListCell *cell;

	if (get_rel_relkind(report->relid) != RELKIND_PARTITIONED_TABLE)
		return;
	foreach (cell, find_all_inheritors(report->relid, AccessShareLock, NULL))
	{
		if (get_rel_relkind(lfirst_oid(cell)) == RELKIND_PARTITIONED_TABLE)
			continue;
		report->partitions++;
		report->partitions_scanned += list_member_oid(planned, lfirst_oid(cell));
	}
}

static const BlindSpot *
find_blind_spot(const Tracking *tracking, const Source *source)
{
	const ListCell *cell;

	foreach (cell, tracking->blind_spots)
	{
		if (((BlindSpot *) lfirst(cell))->source == source)
			return lfirst(cell);
	}
	return NULL;
}

static SourceReport *
report_source(const Tracking *tracking, const Source *source, const List *planned)
{
	SourceReport *report = palloc0(sizeof(SourceReport));
	const BlindSpot *spot = find_blind_spot(tracking, source);
	List *advice = list_copy(source->advice);

	report->relid = source->relid;
	report->filter = source->filter;
	if (list_member_ptr(tracking->tracked, source))
		report->tracking = psprintf("tracked: %s", source->route);
	else
		report->tracking = spot != NULL ? psprintf("not tracked: %s", spot->reason) : "not tracked";
	if (spot != NULL && spot->hint != NULL)
		advice = lappend(advice, spot->hint);
	report->advice = advice != NIL ? text_join(advice, "\n") : NULL;
	count_partitions(report, planned);
	return report;
}

List *
explain_sources(const Recipe *recipe)
{
	const Tracking *tracking = tracking_assess(recipe);
	const char *unstable = query_why_unstable(recipe->query);
	List *planned = planned_relations(recipe);
	List *reports = NIL;
	ListCell *cell;

	foreach (cell, tracking->sources)
		reports = lappend(reports, report_source(tracking, lfirst(cell), planned));
	if (unstable != NULL)
	{
		SourceReport *report = palloc0(sizeof(SourceReport));

		report->tracking = psprintf("not tracked: %s", unstable);
		report->filter = "read whole: no filter reaches into a function";
		reports = lappend(reports, report);
	}
	return reports;
}
