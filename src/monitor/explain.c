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
assess_pruning(const CompiledModel *compiled)
{
	Slice slice = {0};

	if (compiled->calendar != NULL)
	{
		ZonedTime now =
			zoned_time_of_instant(GetCurrentTimestamp(), option_text(compiled->model, "timezone"));
		TimePoint latest = batch_state_latest_batch(compiled->model->id);

		slice.ranges = rangeset_of(calendar_batch(
			compiled->calendar,
			latest != AXIS_END ? latest : zoned_time_to_point(now, compiled->calendar)));
	}
	return pruning_assess(compiled_restrict(compiled, slice));
}

/* NULL if some partitions are pruned, or if the query as a whole has no reason to prune any. */
static char *
pruning_warning(const CompiledModel *compiled, const Pruning *pruning)
{
	if (pruning->partitions < 2 || pruning->scanned < pruning->partitions)
		return NULL;
	if (pruning->obstacle != NULL)
		return psprintf("All %d partitions are scanned, since the condition %s cannot prune them. "
						"Compare the bare column with a value.",
						pruning->partitions, pruning->obstacle);
	if (compiled->calendar == NULL)
		return NULL;
	return psprintf("Each batch scans all %d partitions, since nothing narrows down their key, %s.",
					pruning->partitions, pg_get_partkeydef_columns(pruning->relid, true));
}

/* Returns a warning, or NULL. */
static char *
count_partitions(SourceReport *report, const CompiledModel *compiled, const List *prunings)
{
	const ListCell *cell;

	foreach (cell, prunings)
	{
		const Pruning *pruning = lfirst(cell);

		if (pruning->relid != report->relid)
			continue;
		report->partitions = pruning->partitions;
		report->partitions_scanned = pruning->scanned;
		return pruning_warning(compiled, pruning);
	}

	/* The planner found no use for it. */
	if (get_rel_relkind(report->relid) == RELKIND_PARTITIONED_TABLE)
		report->partitions = plan_scans_count_partitions(report->relid);
	return NULL;
}

static const UntrackedInput *
find_blind_spot(const Tracking *tracking, const Source *source)
{
	const ListCell *cell;

	foreach (cell, tracking->blind_spots)
	{
		if (((UntrackedInput *) lfirst(cell))->source == source)
			return lfirst(cell);
	}
	return NULL;
}

static SourceReport *
report_source(const CompiledModel *compiled, const Tracking *tracking, const Source *source,
			  const List *prunings)
{
	SourceReport *report = palloc0(sizeof(SourceReport));
	const UntrackedInput *spot = find_blind_spot(tracking, source);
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
	warning = count_partitions(report, compiled, prunings);
	if (warning != NULL)
		advice = lappend(advice, warning);
	report->advice = advice != NIL ? text_join(advice, "\n") : NULL;
	return report;
}

List *
explain_sources(const CompiledModel *compiled)
{
	const Tracking *tracking = tracking_assess(compiled);
	const char *unstable =
		tracking->clock != NULL ? tracking->clock->unstable : query_why_unstable(compiled->query);
	List *prunings = assess_pruning(compiled);
	List *reports = NIL;
	ListCell *cell;

	foreach (cell, tracking->sources)
		reports = lappend(reports, report_source(compiled, tracking, lfirst(cell), prunings));
	if (unstable != NULL)
	{
		SourceReport *report = palloc0(sizeof(SourceReport));

		report->tracking = psprintf("not tracked: %s", unstable);
		report->filter = "read whole: no filter reaches into a function";
		reports = lappend(reports, report);
	}
	return reports;
}
