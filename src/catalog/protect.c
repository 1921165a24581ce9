/*
 * protect.c
 *	  Closing the extension's own schema and tables to users.
 *
 * Whoever can write a definition can run code as any model's owner.  Default privileges can be
 * revoked, but those of pg_write_all_data and pg_read_all_data cannot.  So a trigger refuses
 *writes, and row-level security hides the tables that are not dumped, which hold captured values.
 *On the others it would make pg_dump fail.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "catalog/protect.h"
#include "util/scope.h"
#include "util/sql.h"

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
