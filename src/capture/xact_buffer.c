/*
 * xact_buffer.c
 *	  The records that this transaction holds in memory until it commits.
 *
 * They are written just before the commit or the prepare, which is after all deferred triggers, and
 * earlier if they outgrow their memory or a run in this transaction consumes them.
 *
 * Records are not kept apart by savepoint, since recording too much is safe.  A rollback forgets
 * them only if they all came after its savepoint.  If it undoes the writing of records from before
 * its savepoint, their values are lost, and "everything" takes their place.  Both tests rest on
 * this: while a subtransaction is open, all ids from its own upward are its own or its children's.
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
	Overflow overflow; /* it starts with the hash key */

	/* The rest is for the present transaction. */
	bool is_listed;
	slist_node node;
	ChangeSet *set;
	int detailed_rows; /* 0 unless the set is of details */
	const char *everything;
	SubTransactionId first_change_in; /* invalid if there are no records */

	/* Rolling back a subtransaction after the first, up to the second, undoes written records. */
	SubTransactionId exposed_after;
	SubTransactionId exposed_until;
};

typedef struct WatchedLeaf
{
	Oid relid;
	XactChanges *buffer;
} WatchedLeaf;

static HTAB *buffers;
static slist_head listed; /* those that this transaction has used */
static MemoryContext set_context;
static bool is_committing;
static List *watched_leaves;
static object_access_hook_type next_access_hook;

static void
forget_changes(XactChanges *buffer)
{
	buffer->set = NULL;
	buffer->detailed_rows = 0;
	buffer->everything = NULL;
	buffer->first_change_in = InvalidSubTransactionId;
}

static void
write_changes(XactChanges *buffer)
{
	SubTransactionId current = GetCurrentSubTransactionId();

	if (buffer->everything != NULL)
		overflow_write_everything(&buffer->overflow, buffer->everything);
	else if (buffer->set != NULL)
		overflow_write(&buffer->overflow, buffer->set);

	if (current > buffer->first_change_in)
	{
		if (buffer->exposed_until == InvalidSubTransactionId ||
			buffer->first_change_in < buffer->exposed_after)
			buffer->exposed_after = buffer->first_change_in;
		buffer->exposed_until = Max(buffer->exposed_until, current);
	}
}

void
xact_buffer_flush(int32 version_id)
{
	slist_iter iterator;

	if (slist_is_empty(&listed))
		return;
	slist_foreach(iterator, &listed)
	{
		XactChanges *buffer = slist_container(XactChanges, node, iterator.cur);

		if (buffer->first_change_in == InvalidSubTransactionId ||
			(version_id != ALL_MODELS && version_id != buffer->overflow.version_id))
			continue;
		write_changes(buffer);
		forget_changes(buffer);
	}
	if (version_id == ALL_MODELS)
		MemoryContextReset(set_context);
}

static void
reset_all(void)
{
	while (!slist_is_empty(&listed))
	{
		XactChanges *buffer = slist_container(XactChanges, node, slist_pop_head_node(&listed));

		forget_changes(buffer);
		buffer->is_listed = false;
		buffer->exposed_until = InvalidSubTransactionId;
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
roll_back(XactChanges *buffer, SubTransactionId subid)
{
	if (buffer->first_change_in >= subid)
		forget_changes(buffer);
	if (buffer->exposed_after < subid && subid <= buffer->exposed_until)
	{
		buffer->everything = "was changed by a transaction that was partly rolled back";
		buffer->first_change_in = buffer->exposed_after;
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
		XactChanges *buffer = slist_container(XactChanges, node, iterator.cur);

		roll_back(buffer, subid);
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
			xact_buffer_add_everything(leaf->buffer, "was truncated");
	}
}

XactChanges *
xact_buffer_for(int32 version_id, Oid source)
{
	Overflow key = {.version_id = version_id, .source = source};
	XactChanges *buffer;
	bool found;

	if (buffers == NULL)
	{
		HASHCTL control = {.keysize = offsetof(Overflow, is_open),
						   .entrysize = sizeof(XactChanges)};

		set_context =
			AllocSetContextCreate(TopMemoryContext, "incrmodel changes", ALLOCSET_DEFAULT_MINSIZE,
								  ALLOCSET_DEFAULT_INITSIZE, MEMORY_LIMIT / 8);
		RegisterXactCallback(at_transaction_event, NULL);
		RegisterSubXactCallback(at_subtransaction_event, NULL);
		buffers = hash_create("incrmodel change buffers", 16, &control, HASH_ELEM | HASH_BLOBS);
	}
	buffer = hash_search(buffers, &key, HASH_ENTER, &found);
	if (!found)
		*buffer = (XactChanges){.overflow = key};
	return buffer;
}

static void
begin_change(XactChanges *buffer)
{
	if (!buffer->is_listed)
		slist_push_head(&listed, &buffer->node);
	buffer->is_listed = true;
	if (buffer->first_change_in == InvalidSubTransactionId)
		buffer->first_change_in = GetCurrentSubTransactionId();
}

/* Another extension may write a source in its own callback, after ours has run. */
static void
end_change(void)
{
	if (is_committing || MemoryContextMemAllocated(set_context, false) > MEMORY_LIMIT)
		xact_buffer_flush(ALL_MODELS);
}

void
xact_buffer_add_everything(XactChanges *buffer, const char *reason)
{
	begin_change(buffer);
	if (buffer->everything == NULL)
		buffer->everything = reason;
	end_change();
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
xact_buffer_add_detail(XactChanges *buffer, const ChangeDesc *shape, const ChangeDesc *detail,
					   TupleTableSlot *row, const AttrNumber *columns, int max_rows)
{
	if (buffer->everything != NULL || (buffer->set != NULL && buffer->detailed_rows == 0))
		return false;
	begin_change(buffer);
	if (buffer->set == NULL)
	{
		buffer->set = create_set(detail);
		change_set_follow_least(buffer->set, shape->grain > 0);
	}
	buffer->detailed_rows++;
	if (!change_desc_equal(detail, change_set_shape(buffer->set)))
		return false;
	if (buffer->detailed_rows > max_rows || !change_set_add_row(buffer->set, row, columns, 0))
	{
		ChangeSet *plain = create_set(shape);

		change_set_add_all(plain, buffer->set);
		buffer->set = plain;
		buffer->detailed_rows = 0;
		return false;
	}
	end_change();
	return true;
}

void
xact_buffer_add_row(XactChanges *buffer, const ChangeDesc *shape, TupleTableSlot *row,
					const AttrNumber *columns, RowEvent event)
{
	if (buffer->everything != NULL)
		return;
	begin_change(buffer);
	if (buffer->set == NULL)
		buffer->set = create_set(shape);
	if (!change_desc_equal(shape, change_set_shape(buffer->set)))
		buffer->everything = "was altered between two changes";
	else if (!change_set_add_row(buffer->set, row, columns, event))
		buffer->everything = "had a change with a value too large to record";
	end_change();
}

typedef struct BufferReadContext
{
	ChangeRecord record;
	ChangeRecordCallback callback;
	void *arg;
} BufferReadContext;

static void
pass_on(const char *data, int size, void *arg)
{
	BufferReadContext *context = arg;

	context->record.data = data;
	context->record.size = size;
	context->callback(&context->record, context->arg);
}

void
xact_buffer_read(int32 version_id, ChangeRecordCallback callback, void *arg)
{
	slist_iter iterator;

	slist_foreach(iterator, &listed)
	{
		const XactChanges *buffer = slist_container(XactChanges, node, iterator.cur);
		BufferReadContext context = {{.version_id = version_id,
									  .source = buffer->overflow.source,
									  .kind = buffer->everything ? RECORD_OPEN : RECORD_VALUES,
									  .since = DT_NOBEGIN,
									  .is_own = true},
									 callback,
									 arg};

		if (buffer->overflow.version_id != version_id)
			continue;
		if (buffer->everything != NULL)
			pass_on(buffer->everything, (int) strlen(buffer->everything), &context);
		else if (buffer->set != NULL)
			change_set_pack(buffer->set, pass_on, &context);
	}
}

void
xact_buffer_watch_truncate(int32 version_id, Oid source, Oid leaf)
{
	static bool is_hooked;
	XactChanges *buffer = xact_buffer_for(version_id, source);
	MemoryContext context = MemoryContextSwitchTo(TopTransactionContext);
	WatchedLeaf *watched = palloc(sizeof(WatchedLeaf));

	*watched = (WatchedLeaf){leaf, buffer};
	watched_leaves = lappend(watched_leaves, watched);
	MemoryContextSwitchTo(context);

	if (!is_hooked)
	{
		next_access_hook = object_access_hook;
		object_access_hook = at_object_access;
		is_hooked = true;
	}
}
