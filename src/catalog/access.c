/*
 * access.c
 *	  Who may use the extension's tables, and how the library reads and writes them.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/heapam.h"
#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "catalog/access.h"
#include "util/scope.h"
#include "util/sql.h"

/* A type whose name says the format.  Unlike the row of pg_extension, it is found in a cache. */
#define FORMAT_TYPE "format_1_1"

Oid
catalog_relation(const char *name)
{
	return get_relname_relid(name, get_namespace_oid("incr", true));
}

/* A table or the format's type is missing: say whether the extension is gone, or older. */
static void
format_refuse(void)
{
	if (!OidIsValid(catalog_relation("model")))
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_OBJECT),
						errmsg("extension \"incrmodel\" is not installed in this database")));
	ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("extension \"incrmodel\" is older in this database than its library"),
					errdetail("Changes to the sources are still tracked."),
					errhint("Have a superuser run ALTER EXTENSION incrmodel UPDATE.")));
}

static Oid
catalog_owner(void)
{
	HeapTuple tuple;
	Oid owner;

	format_require_current();
	tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(catalog_relation("model")));
	if (!HeapTupleIsValid(tuple))
		format_refuse();
	owner = ((Form_pg_class) GETSTRUCT(tuple))->relowner;
	ReleaseSysCache(tuple);
	return owner;
}

SqlResult *
catalog_run(const char *constant_sql, const SqlArg *args)
{
	SavedContext scope = scope_enter(catalog_owner());
	SqlResult *result;

	/* The plan is cached, perhaps while a table is small.  It must stay good as that grows. */
	scope_set("enable_seqscan", "off");
	scope_set("jit", "off");
	result = sql_run_kept(constant_sql, args);
	scope_leave(scope);
	return result;
}

Relation
direct_open(const char *name, LOCKMODE mode)
{
	Relation table = try_table_open(catalog_relation(name), mode);

	if (table == NULL)
		format_refuse();
	return table;
}

static void
insert_into_index(Relation index, Relation table, HeapTuple row)
{
	Datum values[INDEX_MAX_KEYS];
	bool nulls[INDEX_MAX_KEYS];

	for (int i = 0; i < index->rd_index->indnatts; i++)
		values[i] = heap_getattr(row, index->rd_index->indkey.values[i], RelationGetDescr(table),
								 &nulls[i]);
	index_insert(index, values, nulls, &row->t_self, table, UNIQUE_CHECK_NO, false, NULL);
}

static HeapTuple
insert_into_heap(Relation table, Datum *values, bool *nulls)
{
	HeapTuple row = heap_form_tuple(RelationGetDescr(table), values, nulls);

	heap_insert(table, row, GetCurrentCommandId(true), HEAP_INSERT_NO_LOGICAL, NULL);
	return row;
}

BlockNumber
direct_insert_unindexed(Relation table, Datum *values, bool *nulls)
{
	HeapTuple row = insert_into_heap(table, values, nulls);
	BlockNumber page = ItemPointerGetBlockNumber(&row->t_self);

	heap_freetuple(row);
	return page;
}

void
direct_insert(Relation table, Datum *values, bool *nulls)
{
	HeapTuple row = insert_into_heap(table, values, nulls);
	List *indexes = RelationGetIndexList(table);
	ListCell *cell;

	/* There are two during REINDEX CONCURRENTLY. */
	foreach (cell, indexes)
	{
		Relation index = index_open(lfirst_oid(cell), RowExclusiveLock);

		if (index->rd_index->indisready)
			insert_into_index(index, table, row);
		index_close(index, NoLock);
	}
	list_free(indexes);
	heap_freetuple(row);
}

bool
direct_is_seen(HeapTuple row)
{
	TransactionId writer = HeapTupleHeaderGetXmin(row->t_data);

	return !IsolationUsesXactSnapshot() || TransactionIdIsCurrentTransactionId(writer) ||
		   !XidInMVCCSnapshot(writer, GetTransactionSnapshot());
}

bool
format_is_current(void)
{
	return OidIsValid(catalog_relation(FORMAT_TYPE));
}

void
format_require_current(void)
{
	if (!format_is_current())
		format_refuse();
}

/*
 * Whoever can write a definition can run code as any model's owner.  Default privileges can be
 * revoked, but those of pg_write_all_data and pg_read_all_data cannot.  So a trigger refuses
 * writes.  Row-level security hides the tables that are not dumped, which hold captured values.
 * On the other tables it would make pg_dump fail.
 */

#define GRANTEE "CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END"
#define IS_OURS                                                                                    \
	"c.oid IN (SELECT objid FROM pg_depend d JOIN pg_extension e ON e.oid = refobjid"              \
	" WHERE extname = 'incrmodel' AND classid = c.tableoid AND refclassid = e.tableoid)"

/* Each query gives statements. */
static const char *const protections_sql[] = {
	"SELECT format('REVOKE CREATE ON SCHEMA incr FROM %s CASCADE', " GRANTEE ")"
	" FROM pg_namespace, aclexplode(nspacl)"
	" WHERE nspname = 'incr' AND grantee <> nspowner AND privilege_type = 'CREATE'",

	"SELECT format('REVOKE %s ON %s FROM %s CASCADE', privilege_type, c.oid::regclass, " GRANTEE ")"
	" FROM pg_class c, aclexplode(relacl) WHERE " IS_OURS " AND grantee <> relowner"
	" AND NOT (relkind = 'v' AND privilege_type = 'SELECT'"
	"  AND obj_description(c.oid, 'pg_class') NOT LIKE 'internal:%')",

	"SELECT format('CREATE OR REPLACE TRIGGER protect"
	" BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON %s EXECUTE FUNCTION incr.protect_table()',"
	" oid::regclass) FROM pg_class c WHERE relkind = 'r' AND " IS_OURS,

	"SELECT format('ALTER TABLE %s ENABLE ALWAYS TRIGGER protect, %s ROW LEVEL SECURITY',"
	" c.oid::regclass, CASE WHEN c.oid = ANY (extconfig) THEN 'DISABLE' ELSE 'ENABLE' END)"
	" FROM pg_class c, pg_extension WHERE extname = 'incrmodel' AND relkind = 'r' AND " IS_OURS,
};

void
protect_catalog(void)
{
	SavedContext scope = scope_enter(GetUserId());

	for (size_t i = 0; i < lengthof(protections_sql); i++)
	{
		SqlResult *statements = sql_run(protections_sql[i], NULL);

		for (uint64 row = 0; row < statements->count; row++)
			sql_run(sql_text(statements, row, 1), NULL);
	}
	scope_leave(scope);
}
