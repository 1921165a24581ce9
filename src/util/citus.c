/*
 * citus.c
 *	  Reading and writing the tables of Citus.
 */
#include "postgres.h"

#include "commands/extension.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/guc.h"

#include "util/citus.h"
#include "util/scope.h"
#include "util/sql.h"

/* The last is for the joins with a table that has no statistics. */
static const char *const shared_settings[] = {"timezone",			"datestyle",	"intervalstyle",
											  "extra_float_digits", "bytea_output", "xmlbinary",
											  "enable_nestloop"};

/* Citus has to be preloaded, so the first half of the answer never changes. */
bool
citus_is_installed(void)
{
	static int loaded = -1;

	if (loaded < 0)
		loaded = GetConfigOption("citus.version", true, false) != NULL;
	return loaded && OidIsValid(get_extension_oid("citus", true));
}

/* The row that a query of Citus's catalog has for an object; or NULL. */
static SqlResult *
look_up(const char *constant_sql, Oid object)
{
	SqlResult *found;
	SavedContext scope;

	if (!citus_is_installed())
		return NULL;
	scope = scope_enter(GetUserId());
	found = sql_run_kept(constant_sql, SQL_ARGS(ARG_OID(object)));
	scope_leave(scope);
	return found->count > 0 ? found : NULL;
}

bool
citus_manages(Oid relid)
{
	return look_up("SELECT FROM pg_dist_partition WHERE logicalrelid = $1", relid) != NULL;
}

bool
citus_manages_schema(Oid schema)
{
	return look_up("SELECT FROM pg_dist_object"
				   " WHERE classid = 'pg_namespace'::regclass AND objid = $1",
				   schema) != NULL;
}

char *
citus_distribution_column(Oid relid)
{
	const SqlResult *found = look_up("SELECT column_to_column_name(logicalrelid, partkey)"
									 " FROM pg_dist_partition"
									 " WHERE logicalrelid = $1 AND partmethod = 'h'",
									 relid);

	return found != NULL ? sql_text(found, 0, 1) : NULL;
}

static bool
find_managed(Node *node, void *arg)
{
	if (node == NULL)
		return false;
	if (IsA(node, RangeTblEntry))
		return ((RangeTblEntry *) node)->rtekind == RTE_RELATION &&
			   citus_manages(((RangeTblEntry *) node)->relid);
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, find_managed, arg, QTW_EXAMINE_RTES_BEFORE);
	return expression_tree_walker(node, find_managed, arg);
}

bool
citus_manages_any(const Query *tree)
{
	return citus_is_installed() && find_managed((Node *) unconstify(Query *, tree), NULL);
}

/*
 * Citus passes SET LOCAL on only from a block, and only to the connections of a transaction that it
 * coordinates, which making a result of no rows starts.  Here, leaving the scope undoes it.
 */
static void
set_on_nodes(bool to_default)
{
	SavedContext scope = scope_enter(GetUserId());
	StringInfoData block;

	initStringInfo(&block);
	appendStringInfoString(&block, "BEGIN PERFORM create_intermediate_result('incr_settings',"
								   " 'SELECT 1 WHERE false');");
	for (size_t i = 0; i < lengthof(shared_settings); i++)
		appendStringInfo(
			&block, " SET LOCAL %s TO %s;", shared_settings[i],
			to_default ? "DEFAULT"
					   : quote_literal_cstr(GetConfigOption(shared_settings[i], false, false)));
	appendStringInfoString(&block, " END");

	scope_set("citus.propagate_set_commands", "local");
	sql_run(psprintf("DO %s", quote_literal_cstr(block.data)), NULL);
	scope_leave(scope);
}

void
citus_share_settings(void)
{
	set_on_nodes(false);
}

void
citus_restore_settings(void)
{
	set_on_nodes(true);
}
