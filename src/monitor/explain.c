/*
 * explain.c
 *	  How each source of a model is tracked and read.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

#include "analyze/clock/uses.h"
#include "catalog/options/options.h"
#include "catalog/state/batch_state.h"
#include "instrument/plan_scans.h"
#include "monitor/explain.h"
#include "monitor/pruning.h"
#include "plan/invalidation.h"
#include "slice/timestamp.h"
#include "util/strings.h"

/* For the latest batch with rows, or for the whole query. */
static List *
assess_pruning(const Recipe *recipe)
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
	return pruning_assess(recipe_restrict(recipe, slice));
}

/* NULL if some partitions are pruned, or if the query as a whole has no reason to prune any. */
static char *
pruning_warning(const Recipe *recipe, const Pruning *pruning)
{
	if (pruning->partitions < 2 || pruning->scanned < pruning->partitions)
		return NULL;
	if (pruning->obstacle != NULL)
		return psprintf("All %d partitions are scanned, since the condition %s cannot prune them. "
						"Compare the bare column with a value.",
						pruning->partitions, pruning->obstacle);
	if (recipe->calendar == NULL)
		return NULL;
	return psprintf("Each batch scans all %d partitions, since nothing narrows down their key, %s.",
					pruning->partitions, pg_get_partkeydef_columns(pruning->relid, true));
}

/* Returns a warning, or NULL. */
static char *
count_partitions(SourceReport *report, const Recipe *recipe, const List *prunings)
{
	const ListCell *cell;

	foreach (cell, prunings)
	{
		const Pruning *pruning = lfirst(cell);

		if (pruning->relid != report->relid)
			continue;
		report->partitions = pruning->partitions;
		report->partitions_scanned = pruning->scanned;
		return pruning_warning(recipe, pruning);
	}

	/* The planner found no use for it. */
	if (get_rel_relkind(report->relid) == RELKIND_PARTITIONED_TABLE)
		report->partitions = scans_count_partitions(report->relid);
	return NULL;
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
report_source(const Recipe *recipe, const Tracking *tracking, const Source *source,
			  const List *prunings)
{
	SourceReport *report = palloc0(sizeof(SourceReport));
	const BlindSpot *spot = find_blind_spot(tracking, source);
	List *advice = list_copy(source->advice);
	char *warning;

	report->relid = source->relid;
	report->filter = source->filter;
	if (list_member_ptr(tracking->tracked, source))
		report->tracking = psprintf("tracked: %s", source->route);
	else
		report->tracking = spot != NULL ? psprintf("not tracked: %s", spot->reason) : "not tracked";
	if (spot != NULL && spot->hint != NULL)
		advice = lappend(advice, spot->hint);
	warning = count_partitions(report, recipe, prunings);
	if (warning != NULL)
		advice = lappend(advice, warning);
	report->advice = advice != NIL ? text_join(advice, "\n") : NULL;
	return report;
}

List *
explain_sources(const Recipe *recipe)
{
	const Tracking *tracking = tracking_assess(recipe);
	const char *unstable =
		tracking->clock != NULL ? tracking->clock->unstable : query_why_unstable(recipe->query);
	List *prunings = assess_pruning(recipe);
	List *reports = NIL;
	ListCell *cell;

	foreach (cell, tracking->sources)
		reports = lappend(reports, report_source(recipe, tracking, lfirst(cell), prunings));
	if (unstable != NULL)
	{
		SourceReport *report = palloc0(sizeof(SourceReport));

		report->tracking = psprintf("not tracked: %s", unstable);
		report->filter = "read whole: no filter reaches into a function";
		reports = lappend(reports, report);
	}
	return reports;
}
