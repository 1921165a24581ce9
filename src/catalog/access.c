/*
 * access.c
 *	  The way into the catalog tables, which are closed to users.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "catalog/access.h"
#include "catalog/format.h"
#include "util/scope.h"

Oid
catalog_relation(const char *name)
{
	return get_relname_relid(name, get_namespace_oid("incr", true));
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

	/* A plan is kept from when its table was small, and must still be good when it is not. */
	scope_set("enable_seqscan", "off");
	scope_set("jit", "off");
	result = sql_run_kept(constant_sql, args);
	scope_leave(scope);
	return result;
}
