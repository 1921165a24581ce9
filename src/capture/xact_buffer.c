/*
 * xact_buffer.c
 *	  The notes that this transaction holds in memory until it commits.
 *
 * They are written just before the commit or the prepare, which is after all deferred triggers, and
 * earlier if they outgrow their memory or a run in this transaction claims them.
 *
 * Notes are not kept apart by savepoint, since noting too much is safe.  A rollback forgets them
 * only if they all came after its savepoint.  If it undoes the writing of notes from before its
 * savepoint, their values are lost, and "everything" takes their place.  Both tests rest on this:
 * while a subtransaction is open, all ids from its own upward are its own or its children's.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/objectaccess.h"
#include "lib/ilist.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"

#include "capture/overflow.h"
#include "capture/xact_buffer.h"

#define MEMORY_LIMIT ((Size) 8 * 1024 * 1024)
#define ALL_MODELS 0

struct XactChanges
{
	Overflow backlog; /* it starts with the hash key */

	/* The rest is for the present transaction. */
	bool is_listed;
	slist_node node;
	ChangeSet *set;
	int detailed_rows; /* 0 unless the set is of details */
	const char *everything;
	SubTransactionId first_noted_in; /* invalid if there are no notes */

	/* Rolling back a subtransaction after the first, up to the second, undoes written notes. */
	SubTransactionId exposed_after;
	SubTransactionId exposed_until;
};

typedef struct WatchedLeaf
{
	Oid relid;
	XactChanges *pending;
} WatchedLeaf;

static HTAB *all_pending;
static slist_head listed; /* those that this transaction has used */
static MemoryContext set_context;
static bool is_committing;
static List *watched_leaves;
static object_access_hook_type next_access_hook;

static void
forget_notes(XactChanges *pending)
{
	pending->set = NULL;
	pending->detailed_rows = 0;
	pending->everything = NULL;
	pending->first_noted_in = InvalidSubTransactionId;
}

static void
write_notes(XactChanges *pending)
{
	SubTransactionId current = GetCurrentSubTransactionId();

	if (pending->everything != NULL)
		overflow_write_everything(&pending->backlog, pending->everything);
	else if (pending->set != NULL)
		overflow_write(&pending->backlog, pending->set);

	if (current > pending->first_noted_in)
	{
		if (pending->exposed_until == InvalidSubTransactionId ||
			pending->first_noted_in < pending->exposed_after)
			pending->exposed_after = pending->first_noted_in;
		pending->exposed_until = Max(pending->exposed_until, current);
	}
}

void
xact_buffer_flush(int32 model_id)
{
	slist_iter iterator;

	if (slist_is_empty(&listed))
		return;
	slist_foreach(iterator, &listed)
	{
		XactChanges *pending = slist_container(XactChanges, node, iterator.cur);

		if (pending->first_noted_in == InvalidSubTransactionId ||
			(model_id != ALL_MODELS && model_id != pending->backlog.model_id))
			continue;
		write_notes(pending);
		forget_notes(pending);
	}
	if (model_id == ALL_MODELS)
		MemoryContextReset(set_context);
}

static void
reset_all(void)
{
	while (!slist_is_empty(&listed))
	{
		XactChanges *pending = slist_container(XactChanges, node, slist_pop_head_node(&listed));

		forget_notes(pending);
		pending->is_listed = false;
		pending->exposed_until = InvalidSubTransactionId;
	}
	MemoryContextReset(set_context);
	is_committing = false;
	watched_leaves = NIL;
}

static void
at_transaction_event(XactEvent event, void *arg)
{
	if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE)
	{
		is_committing = true;
		xact_buffer_flush(ALL_MODELS);
	}
	else if (event == XACT_EVENT_COMMIT || event == XACT_EVENT_PREPARE || event == XACT_EVENT_ABORT)
		reset_all();
}

static void
roll_back(XactChanges *pending, SubTransactionId subid)
{
	if (pending->first_noted_in >= subid)
		forget_notes(pending);
	if (pending->exposed_after < subid && subid <= pending->exposed_until)
	{
		pending->everything = "was changed by a transaction that was partly rolled back";
		pending->first_noted_in = pending->exposed_after;
	}
}

static void
at_subtransaction_event(SubXactEvent event, SubTransactionId subid, SubTransactionId parent,
						void *arg)
{
	slist_iter iterator;

	if (event != SUBXACT_EVENT_ABORT_SUB)
		return;
	slist_foreach(iterator, &listed)
	{
		XactChanges *pending = slist_container(XactChanges, node, iterator.cur);

		roll_back(pending, subid);
	}
}

static void
at_object_access(ObjectAccessType access, Oid class, Oid object, int subid, void *arg)
{
	ListCell *cell;

	if (next_access_hook != NULL)
		next_access_hook(access, class, object, subid, arg);
	if (access != OAT_TRUNCATE)
		return;
	foreach (cell, watched_leaves)
	{
		const WatchedLeaf *leaf = lfirst(cell);

		if (leaf->relid == object)
			xact_buffer_add_everything(leaf->pending, "was truncated");
	}
}

XactChanges *
xact_buffer_for(int32 model_id, Oid source)
{
	Overflow key = {.model_id = model_id, .source = source};
	XactChanges *pending;
	bool found;

	if (all_pending == NULL)
	{
		HASHCTL control = {.keysize = offsetof(Overflow, standing),
						   .entrysize = sizeof(XactChanges)};

		set_context =
			AllocSetContextCreate(TopMemoryContext, "incrmodel notes", ALLOCSET_DEFAULT_MINSIZE,
								  ALLOCSET_DEFAULT_INITSIZE, MEMORY_LIMIT / 8);
		RegisterXactCallback(at_transaction_event, NULL);
		RegisterSubXactCallback(at_subtransaction_event, NULL);
		all_pending = hash_create("incrmodel pending", 16, &control, HASH_ELEM | HASH_BLOBS);
	}
	pending = hash_search(all_pending, &key, HASH_ENTER, &found);
	if (!found)
		*pending = (XactChanges){.backlog = key};
	return pending;
}

static void
begin_note(XactChanges *pending)
{
	if (!pending->is_listed)
		slist_push_head(&listed, &pending->node);
	pending->is_listed = true;
	if (pending->first_noted_in == InvalidSubTransactionId)
		pending->first_noted_in = GetCurrentSubTransactionId();
}

/* Another extension may write a source in its own callback, after ours has run. */
static void
end_note(void)
{
	if (is_committing || MemoryContextMemAllocated(set_context, false) > MEMORY_LIMIT)
		xact_buffer_flush(ALL_MODELS);
}

void
xact_buffer_add_everything(XactChanges *pending, const char *reason)
{
	begin_note(pending);
	if (pending->everything == NULL)
		pending->everything = reason;
	end_note();
}

static ChangeSet *
create_set(const ChangeDesc *shape)
{
	MemoryContext context = MemoryContextSwitchTo(set_context);
	ChangeSet *set = change_set_create(shape);

	MemoryContextSwitchTo(context);
	return set;
}

bool
xact_buffer_add_detail(XactChanges *pending, const ChangeDesc *shape, const ChangeDesc *detail,
					   TupleTableSlot *row, const AttrNumber *columns, int max_rows)
{
	if (pending->everything != NULL || (pending->set != NULL && pending->detailed_rows == 0))
		return false;
	begin_note(pending);
	if (pending->set == NULL)
	{
		pending->set = create_set(detail);
		change_set_follow_least(pending->set, shape->grain > 0);
	}
	pending->detailed_rows++;
	if (!change_desc_equal(detail, change_set_shape(pending->set)))
		return false;
	if (pending->detailed_rows > max_rows || !change_set_add_row(pending->set, row, columns, 0))
	{
		ChangeSet *plain = create_set(shape);

		change_set_add_all(plain, pending->set);
		pending->set = plain;
		pending->detailed_rows = 0;
		return false;
	}
	end_note();
	return true;
}

void
xact_buffer_add_row(XactChanges *pending, const ChangeDesc *shape, TupleTableSlot *row,
					const AttrNumber *columns, RowEvent event)
{
	if (pending->everything != NULL)
		return;
	begin_note(pending);
	if (pending->set == NULL)
		pending->set = create_set(shape);
	if (!change_desc_equal(shape, change_set_shape(pending->set)))
		pending->everything = "was altered between two changes";
	else if (!change_set_add_row(pending->set, row, columns, event))
		pending->everything = "had a change with a value too large to note";
	end_note();
}

typedef struct Reading
{
	ChangeRecord note;
	NoteCallback callback;
	void *arg;
} Reading;

static void
pass_on(const char *data, int size, void *arg)
{
	Reading *reading = arg;

	reading->note.data = data;
	reading->note.size = size;
	reading->callback(&reading->note, reading->arg);
}

void
xact_buffer_read(int32 model_id, NoteCallback callback, void *arg)
{
	slist_iter iterator;

	slist_foreach(iterator, &listed)
	{
		const XactChanges *pending = slist_container(XactChanges, node, iterator.cur);
		Reading reading = {{.model_id = model_id,
							.source = pending->backlog.source,
							.kind = pending->everything ? RECORD_STANDING : RECORD_VALUES,
							.since = DT_NOBEGIN,
							.is_own = true},
						   callback,
						   arg};

		if (pending->backlog.model_id != model_id)
			continue;
		if (pending->everything != NULL)
			pass_on(pending->everything, (int) strlen(pending->everything), &reading);
		else if (pending->set != NULL)
			change_set_pack(pending->set, pass_on, &reading);
	}
}

void
xact_buffer_watch_truncate(int32 model_id, Oid source, Oid leaf)
{
	static bool is_hooked;
	XactChanges *pending = xact_buffer_for(model_id, source);
	MemoryContext context = MemoryContextSwitchTo(TopTransactionContext);
	WatchedLeaf *watched = palloc(sizeof(WatchedLeaf));

	*watched = (WatchedLeaf){leaf, pending};
	watched_leaves = lappend(watched_leaves, watched);
	MemoryContextSwitchTo(context);

	if (!is_hooked)
	{
		next_access_hook = object_access_hook;
		object_access_hook = at_object_access;
		is_hooked = true;
	}
}
