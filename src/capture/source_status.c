/*
 * source_status.c
 *	  Telling, without a model's query, whether its next run will find what fired no trigger.
 *
 * A run compares the states with what the analyzed query reads.  This goes the other way, from the
 * states to the catalogs, which is quick and takes no lock on a source.  No run relies on it.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_class.h"
#include "catalog/pg_rewrite.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "common/hashfn.h"
#include "rewrite/rewriteSupport.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "capture/catalog_digest.h"
#include "capture/inheritance.h"
#include "capture/source_state.h"
#include "capture/source_status.h"
#include "capture/trigger.h"
#include "capture/write_guard.h"
#include "catalog/state/source_state.h"
#include "catalog/state/watermark.h"
#include "util/citus.h"
#include "util/compat.h"

/* The link of a relation's state has a bit for ONLY, and one for each column that is read. */
#define LINK_ONLY 1
#define LINK_COLUMNS 63

typedef struct StatusCheck
{
	const Model *model;
	SourceState **leaves; /* by source and object */
	int leaf_count;
	Bitmapset *met; /* those of them that are still part of their source */
} StatusCheck;

static Bitmapset *
linked_columns(uint64 link)
{
	Bitmapset *columns = NULL;

	for (int column = 1; column <= LINK_COLUMNS; column++)
	{
		if (link & (UINT64CONST(1) << column))
			columns = bms_add_member(columns, column);
	}
	return columns;
}

/* Of its name, and its definition or the columns in a link; DIGEST_UNSURE if it is gone. */
static uint64
relation_digest(Oid relid, uint64 link)
{
	const char *name = get_rel_name(relid);
	HeapTuple rule = get_rel_relkind(relid) == RELKIND_VIEW
						 ? SearchSysCache2(RULERELNAME, ObjectIdGetDatum(relid),
										   CStringGetDatum(ViewSelectRuleName))
						 : NULL;
	uint64 digest = get_rel_namespace(relid);

	if (HeapTupleIsValid(rule))
	{
		bool isnull;
		const char *tree =
			DatumGetPointer(SysCacheGetAttr(RULERELNAME, rule, Anum_pg_rewrite_ev_action, &isnull));

		digest = hash_bytes_extended((const unsigned char *) VARDATA_ANY(tree),
									 (int) VARSIZE_ANY_EXHDR(tree), digest);
		ReleaseSysCache(rule);
	}
	else
		digest = digest_columns(digest, relid, linked_columns(link), NULL);
	return name != NULL ? digest_text(digest, name) : DIGEST_UNSURE;
}

static uint64
link_of(Oid relid, const List *sources)
{
	uint64 link = 0;
	const ListCell *cell;

	foreach (cell, sources)
	{
		const Source *source = lfirst(cell);
		int column = 0;

		if (source->relid != relid)
			continue;
		link = source->inherit ? 0 : LINK_ONLY;
		while ((column = bms_next_member(source->read, column)) > 0 && column <= LINK_COLUMNS)
			link |= UINT64CONST(1) << column;
	}
	return link;
}

void
source_status_record(const Model *model, const List *relations, const List *sources)
{
	List *unrecorded = list_delete_oid(list_copy(relations), model->relid);
	ListCell *cell;

	if (!model->strategy->stored && model->options.tests == NULL)
		return;
	foreach (cell, source_state_list(model->version_id, SOURCE_STATE_RELATION, InvalidOid))
	{
		const SourceState *state = lfirst(cell);

		if (list_member_oid(unrecorded, state->object) &&
			state->link == link_of(state->object, sources) &&
			state->digest == relation_digest(state->object, state->link))
			unrecorded = list_delete_oid(unrecorded, state->object);
		else
			source_state_remove(state);
	}
	foreach (cell, unrecorded)
	{
		uint64 link = link_of(lfirst_oid(cell), sources);

		source_state_add(model->version_id,
						 &(SourceState){.kind = SOURCE_STATE_RELATION,
										.object = lfirst_oid(cell),
										.digest = relation_digest(lfirst_oid(cell), link),
										.link = link,
										.claimed = true,
										.bounds = BOUNDS_UNKNOWN});
	}
}

static char *
check_relation(const SourceState *state)
{
	uint64 digest = relation_digest(state->object, state->link);

	if (digest == state->digest)
		return NULL;
	if (digest == DIGEST_UNSURE)
		return "a table or view that it read was dropped or replaced";
	return psprintf(get_rel_relkind(state->object) == RELKIND_VIEW
						? "view %s was redefined or renamed"
						: "%s was renamed, or a column of it that is read was changed",
					sql_relation_name(state->object));
}

/* False if that cannot be told at once. */
static bool
has_no_pages(const InheritanceMember *leaf)
{
	Relation table;
	bool empty;

	if (leaf->kind != RELKIND_RELATION || !ConditionalLockRelationOid(leaf->relid, AccessShareLock))
		return false;
	table = table_open(leaf->relid, NoLock);
	empty = RelationGetNumberOfBlocks(table) == 0;
	table_close(table, AccessShareLock);
	return empty;
}

static bool
always_fires(Oid trigger)
{
	Relation catalog = table_open(TriggerRelationId, AccessShareLock);
	HeapTuple row = get_catalog_object_by_oid(catalog, Anum_pg_trigger_oid, trigger);

	table_close(catalog, AccessShareLock);
	return row != NULL && ((Form_pg_trigger) GETSTRUCT(row))->tgenabled == TRIGGER_FIRES_ALWAYS;
}

static int
compare_leaves(const void *a, const void *b)
{
	const SourceState *left = *(SourceState *const *) a;
	const SourceState *right = *(SourceState *const *) b;

	if (left->source != right->source)
		return left->source < right->source ? -1 : 1;
	return (left->object > right->object) - (left->object < right->object);
}

static char *
check_leaf(StatusCheck *check, Oid source, const InheritanceMember *leaf, const TriggerSpec *spec)
{
	const SourceState *key = &(SourceState){.source = source, .object = leaf->relid};
	SourceState **state =
		bsearch(&key, check->leaves, check->leaf_count, sizeof(SourceState *), compare_leaves);
	FoundTrigger trigger;

	if (state == NULL)
		return has_no_pages(leaf)
				   ? NULL
				   : psprintf("%s has a new partition or child, %s", sql_relation_name(source),
							  sql_relation_name(leaf->relid));
	check->met = bms_add_member(check->met, (int) (state - check->leaves));

	trigger = trigger_find(leaf->relid, spec);
	if ((*state)->digest == source_state_leaf_digest(leaf, &trigger, !trigger.fires_on_delete))
		return NULL;
	if (!OidIsValid(trigger.oid))
		return psprintf("its trigger on %s was dropped", sql_relation_name(leaf->relid));
	if (!always_fires(trigger.oid))
		return psprintf("its trigger on %s is disabled, or does not always fire",
						sql_relation_name(leaf->relid));
	return psprintf("%s was truncated or rewritten, or was not watched for a while",
					sql_relation_name(leaf->relid));
}

static bool
reads_children(Oid source, const List *relations)
{
	const ListCell *cell;

	foreach (cell, relations)
	{
		if (((SourceState *) lfirst(cell))->object == source)
			return (((SourceState *) lfirst(cell))->link & LINK_ONLY) == 0;
	}
	return true;
}

static char *
check_source(StatusCheck *check, Oid source, bool inherit)
{
	TriggerSpec spec =
		capture_trigger_spec(check->model->version_id, &(Source){.relid = source}, 0);
	List *members = inheritance_members(source, inherit);
	char *reason = members == NIL ? "a table that it read was dropped or replaced" : NULL;
	ListCell *cell;

	foreach (cell, members)
	{
		if (reason == NULL && inheritance_is_leaf(lfirst(cell)))
			reason = check_leaf(check, source, lfirst(cell), &spec);
	}
	return reason;
}

/* A leaf that only a unit came across is as new to the next run as one with no state. */
static void
load_leaves(StatusCheck *check)
{
	List *states = source_state_list(check->model->version_id, SOURCE_STATE_LEAF, InvalidOid);
	ListCell *cell;

	check->leaves = palloc(list_length(states) * sizeof(SourceState *));
	foreach (cell, states)
	{
		if (((SourceState *) lfirst(cell))->claimed)
			check->leaves[check->leaf_count++] = lfirst(cell);
	}
	qsort(check->leaves, check->leaf_count, sizeof(SourceState *), compare_leaves);
}

static bool
follows_deletes(const Model *model, Oid source)
{
	TriggerSpec spec = capture_trigger_spec(model->version_id, &(Source){.relid = source}, 0);

	return trigger_find(source, &spec).fires_on_delete;
}

static char *
check_sources(const Model *model)
{
	List *relations = source_state_list(model->version_id, SOURCE_STATE_RELATION, InvalidOid);
	StatusCheck check = {model};
	char *reason = NULL;
	ListCell *cell;

	if (relations == NIL &&
		source_state_list(model->version_id, SOURCE_STATE_TRIGGERS, InvalidOid) == NIL &&
		source_state_list(model->version_id, SOURCE_STATE_COLUMNS, InvalidOid) == NIL)
		return "it was restored, and its sources may have changed meanwhile";
	foreach (cell, relations)
		reason = reason != NULL ? reason : check_relation(lfirst(cell));
	load_leaves(&check);
	foreach (cell, source_state_list(model->version_id, SOURCE_STATE_COLUMNS, InvalidOid))
	{
		Oid source = ((SourceState *) lfirst(cell))->source;

		if (reason == NULL)
			reason = check_source(&check, source, reads_children(source, relations));
	}
	for (int i = 0; reason == NULL && i < check.leaf_count; i++)
	{
		if (!bms_is_member(i, check.met) && follows_deletes(model, check.leaves[i]->source))
			reason = psprintf("%s lost a partition or child",
							  sql_relation_name(check.leaves[i]->source));
	}
	return reason;
}

static bool
was_truncated(const Model *history)
{
	const HighWaterMark *mark;
	ListCell *cell;

	/* Its pages are on the data nodes. */
	if (citus_manages(history->relid))
		return false;
	foreach (cell, inheritance_members(history->relid, true))
	{
		if (inheritance_is_leaf(lfirst(cell)) && !has_no_pages(lfirst(cell)))
			return false;
	}
	mark = high_water_mark_read(history->version_id);
	return mark != NULL && mark->has_rows;
}

static bool
date_has_changed(const Model *model)
{
	const List *states = source_state_list(model->version_id, SOURCE_STATE_CLOCK, InvalidOid);

	return states != NIL &&
		   GetCurrentTimestamp() >= (TimestampTz) ((SourceState *) linitial(states))->link;
}

char *
source_status_check(const Model *model)
{
	char *reason = NULL;

	if (!model->strategy->stored && model->options.tests == NULL)
		return NULL;
	if (strategy_is_mirror_table(model->strategy))
		reason = write_guard_check(model);
	else if (model->strategy->keeps_rows && was_truncated(model))
		reason = "its table was emptied";
	if (reason == NULL && date_has_changed(model))
		reason = "the date that it reads has changed";
	return reason != NULL ? reason : check_sources(model);
}
