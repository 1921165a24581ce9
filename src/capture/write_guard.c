/*
 * write_guard.c
 *	  Refusing writes by hand to a mirror's table, and noticing those that got past.
 *
 * A statement trigger fires only on the table that the statement names, so each partition has its
 * own.  To get past one, a user must drop or disable it, rewrite the table, or add or remove a
 * partition, and each of these leaves a trace in the source state.  A table of Citus can have
 * no guard.
 *
 * A write through a parent, or by a subscription, fires no statement trigger of the table.  The
 * command that makes either possible gives the guard a new version, and while it is possible no
 * run trusts the table.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_subscription_rel.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "utils/fmgroids.h"
#include "utils/hsearch.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "capture/catalog_digest.h"
#include "capture/inheritance.h"
#include "capture/trigger_ddl.h"
#include "capture/write_guard.h"
#include "catalog/state/source_state.h"
#include "util/citus.h"
#include "util/locks.h"

#define GUARD_TRIGGER "incr_guard"

/* One call of write_guard_open that is still in force. */
typedef struct OpenGuard
{
	int32 version_id;
	SubTransactionId opened_in;
	struct OpenGuard *outer;
} OpenGuard;

typedef struct GuardEntry
{
	Oid relid;
	SourceState *state;
} GuardEntry;

static OpenGuard *open_guards; /* innermost first, in the transaction's memory */

PG_FUNCTION_INFO_V1(incr_refuse_write);

static void
close_at_end(XactEvent event, void *arg)
{
	if (event == XACT_EVENT_COMMIT || event == XACT_EVENT_ABORT || event == XACT_EVENT_PREPARE)
		open_guards = NULL;
}

static void
close_at_rollback(SubXactEvent event, SubTransactionId subid, SubTransactionId parent, void *arg)
{
	while (event == SUBXACT_EVENT_ABORT_SUB && open_guards != NULL &&
		   open_guards->opened_in >= subid)
		open_guards = open_guards->outer;
}

void
write_guard_open(const Model *model)
{
	static bool registered;
	OpenGuard *guard = MemoryContextAlloc(TopTransactionContext, sizeof(OpenGuard));

	if (!registered)
	{
		RegisterXactCallback(close_at_end, NULL);
		RegisterSubXactCallback(close_at_rollback, NULL);
		registered = true;
	}
	*guard = (OpenGuard){model->version_id, GetCurrentSubTransactionId(), open_guards};
	open_guards = guard;
}

void
write_guard_close(void)
{
	if (open_guards != NULL)
		open_guards = open_guards->outer;
}

static bool
is_open(const Trigger *trigger)
{
	for (const OpenGuard *guard = open_guards; guard != NULL; guard = guard->outer)
	{
		if (trigger->tgnargs == 1 && strtol(trigger->tgargs[0], NULL, 10) == guard->version_id)
			return true;
	}
	return false;
}

Datum
incr_refuse_write(PG_FUNCTION_ARGS)
{
	TriggerData *data = (TriggerData *) fcinfo->context;

	if (!CALLED_AS_TRIGGER(fcinfo) || !TRIGGER_FIRED_FOR_STATEMENT(data->tg_event))
		ereport(ERROR, (errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
						errmsg("function incr.refuse_write must be fired for each statement")));
	if (!is_open(data->tg_trigger))
		ereport(ERROR,
				(errcode(ERRCODE_WRONG_OBJECT_TYPE),
				 errmsg("cannot change table \"%s\" by hand",
						RelationGetRelationName(data->tg_relation)),
				 errdetail("It belongs to a model, and holds just what the model's query returns."),
				 errhint("Change the sources and run the model, or make it an ordinary table with "
						 "incr.drop_model(name, keep_table => true).")));
	return PointerGetDatum(NULL);
}

bool
write_guard_is_own_trigger(Oid function)
{
	return function == trigger_function(GUARD_FUNCTION) ||
		   function == trigger_function(RECORD_FUNCTION);
}

static TriggerSpec
guard_spec(const Model *model)
{
	return (TriggerSpec){
		.name = GUARD_TRIGGER,
		.function = trigger_function(GUARD_FUNCTION),
		.type = TRIGGER_TYPE_BEFORE | TRIGGER_TYPE_INSERT | TRIGGER_TYPE_UPDATE |
				TRIGGER_TYPE_DELETE | TRIGGER_TYPE_TRUNCATE,
		.arguments = list_make1(psprintf("%d", model->version_id)),
	};
}

static bool
is_subscribed(Oid relid)
{
	Relation catalog = table_open(SubscriptionRelRelationId, AccessShareLock);
	ScanKeyData key;
	SysScanDesc scan;
	bool found;

	ScanKeyInit(&key, Anum_pg_subscription_rel_srrelid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(relid));
	scan = systable_beginscan(catalog, SubscriptionRelSrrelidSrsubidIndexId, true, NULL, 1, &key);
	found = systable_getnext(scan) != NULL;
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return found;
}

/* How one table of the model can be written without firing its guard, or NULL. */
static char *
unguarded_writes(const Model *model, Oid relid)
{
	if (is_subscribed(relid))
		return "its table can be written by a subscription";
	if (relid == model->relid && inheritance_parents(relid) != NIL)
		return "its table can be written through the table that it inherits from";
	return NULL;
}

/* Partitions have the columns of their root, so only its digest covers them. */
static uint64
guarded_digest(const Model *model, const InheritanceMember *member, const FoundTrigger *trigger)
{
	uint64 digest = digest_number(member->storage, trigger->version);

	if (member->relid == model->relid)
		digest = digest_columns(digest, member->relid, bms_make_singleton(0), NULL);
	return digest;
}

/* untrusted is the member if the table is being repaired, and NULL if it was just made. */
static void
protect(const Model *model, Oid relid, const InheritanceMember *untrusted)
{
	TriggerSpec spec = guard_spec(model);
	SourceState state = {
		.kind = SOURCE_STATE_GUARD, .object = relid, .claimed = true, .bounds = BOUNDS_UNKNOWN};
	FoundTrigger trigger;
	List *members;

	CommandCounterIncrement();
	if (trigger_find(relid, &spec).state != TRIGGER_RIGHT)
	{
		lock_without_queueing(relid, ShareRowExclusiveLock);
		if (get_rel_name(relid) != NULL)
			trigger_create(relid, &spec);
	}
	source_state_remove_all(source_state_list(model->version_id, SOURCE_STATE_GUARD, relid));

	members = inheritance_members(relid, false);
	if (members == NIL)
		return;
	trigger = trigger_find(relid, &spec);
	state.digest =
		unguarded_writes(model, relid) == NULL &&
				(untrusted == NULL || inheritance_is_settled(untrusted, trigger.written_by))
			? guarded_digest(model, linitial(members), &trigger)
			: DIGEST_UNSURE;
	source_state_add(model->version_id, &state);
}

void
write_guard_protect(const Model *model, Oid relid)
{
	if (!citus_manages(relid))
		protect(model, relid, NULL);
}

/* The OID of the model's guard on a table, or InvalidOid. */
static Oid
find_guard(const Model *model, Oid relid)
{
	TriggerSpec spec = guard_spec(model);
	FoundTrigger trigger = trigger_find(relid, &spec);

	return trigger.state == TRIGGER_WRONG ? InvalidOid : trigger.oid;
}

void
write_guard_forget(const Model *model, Oid relid)
{
	Oid guard = find_guard(model, relid);

	source_state_remove_all(source_state_list(model->version_id, SOURCE_STATE_GUARD, relid));
	if (OidIsValid(guard) && try_lock_relations(list_make1_oid(relid), AccessExclusiveLock))
		trigger_drop(guard);
}

static HTAB *
states_by_relation(const Model *model)
{
	List *states = source_state_list(model->version_id, SOURCE_STATE_GUARD, InvalidOid);
	HASHCTL control = {
		.keysize = sizeof(Oid), .entrysize = sizeof(GuardEntry), .hcxt = CurrentMemoryContext};
	HTAB *table = hash_create("incrmodel guards", list_length(states) + 1, &control,
							  HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	ListCell *cell;

	foreach (cell, states)
	{
		SourceState *state = lfirst(cell);
		GuardEntry *entry = hash_search(table, &state->object, HASH_ENTER, NULL);

		entry->state = state;
	}
	return table;
}

/* Why one table of the model cannot be trusted, or NULL.  Takes its state out of the set. */
static char *
check_member(const Model *model, const InheritanceMember *member, const TriggerSpec *spec,
			 HTAB *states)
{
	GuardEntry *entry = hash_search(states, &member->relid, HASH_REMOVE, NULL);
	FoundTrigger trigger = trigger_find(member->relid, spec);
	char *unguarded = unguarded_writes(model, member->relid);

	if (entry == NULL)
		return member->parent == NULL ? "its table was restored or replaced"
									  : "a partition was added to its table by hand";
	if (trigger.state != TRIGGER_RIGHT)
		return "the guard on its table was dropped or disabled";
	if (member->detaching)
		return "a partition is being detached from its table";
	if (entry->state->digest == guarded_digest(model, member, &trigger) && unguarded == NULL)
		return NULL;
	return unguarded ? unguarded : "its table was altered, or was unguarded for a while";
}

static char *
check_members(const Model *model, bool repairs)
{
	TriggerSpec spec = guard_spec(model);
	HTAB *states;
	char *reason = NULL;
	List *members;
	HASH_SEQ_STATUS status;
	GuardEntry *entry;
	ListCell *cell;

	if (citus_manages(model->relid))
		return NULL;
	states = states_by_relation(model);
	AcceptInvalidationMessages();
	members = inheritance_members(model->relid, true);
	foreach (cell, members)
	{
		const InheritanceMember *member = lfirst(cell);
		char *found = check_member(model, member, &spec, states);

		if (found != NULL && repairs)
			protect(model, member->relid, member);
		reason = reason ? reason : found;
	}

	hash_seq_init(&status, states);
	while ((entry = hash_seq_search(&status)) != NULL)
	{
		if (repairs)
			write_guard_forget(model, entry->relid);
		reason = reason ? reason : "a partition was removed from its table by hand";
	}
	hash_destroy(states);
	return reason ? pstrdup(reason) : NULL;
}

char *
write_guard_check(const Model *model)
{
	return check_members(model, false);
}

void
write_guard_repair(const Model *model)
{
	(void) check_members(model, true);
}

void
write_guard_note_exposure(Oid relid)
{
	TriggerSpec spec = {.name = GUARD_TRIGGER};

	if (!OidIsValid(trigger_find(relid, &spec).oid))
		return;
	lock_without_queueing(relid, ShareUpdateExclusiveLock);
	trigger_renew(trigger_find(relid, &spec).oid);
}

void
write_guard_remove(const Model *model)
{
	List *states = source_state_list(model->version_id, SOURCE_STATE_GUARD, InvalidOid);
	List *members = inheritance_members(model->relid, true);
	List *relids = NIL;
	ListCell *cell;

	foreach (cell, members)
		relids = lappend_oid(relids, ((InheritanceMember *) lfirst(cell))->relid);
	foreach (cell, states)
		relids = list_append_unique_oid(relids, ((SourceState *) lfirst(cell))->object);

	lock_relations(relids, AccessExclusiveLock);
	foreach (cell, relids)
		trigger_drop(find_guard(model, lfirst_oid(cell)));
	source_state_remove_all(states);
}
