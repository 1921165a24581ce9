/*
 * partition_swap.c
 *	  Putting a table that was built apart in the place of a partition.
 *
 * Every snapshot reads the latest list of partitions, so there is no swap while an older snapshot
 * is open.  One can still be taken just before the commit, or on a standby.  The new rows are
 * frozen, so that it sees them in place of the old ones, and not an empty partition.
 *
 * The exchange never joins the queue for a lock.  Others would have to wait behind it, and a worker
 * of a parallel dump, which may not wait, would fail.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/partition.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"

#include "capture/trigger_ddl.h"
#include "capture/write_guard.h"
#include "relation/bulk_load.h"
#include "relation/config/indexes.h"
#include "relation/older_snapshots.h"
#include "relation/partition/create.h"
#include "write/partition_swap.h"

/* The least share of a partition's rows, and the least number, at which a swap breaks even. */
#define SWAP_SHARE 0.2
#define SWAP_ROWS 2000

/* Enough for the short statements of an application. */
#define SNAPSHOT_PATIENCE_MS 100

/* Whether a partition has settings or dependent objects of its own, which a swap would lose. */
#define HAS_OWN_OBJECTS                                                                            \
	"SELECT FROM pg_class c WHERE c.oid = $1 AND (c.relforcerowsecurity"                           \
	" OR c.relrowsecurity > (SELECT relrowsecurity FROM pg_class WHERE oid = $3)"                  \
	" OR EXISTS (SELECT FROM pg_attribute WHERE attrelid = $1 AND attacl IS NOT NULL)"             \
	" OR EXISTS (SELECT FROM pg_description WHERE objoid = $1 AND classoid = c.tableoid)"          \
	" OR EXISTS (SELECT FROM pg_seclabel WHERE objoid = $1 AND classoid = c.tableoid)"             \
	" OR EXISTS (SELECT FROM pg_depend d WHERE d.deptype <> 'i'"                                   \
	"  AND (d.refclassid = c.tableoid AND d.refobjid = $1"                                         \
	"   OR d.refclassid = 'pg_type'::regclass AND d.refobjid IN"                                   \
	"    (c.reltype, (SELECT typarray FROM pg_type WHERE oid = c.reltype)))"                       \
	"  AND NOT CASE d.classid"                                                                     \
	"   WHEN 'pg_attrdef'::regclass THEN true"                                                     \
	"   WHEN 'pg_class'::regclass THEN"                                                            \
	"    (SELECT relkind = 'i' AND relispartition FROM pg_class WHERE oid = d.objid)"              \
	"   WHEN 'pg_constraint'::regclass THEN"                                                       \
	"    (SELECT conrelid = $1 AND coninhcount > 0 FROM pg_constraint WHERE oid = d.objid)"        \
	"   WHEN 'pg_trigger'::regclass THEN"                                                          \
	"    (SELECT tgfoid = $2 FROM pg_trigger WHERE oid = d.objid)"                                 \
	"   ELSE false END))"

/* Whether two tables are stored in the same way, and open to the same roles. */
#define ARE_ALIKE                                                                                  \
	"SELECT FROM pg_class a, pg_class b WHERE a.oid = $1 AND b.oid = $2"                           \
	" AND (a.relkind, a.relnamespace, a.relowner, a.relam, a.reltablespace, a.relpersistence,"     \
	"  a.relreplident, a.relacl::text) IS NOT DISTINCT FROM"                                       \
	" (b.relkind, b.relnamespace, b.relowner, b.relam, b.reltablespace, b.relpersistence,"         \
	"  b.relreplident, b.relacl::text)"                                                            \
	" AND coalesce(a.reloptions, '{}') <@ coalesce(b.reloptions, '{}')"

#define DUMP_IS_CONNECTED                                                                          \
	"SELECT FROM pg_stat_get_activity(NULL) WHERE datid = $1 AND application_name = 'pg_dump'"

typedef struct ExchangeContext
{
	const CompiledModel *compiled;
	const List *swaps;
} ExchangeContext;

bool
partition_swap_pays(RowCounts changes, int64 rows)
{
	int64 changed = changes.inserted + changes.updated + changes.deleted;

	return changed >= SWAP_ROWS && (double) changed >= SWAP_SHARE * (double) rows;
}

static bool
catalog_shows(const char *constant_sql, const SqlArg *args)
{
	SavedContext scope = scope_enter(GetUserId());
	bool found = sql_run_kept(constant_sql, args)->count > 0;

	scope_leave(scope);
	return found;
}

/*
 * pg_dump lists the tables before it locks them, and cannot cope if one is replaced in between.
 * Once a dump has its snapshot, older_snapshots_end finds it under any name.  This test adds a dump
 * that is about to take one, and only application_name shows that.  A session that merely claims
 * the name can do no harm: the caller writes the diff instead.
 */
static bool
dump_is_connected(void)
{
	sql_run_kept("SELECT pg_catalog.pg_stat_clear_snapshot()", NULL);
	return catalog_shows(DUMP_IS_CONNECTED, SQL_ARGS(ARG_OID(MyDatabaseId)));
}

/* Foreign keys and tracking by other models both show as triggers. */
static bool
needs_row_changes(Oid relid)
{
	Relation table = table_open(relid, AccessShareLock);
	const TriggerDesc *triggers = table->trigdesc;
	bool needs = table->rd_rules != NULL || table->rd_rel->relispartition;

	for (int i = 0; triggers != NULL && i < triggers->numtriggers; i++)
		needs = needs || triggers->triggers[i].tgfoid != trigger_function(GUARD_FUNCTION);
	table_close(table, NoLock);
	return needs || !bulk_load_goes_unnoticed(relid);
}

static bool
may_replace(const CompiledModel *compiled, Oid partition)
{
	return !needs_row_changes(compiled->model->relid) &&
		   !catalog_shows(HAS_OWN_OBJECTS,
						  SQL_ARGS(ARG_OID(partition), ARG_OID(trigger_function(GUARD_FUNCTION)),
								   ARG_OID(compiled->model->relid)));
}

static bool
are_alike(const PartitionSwap *swap)
{
	return catalog_shows(ARE_ALIKE, SQL_ARGS(ARG_OID(swap->old), ARG_OID(swap->new)));
}

/* Asks without locking, since a lock would be passed on to standbys. */
static bool
is_in_use(Oid relid)
{
	LOCKTAG tag;
	int holders;

	SET_LOCKTAG_RELATION(tag, MyDatabaseId, relid);
	(void) GetLockConflicts(&tag, AccessExclusiveLock, &holders);
	return holders > 0;
}

bool
partition_swap_prepare(const CompiledModel *compiled, PartitionSwap *swap, const Rows *rows)
{
	Oid parent = compiled->model->relid;

	/* In a run inside the caller's transaction, the lock would stay for as long as that likes. */
	if (!scope_commits_soon() || swap->old == get_default_partition_oid(parent) ||
		is_in_use(parent) || is_in_use(swap->old) || !may_replace(compiled, swap->old) ||
		dump_is_connected() || !older_snapshots_end(SNAPSHOT_PATIENCE_MS))
		return false;

	swap->new = leaf_partition_create(compiled, get_rel_name(swap->old));
	if (!are_alike(swap) || !bulk_load_frozen(compiled, swap->new, rows))
	{
		partition_swap_discard(swap);
		return false;
	}
	indexes_build_for_partition(compiled, swap->new, false);
	bulk_load_analyze(swap->new);
	leaf_partition_prove_bounds(swap->new, swap->old);
	return true;
}

static void
give_way_unless(bool condition)
{
	if (!condition)
		ereport(ERROR, (errcode(ERRCODE_LOCK_NOT_AVAILABLE), errmsg("could not swap a partition")));
}

static void
lock_at_once(Oid relid)
{
	give_way_unless(ConditionalLockRelationOid(relid, AccessExclusiveLock));
}

static void
replace_partition(const CompiledModel *compiled, const PartitionSwap *swap)
{
	const char *name = get_rel_name(swap->old);
	const char *bounds = leaf_partition_bounds(swap->old);

	sql_run(psprintf("DROP TABLE %s", sql_relation_name(swap->old)), NULL);
	if (strategy_is_mirror_table(compiled->model->strategy))
		write_guard_forget(compiled->model, swap->old);
	sql_run(psprintf("ALTER TABLE %s RENAME TO %s", sql_relation_name(swap->new),
					 quote_identifier(name)),
			NULL);
	leaf_partition_attach(compiled, swap->new, bounds);
	leaf_partition_drop_proof(swap->new);
}

/* Runs in a subtransaction, so that giving way also gives up the locks. */
static void
exchange_all(void *arg)
{
	const ExchangeContext *exchange = arg;
	const CompiledModel *compiled = exchange->compiled;
	Oid default_partition;
	const ListCell *cell;

	give_way_unless(older_snapshots_end(SNAPSHOT_PATIENCE_MS));
	lock_at_once(compiled->model->relid);
	default_partition = get_default_partition_oid(compiled->model->relid);
	if (OidIsValid(default_partition))
		lock_at_once(default_partition);
	foreach (cell, exchange->swaps)
	{
		const PartitionSwap *swap = lfirst(cell);

		lock_at_once(swap->old);
		give_way_unless(may_replace(compiled, swap->old) && are_alike(swap));
		replace_partition(compiled, swap);
	}
	give_way_unless(!dump_is_connected());
}

bool
partition_swap_exchange(const CompiledModel *compiled, const List *swaps)
{
	SavedContext scope = scope_enter_settings();
	ErrorData *error;

	/* For any lock that the server takes besides ours, such as on an index. */
	scope_set("lock_timeout", "1ms");
	error = try_in_subxact(exchange_all, &(ExchangeContext){compiled, swaps});
	scope_leave(scope);
	if (error != NULL && error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE)
		ReThrowError(error);
	return error == NULL;
}

void
partition_swap_discard(const PartitionSwap *swap)
{
	sql_run(psprintf("DROP TABLE %s", sql_relation_name(swap->new)), NULL);
}
