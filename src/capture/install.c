/*
 * install.c
 *	  Which sources can be tracked; putting a model's triggers on them, and taking those off.
 *
 * A partitioned source has one trigger, which the server clones to each partition, present and
 * future.  In an inheritance tree each table has its own.
 */
#include "postgres.h"

#include "catalog/catalog.h"
#include "catalog/namespace.h"
#include "catalog/pg_am.h"
#include "catalog/pg_class.h"
#include "commands/event_trigger.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"

#include "capture/capture.h"
#include "capture/catalog_digest.h"
#include "capture/inheritance.h"
#include "capture/trigger.h"
#include "capture/xact_buffer.h"
#include "catalog/state/source_state.h"
#include "util/citus.h"
#include "util/locks.h"

/* What a pass over the sources found. */
typedef struct TriggerCheck
{
	List *to_lock; /* OIDs of the tables whose triggers need work */
	List *wanted;  /* OIDs of the triggers that belong there */
	uint64 digest; /* of the same, clones aside */
} TriggerCheck;

PG_FUNCTION_INFO_V1(incr_lock_sources);

static bool
has_clone(const InheritanceMember *member)
{
	return member->parent != NULL && !inheritance_is_leaf(member->parent);
}

/* The table, and its partitions if it has any. */
static List *
add_with_partitions(List *relids, Oid relid)
{
	List *members = inheritance_members(relid, get_rel_relkind(relid) == RELKIND_PARTITIONED_TABLE);
	ListCell *cell;

	foreach (cell, members)
		relids = lappend_oid(relids, ((InheritanceMember *) lfirst(cell))->relid);
	return relids;
}

/* Making the trigger of a partitioned source again repairs its clones too. */
static Oid
table_to_repair(const Source *source, const InheritanceMember *member)
{
	return has_clone(member) ? source->relid : member->relid;
}

static void
repair_trigger(const Source *source, const InheritanceMember *member, const TriggerSpec *spec,
			   const FoundTrigger *trigger)
{
	AclResult allowed = pg_class_aclcheck(source->relid, GetUserId(), ACL_TRIGGER);

	if (allowed != ACLCHECK_OK)
		aclcheck_error(allowed, OBJECT_TABLE, get_rel_name(source->relid));
	if (trigger->state == TRIGGER_NOT_ALWAYS)
		trigger_enable(trigger);
	else
		trigger_create(table_to_repair(source, member), spec);
}

/* Look at the triggers of one source, and repair those whose tables are locked. */
static void
check_source(TriggerCheck *check, const Source *source, const TriggerSpec *spec, const List *locked)
{
	List *members = inheritance_members(source->relid, source->inherit);
	ListCell *cell;

	foreach (cell, members)
	{
		const InheritanceMember *member = lfirst(cell);
		FoundTrigger trigger;

		/* ONLY of a partitioned table reads nothing, and a detached partition loses its clone. */
		if ((!source->inherit && !inheritance_is_leaf(member)) || member->detaching)
			continue;
		trigger = trigger_find(member->relid, spec);
		if (trigger.state != TRIGGER_RIGHT && list_member_oid(locked, member->relid) &&
			(trigger.state == TRIGGER_NOT_ALWAYS ||
			 list_member_oid(locked, table_to_repair(source, member))))
		{
			repair_trigger(source, member, spec, &trigger);
			trigger = trigger_find(member->relid, spec);
		}

		if (trigger.state == TRIGGER_NOT_ALWAYS)
			check->to_lock = lappend_oid(check->to_lock, member->relid);
		else if (trigger.state == TRIGGER_WRONG && !list_member_oid(check->to_lock, member->relid))
			check->to_lock = add_with_partitions(check->to_lock, table_to_repair(source, member));

		if (!has_clone(member))
		{
			check->wanted = lappend_oid(check->wanted, trigger.oid);
			check->digest += digest_number(0, trigger.oid);
		}
	}
}

static TriggerCheck
check_triggers(const Model *model, const List *sources, int64 grain, const List *locked)
{
	TriggerCheck check = {0};
	ListCell *cell;

	foreach (cell, sources)
	{
		TriggerSpec spec = capture_trigger_spec(model->version_id, lfirst(cell), grain);

		check_source(&check, lfirst(cell), &spec, locked);
	}
	return check;
}

/*
 * Drop the model's triggers but the wanted ones, and return whether there were any.  They do no
 * harm, so one whose table is in use is left for a later run.  The search goes through all models'
 * triggers, so the source state says when it can be skipped.
 */
static bool
drop_unwanted(const Model *model, const TriggerCheck *check)
{
	List *states = source_state_list(model->version_id, SOURCE_STATE_TRIGGERS, InvalidOid);
	bool dropped = false;
	bool complete = true;
	List *triggers;
	ListCell *cell;

	if (states != NIL && ((SourceState *) linitial(states))->digest == check->digest)
		return false;

	triggers = trigger_find_all(trigger_function(RECORD_FUNCTION), model->version_id);
	foreach (cell, triggers)
	{
		const FoundTrigger *trigger = lfirst(cell);

		if (list_member_oid(check->wanted, trigger->oid))
			continue;
		if (try_lock_relations(add_with_partitions(NIL, trigger->relid), AccessExclusiveLock))
		{
			trigger_drop(trigger->oid);
			dropped = true;
		}
		else
			complete = false;
	}
	source_state_remove_all(states);
	if (complete)
		source_state_add(model->version_id, &(SourceState){.kind = SOURCE_STATE_TRIGGERS,
														   .digest = check->digest,
														   .claimed = true,
														   .bounds = BOUNDS_UNKNOWN});
	return dropped;
}

bool
capture_install(const Model *model, const List *sources, int64 grain)
{
	TriggerCheck check;
	bool changed = false;

	AcceptInvalidationMessages();
	check = check_triggers(model, sources, grain, NIL);

	/* A trigger that others break meanwhile stays so.  capture_find does not trust its table. */
	if (check.to_lock != NIL)
	{
		lock_relations(check.to_lock, ShareRowExclusiveLock);
		check = check_triggers(model, sources, grain, check.to_lock);
		changed = true;
	}
	return drop_unwanted(model, &check) || changed;
}

/* Once their tables are locked, no other transaction has records from these triggers in memory. */
static void
lock_for_dropping(const List *triggers)
{
	List *relids = NIL;
	ListCell *cell;

	foreach (cell, triggers)
	{
		Oid relid = ((FoundTrigger *) lfirst(cell))->relid;

		if (!list_member_oid(relids, relid))
			relids = add_with_partitions(relids, relid);
	}
	lock_relations(relids, AccessExclusiveLock);
}

void
capture_remove(int32 version_id)
{
	List *triggers = trigger_find_all(trigger_function(RECORD_FUNCTION), version_id);
	ListCell *cell;

	lock_for_dropping(triggers);
	foreach (cell, triggers)
		trigger_drop(((FoundTrigger *) lfirst(cell))->oid);
	xact_buffer_flush(version_id);
	change_log_clear(version_id);
	source_state_clear(version_id);
}

/*
 * DROP EXTENSION would lock the change log first and the sources later.  A writer goes the other
 * way, and would deadlock with it.
 */
Datum
incr_lock_sources(PG_FUNCTION_ARGS)
{
	const Node *statement;

	if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
		ereport(ERROR, (errcode(ERRCODE_E_R_I_E_EVENT_TRIGGER_PROTOCOL_VIOLATED),
						errmsg("function incr.lock_sources must be fired by an event trigger")));

	statement = ((EventTriggerData *) fcinfo->context)->parsetree;
	if (superuser() && IsA(statement, DropStmt) &&
		list_member(((const DropStmt *) statement)->objects, makeString("incrmodel")))
		lock_for_dropping(trigger_find_all(trigger_function(RECORD_FUNCTION), 0));
	PG_RETURN_VOID();
}

static Untracked *
untracked(char *reason, char *hint)
{
	Untracked *result = palloc(sizeof(Untracked));

	*result = (Untracked){reason, hint};
	return result;
}

/* What a table is, if that lets its rows change with no row trigger and no trace; or NULL. */
static const char *
untrackable_kind(const InheritanceMember *member)
{
	if (member->kind == RELKIND_FOREIGN_TABLE)
		return "a foreign table";
	if (member->kind == RELKIND_MATVIEW)
		return "a materialized view";
	if (member->kind != RELKIND_RELATION && member->kind != RELKIND_PARTITIONED_TABLE)
		return "not a table";
	if (member->persistence == RELPERSISTENCE_TEMP)
		return "a temporary table";
	if (!inheritance_is_leaf(member))
		return NULL;
	if (member->persistence == RELPERSISTENCE_UNLOGGED)
		return "an unlogged table";
	if (member->access_method != HEAP_TABLE_AM_OID)
		return "not a heap table";
	return NULL;
}

static Untracked *
why_member_untracked(const InheritanceMember *member)
{
	const char *kind = untrackable_kind(member);
	char *name = kind ? get_rel_name(member->relid) : NULL;
	char *hint = NULL;

	if (name == NULL)
		return NULL;
	if (member->kind == RELKIND_RELATION && member->persistence == RELPERSISTENCE_UNLOGGED)
		hint = psprintf("A crash empties it without a trace. Run ALTER TABLE %s SET LOGGED.",
						sql_relation_name(member->relid));
	else if (member->kind == RELKIND_MATVIEW)
		hint = pstrdup("A model in its place can be tracked.");

	if (member->parent == NULL)
		return untracked(psprintf("it is %s", kind), hint);
	return untracked(psprintf("its part %s is %s", quote_identifier(name), kind), hint);
}

/* Its chunks are compressed, dropped and loaded with no row trigger.  NULL for other tables. */
static char *
timescaledb_reason(Oid relid)
{
	SqlResult *found;
	SavedContext scope;

	if (!OidIsValid(get_extension_oid("timescaledb", true)))
		return NULL;
	scope = scope_enter(GetUserId());
	found = sql_run("SELECT CASE WHEN c.oid <> $1 THEN 'it is a chunk of a TimescaleDB hypertable'"
					"  WHEN a.user_view_name IS NULL THEN 'it is a TimescaleDB hypertable'"
					"  ELSE format('it holds the continuous aggregate %I.%I',"
					"              a.user_view_schema, a.user_view_name) END"
					" FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace"
					" JOIN _timescaledb_catalog.hypertable h"
					"  ON (h.schema_name, h.table_name) = (n.nspname, c.relname)"
					" LEFT JOIN _timescaledb_catalog.continuous_agg a ON a.mat_hypertable_id = h.id"
					" WHERE c.oid = ANY (ARRAY(SELECT inhparent FROM pg_inherits"
					"                          WHERE inhrelid = $1) || $1)",
					SQL_ARGS(ARG_OID(relid)));
	scope_leave(scope);
	return found->count > 0 ? sql_text(found, 0, 1) : NULL;
}

/* Why not, if the server or an extension writes the source without firing its triggers; or NULL. */
static char *
managed_reason(Oid relid)
{
	if (IsCatalogRelationOid(relid) || get_rel_namespace(relid) == get_namespace_oid("incr", true))
		return pstrdup("it is a catalog table");
	if (citus_manages(relid))
		return pstrdup("it is a Citus table");
	return timescaledb_reason(relid);
}

Untracked *
capture_why_untracked(const Source *source)
{
	char *reason = managed_reason(source->relid);
	List *members;
	ListCell *cell;

	if (reason != NULL)
		return untracked(reason, NULL);

	members = inheritance_members(source->relid, source->inherit);
	foreach (cell, members)
	{
		Untracked *found = why_member_untracked(lfirst(cell));

		if (found != NULL)
			return found;
	}

	if (pg_class_aclcheck(source->relid, GetUserId(), ACL_TRIGGER) != ACLCHECK_OK)
		return untracked(pstrdup("the model's owner lacks the TRIGGER privilege on it"),
						 psprintf("Run GRANT TRIGGER ON %s TO %s.",
								  sql_relation_name(source->relid),
								  quote_identifier(GetUserNameFromId(GetUserId(), false))));
	return NULL;
}

bool
capture_was_tracked(const Model *model, const Source *source)
{
	return source_state_list(model->version_id, SOURCE_STATE_COLUMNS, source->relid) != NIL;
}
