/*
 * obstacle.c
 *	  Why a source cannot be tracked.
 */
#include "postgres.h"

#include "catalog/catalog.h"
#include "catalog/namespace.h"
#include "catalog/pg_am.h"
#include "catalog/pg_class.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"

#include "capture/capture.h"
#include "capture/family.h"

static Untracked *
untracked(char *reason, char *hint)
{
	Untracked *result = palloc(sizeof(Untracked));

	*result = (Untracked){reason, hint};
	return result;
}

/* What a table is, if that lets its rows change with no row trigger and no trace; or NULL. */
static const char *
untrackable_kind(const Member *member)
{
	if (member->kind == RELKIND_FOREIGN_TABLE)
		return "a foreign table";
	if (member->kind == RELKIND_MATVIEW)
		return "a materialized view";
	if (member->kind != RELKIND_RELATION && member->kind != RELKIND_PARTITIONED_TABLE)
		return "not a table";
	if (member->persistence == RELPERSISTENCE_TEMP)
		return "a temporary table";
	if (!family_is_leaf(member))
		return NULL;
	if (member->persistence == RELPERSISTENCE_UNLOGGED)
		return "an unlogged table";
	if (member->access_method != HEAP_TABLE_AM_OID)
		return "not a heap table";
	return NULL;
}

static Untracked *
member_obstacle(const Member *member)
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

/* Whether an extension is installed, and a query of its catalog finds the table. */
static bool
is_managed_by(const char *extension, const char *query, Oid relid)
{
	Scope scope;
	bool found;

	if (!OidIsValid(get_extension_oid(extension, true)))
		return false;
	scope = scope_enter(GetUserId());
	found = sql_run(query, SQL_ARGS(ARG_OID(relid)))->count > 0;
	scope_leave(scope);
	return found;
}

/* What the source is, if the server or an extension writes it behind its triggers; or NULL. */
static const char *
managed_kind(Oid relid)
{
	if (IsCatalogRelationOid(relid) || get_rel_namespace(relid) == get_namespace_oid("incr", true))
		return "a catalog table";
	if (is_managed_by("timescaledb",
					  "SELECT FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace"
					  " WHERE (c.oid = $1 OR c.oid IN"
					  "  (SELECT inhparent FROM pg_inherits WHERE inhrelid = $1))"
					  " AND (n.nspname, c.relname) IN"
					  "  (SELECT schema_name, table_name FROM _timescaledb_catalog.hypertable)",
					  relid))
		return "a TimescaleDB hypertable";
	if (is_managed_by("citus", "SELECT FROM pg_dist_partition WHERE logicalrelid::oid = $1", relid))
		return "a Citus table";
	return NULL;
}

Untracked *
capture_obstacle(const Source *source)
{
	const char *kind = managed_kind(source->relid);
	List *members;
	ListCell *cell;

	if (kind != NULL)
		return untracked(psprintf("it is %s", kind), NULL);

	members = family_members(source->relid, source->inherit);
	foreach (cell, members)
	{
		Untracked *obstacle = member_obstacle(lfirst(cell));

		if (obstacle != NULL)
			return obstacle;
	}

	if (pg_class_aclcheck(source->relid, GetUserId(), ACL_TRIGGER) != ACLCHECK_OK)
		return untracked(pstrdup("the model's owner lacks the TRIGGER privilege on it"),
						 psprintf("Run GRANT TRIGGER ON %s TO %s.",
								  sql_relation_name(source->relid),
								  quote_identifier(GetUserNameFromId(GetUserId(), false))));
	return NULL;
}
