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
#include "capture/inheritance.h"
#include "catalog/state/source_state.h"
#include "util/citus.h"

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
member_obstacle(const InheritanceMember *member)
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

/* Why not, if the server or an extension writes the source behind its triggers; or NULL. */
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

bool
capture_was_tracked(const Model *model, const Source *source)
{
	return source_state_list(model->id, SOURCE_STATE_COLUMNS, source->relid) != NIL;
}
