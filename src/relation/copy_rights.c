/*
 * copy_rights.c
 *	  Keeping the other relations that hold a model's rows as closed as the model's own.
 *
 * A follower is restricted in the transaction that makes it, and by an event trigger in the one
 * that changes its model, so nothing waits for a run.  No policy is copied, so none can be out of
 * date.  A grant or a policy that names a follower is its owner's choice, and stays.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/reloptions.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "commands/defrem.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "catalog/sandbox_model.h"
#include "catalog/state/cold.h"
#include "relation/copy_rights.h"
#include "relation/relation.h"

/* Who may read a relation, as its row of pg_class says. */
typedef struct RelationAccess
{
	Oid relid;
	Oid owner;
	Acl *grants;
	bool has_grants; /* as opposed to the defaults */
	bool row_security;
	bool security_invoker;
	bool security_barrier;
} RelationAccess;

/* Whose privileges to look at, and where.  NIL stands for all. */
typedef struct GrantFilter
{
	List *roles;
	List *schemas;
	Oid revoked_on; /* set to a follower that lost one */
} GrantFilter;

#define ALL_GRANTS (&(GrantFilter){0})

#define GRANTEE "CASE g.grantee WHEN 0 THEN 'PUBLIC' ELSE g.grantee::regrole::text END"

/*
 * $1 is the follower, $2 the roles, and $3 what is allowed on all columns; $4 is the leader, if its
 * column privileges and its schema count.  Only its grantor can revoke a privilege, so grant
 * options go first.
 */
static const char excess_grants_sql[] =
	"WITH held AS (SELECT * FROM ("
	"  SELECT NULL::name AS col, (aclexplode(relacl)).* FROM pg_class WHERE oid = $1 UNION ALL"
	"  SELECT attname, (aclexplode(attacl)).* FROM pg_attribute"
	"  WHERE attrelid = $1 AND NOT attisdropped) g"
	"  WHERE grantee <> (SELECT relowner FROM pg_class WHERE oid = $1)),"
	" allowed AS (SELECT NULL::name AS col, * FROM aclexplode($3) UNION ALL"
	"  SELECT attname, (aclexplode(attacl)).* FROM pg_attribute"
	"  WHERE attrelid = $4 AND NOT attisdropped)"
	" SELECT format('REVOKE %s%s%s ON %s FROM %s CASCADE', what, privilege_type,"
	"  ' (' || quote_ident(col) || ')', $1::regclass, " GRANTEE ")"
	" FROM (SELECT 'GRANT OPTION FOR ' AS what, * FROM held WHERE is_grantable UNION ALL"
	"  SELECT '', * FROM held h WHERE (cardinality($2) = 0 OR grantee = ANY ($2)) AND NOT EXISTS ("
	"   SELECT FROM allowed a WHERE a.grantee IN (0, h.grantee)"
	"   AND a.privilege_type = h.privilege_type AND (a.col IS NULL OR a.col = h.col)"
	"   AND NOT EXISTS (SELECT FROM pg_class l, pg_class f WHERE l.oid = $4 AND f.oid = $1"
	"    AND l.relnamespace <> f.relnamespace"
	"    AND NOT has_schema_privilege(h.grantee, l.relnamespace, 'USAGE')))) g";

static const char hide_version_sql[] =
	"SELECT format('DROP POLICY %I ON %s', polname, $1::regclass) FROM pg_policy"
	" WHERE polrelid = $1 UNION ALL"
	" SELECT format('ALTER TABLE %s NO FORCE ROW LEVEL SECURITY', $1::regclass) FROM pg_class"
	" WHERE oid = $1 AND relforcerowsecurity UNION ALL"
	" SELECT format('REVOKE ALL ON SCHEMA %I FROM %s CASCADE', nspname, " GRANTEE ")"
	" FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace, aclexplode(nspacl) g"
	" WHERE c.oid = $1 AND nspname ~ '^incr_(next|previous)_' AND g.grantee <> nspowner";

static const char disable_sql[] =
	"SELECT format('ALTER TABLE %s DISABLE ROW LEVEL SECURITY', $1::regclass) FROM pg_class"
	" WHERE oid = $1 AND relrowsecurity AND NOT EXISTS (SELECT FROM pg_policy WHERE polrelid = $1)";

static RelationAccess
access_of_row(HeapTuple row)
{
	Form_pg_class class = (Form_pg_class) GETSTRUCT(row);
	Relation classes = table_open(RelationRelationId, AccessShareLock);
	RelationAccess access = {class->oid, class->relowner, .row_security = class->relrowsecurity};
	bool isnull;
	Datum value = heap_getattr(row, Anum_pg_class_relacl, RelationGetDescr(classes), &isnull);
	ListCell *cell;

	access.has_grants = !isnull;
	access.grants = isnull ? acldefault(OBJECT_TABLE, access.owner) : DatumGetAclPCopy(value);
	value = heap_getattr(row, Anum_pg_class_reloptions, RelationGetDescr(classes), &isnull);
	foreach (cell, isnull ? NIL : untransformRelOptions(value))
	{
		DefElem *option = lfirst(cell);

		if (strcmp(option->defname, "security_invoker") == 0)
			(void) parse_bool(defGetString(option), &access.security_invoker);
		if (strcmp(option->defname, "security_barrier") == 0)
			(void) parse_bool(defGetString(option), &access.security_barrier);
	}
	table_close(classes, AccessShareLock);
	return access;
}

/* All zeroes if the relation is gone. */
static RelationAccess
access_of(Oid relid)
{
	HeapTuple row = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(relid));

	return HeapTupleIsValid(row) ? access_of_row(row) : (RelationAccess){0};
}

static bool
confines_readers(const RelationAccess *access)
{
	return access->row_security || access->security_invoker || access->security_barrier;
}

/*
 * The owner of a model must be able to close it, whoever owns a follower.  The statements of this
 * file only change rights, and evaluate nothing of a user's.
 */
static SavedContext
enter_follower(Oid relid)
{
	return scope_enter(access_of(relid).owner == GetUserId() ? GetUserId() : BOOTSTRAP_SUPERUSERID);
}

/* Run the statements that a query about a follower gives; returns whether there were any. */
static bool
run_listed(Oid relid, const char *constant_sql, const SqlArg *args)
{
	SavedContext scope = enter_follower(relid);
	SqlResult *statements = sql_run_kept(constant_sql, args);

	for (uint64 i = 0; i < statements->count; i++)
		sql_run(sql_text(statements, i, 1), NULL);
	scope_leave(scope);
	return statements->count > 0;
}

static void
alter_follower(Oid relid, const char *action)
{
	SavedContext scope = enter_follower(relid);

	sql_run(psprintf("ALTER TABLE %s %s", sql_relation_name(relid), action), NULL);
	scope_leave(scope);
}

/* With no leader, nothing is allowed. */
static bool
revoke_excess(const RelationAccess *leader, Oid follower, const List *roles)
{
	Datum *oids = palloc(list_length(roles) * sizeof(Datum));
	ArrayType *array;

	for (int i = 0; i < list_length(roles); i++)
		oids[i] = ObjectIdGetDatum(list_nth_oid(roles, i));
	array = construct_array(oids, list_length(roles), OIDOID, sizeof(Oid), true, TYPALIGN_INT);
	return run_listed(
		follower, excess_grants_sql,
		SQL_ARGS(ARG_OID(follower), ARG(OIDARRAYOID, PointerGetDatum(array)),
				 {ACLITEMARRAYOID, PointerGetDatum(leader != NULL ? leader->grants : NULL),
				  leader == NULL || ACL_NUM(leader->grants) == 0},
				 ARG_OID(leader != NULL ? leader->relid : InvalidOid)));
}

static void
confine(const RelationAccess *leader, const RelationAccess *follower)
{
	bool is_view = get_rel_relkind(follower->relid) == RELKIND_VIEW;

	if (model_relation_is_table(follower->relid) && !follower->row_security &&
		(leader->row_security || leader->security_invoker))
		alter_follower(follower->relid, "ENABLE ROW LEVEL SECURITY");
	if (is_view && leader->security_invoker && !follower->security_invoker)
		alter_follower(follower->relid, "SET (security_invoker = true)");
	if (is_view && leader->security_barrier && !follower->security_barrier)
		alter_follower(follower->relid, "SET (security_barrier = true)");
}

static void
restrict_relation(const RelationAccess *leader, Oid relid, GrantFilter *filter)
{
	RelationAccess follower = access_of(relid);

	if (!OidIsValid(leader->relid) || !OidIsValid(follower.relid))
		return;
	confine(leader, &follower);
	if ((filter->schemas == NIL || list_member_oid(filter->schemas, get_rel_namespace(relid))) &&
		revoke_excess(confines_readers(leader) ? NULL : leader, relid, filter->roles))
		filter->revoked_on = relid;
}

static List *
partitions_of(Oid relid)
{
	return get_rel_relkind(relid) == RELKIND_PARTITIONED_TABLE
			   ? list_delete_first(find_all_inheritors(relid, NoLock, NULL))
			   : NIL;
}

/* The table comes first: once it is locked and changed, a new partition takes after it. */
static void
restrict_with_partitions(const RelationAccess *leader, Oid relid, GrantFilter *filter)
{
	RelationAccess table;
	ListCell *cell;

	restrict_relation(leader, relid, filter);
	table = access_of(relid);
	foreach (cell, partitions_of(relid))
		restrict_relation(&table, lfirst_oid(cell), filter);
}

/* Those that are not attached to the model's table, or to one of these. */
static List *
separate_followers(const Model *model)
{
	return list_concat(model_other_relations(model->model_id),
					   cold_detached_partitions(model->model_id));
}

static void
restrict_all(const Model *model, GrantFilter *filter)
{
	RelationAccess leader = access_of(model->relid);
	ListCell *cell;

	foreach (cell, list_concat(partitions_of(model->relid), separate_followers(model)))
		restrict_with_partitions(&leader, lfirst_oid(cell), filter);

	/* The event trigger passes a change of a copy on to that model's own followers. */
	foreach (cell, sandbox_model_copies(model))
		restrict_relation(&leader, ((Model *) lfirst(cell))->relid, filter);
}

/* The lock waits for one who is confining the leader, and cannot see the new follower. */
void
copy_rights_add(Oid leader, Oid follower)
{
	RelationAccess access;

	LockRelationOid(leader, AccessShareLock);
	access = access_of(leader);
	if (confines_readers(&access) || access_of(follower).has_grants ||
		get_rel_relkind(follower) == RELKIND_PARTITIONED_TABLE)
		restrict_with_partitions(&access, follower, ALL_GRANTS);
}

void
copy_rights_add_version(Oid live, Oid version)
{
	(void) run_listed(version, hide_version_sql, SQL_ARGS(ARG_OID(version)));
	copy_rights_add(live, version);
}

void
copy_rights_add_all(const Model *model)
{
	ListCell *cell;

	foreach (cell, model_other_relations(model->model_id))
		copy_rights_add_version(model->relid, lfirst_oid(cell));
	restrict_all(model, ALL_GRANTS);
}

/* A copy that was a placeholder until now could have no row-level security. */
void
copy_rights_after_switch(const Model *live, Oid old)
{
	const Model *production = sandbox_model_production(live);
	ListCell *cell;

	if (production != NULL)
	{
		RelationAccess leader = access_of(production->relid);
		RelationAccess copy = access_of(live->relid);

		confine(&leader, &copy);
	}
	copy_rights_add_version(live->relid, old);
	foreach (cell, partitions_of(live->relid))
		copy_rights_add(live->relid, lfirst_oid(cell));
}

static List *
models_named(const List *relations)
{
	List *models = NIL;
	const ListCell *cell;

	foreach (cell, relations)
	{
		Model *model = model_by_relation(RangeVarGetRelid(lfirst(cell), NoLock, true));

		if (model != NULL)
			models = lappend(models, model);
	}
	return models;
}

static bool
closes_schemas(const GrantStmt *statement)
{
	const ListCell *cell;

	if (statement->objtype != OBJECT_SCHEMA || statement->is_grant)
		return false;
	foreach (cell, statement->privileges)
	{
		if (strcmp(lfirst_node(AccessPriv, cell)->priv_name, "usage") == 0)
			return true;
	}
	return statement->privileges == NIL;
}

/*
 * A REVOKE on a model or its schema may narrow the model, and a GRANT on all tables of a schema may
 * widen a follower.
 */
void
copy_rights_after_grant(const GrantStmt *statement)
{
	bool by_schema = statement->targtype == ACL_TARGET_ALL_IN_SCHEMA || closes_schemas(statement);
	GrantFilter filter = {0};
	List *schemas = NIL;
	const ListCell *cell;

	if ((statement->objtype != OBJECT_TABLE && !closes_schemas(statement)) ||
		(statement->is_grant && !by_schema))
		return;
	foreach (cell, statement->grantees)
	{
		const RoleSpec *role = lfirst(cell);

		filter.roles = lappend_oid(filter.roles, role->roletype == ROLESPEC_PUBLIC
													 ? ACL_ID_PUBLIC
													 : get_rolespec_oid(role, false));
	}
	foreach (cell, by_schema ? statement->objects : NIL)
		schemas = lappend_oid(schemas, get_namespace_oid(strVal(lfirst(cell)), true));

	if (statement->is_grant)
		filter.schemas = schemas;
	else if (statement->behavior == DROP_CASCADE || list_member_oid(filter.roles, ACL_ID_PUBLIC))
		filter.roles = NIL; /* it takes from roles that it does not name */

	foreach (cell, by_schema ? model_list() : models_named(statement->objects))
	{
		const Model *model = lfirst(cell);

		if (statement->is_grant || !by_schema ||
			list_member_oid(schemas, get_rel_namespace(model->relid)))
			restrict_all(model, &filter);
	}
	if (statement->is_grant && OidIsValid(filter.revoked_on))
		ereport(NOTICE,
				(errmsg("the grant is limited on tables that hold a model's rows, such as \"%s\"",
						get_rel_name(filter.revoked_on)),
				 errdetail("Partitions, versions and sandbox copies get no privilege that their "
						   "model lacks, and none if it has row-level security."),
				 errhint("Read them through the model, or grant on one of them by name.")));
}

void
copy_rights_after_confining(const Model *model)
{
	RelationAccess access = access_of(model->relid);

	if (confines_readers(&access))
		restrict_all(model, ALL_GRANTS);
}

/* One that has a policy of its own keeps its row-level security. */
void
copy_rights_after_disabling(const Model *model)
{
	List *tables = partitions_of(model->relid);
	ListCell *cell;

	if (access_of(model->relid).row_security)
		return;
	foreach (cell, separate_followers(model))
		tables =
			list_concat(lappend_oid(tables, lfirst_oid(cell)), partitions_of(lfirst_oid(cell)));
	foreach (cell, sandbox_model_copies(model))
		tables = lappend_oid(tables, ((Model *) lfirst(cell))->relid);
	foreach (cell, tables)
		(void) run_listed(lfirst_oid(cell), disable_sql, SQL_ARGS(ARG_OID(lfirst_oid(cell))));
}

bool
copy_rights_may_grant(const Model *model, Oid role, AclMode mode)
{
	const Model *production = sandbox_model_production(model);
	RelationAccess access = production != NULL ? access_of(production->relid) : (RelationAccess){0};

	return !OidIsValid(access.relid) ||
		   (!confines_readers(&access) &&
			aclmask(access.grants, role, access.owner, mode, ACLMASK_ALL) == mode &&
			DatumGetBool(DirectFunctionCall3(has_schema_privilege_id_id, ObjectIdGetDatum(role),
											 ObjectIdGetDatum(get_rel_namespace(access.relid)),
											 CStringGetTextDatum("USAGE"))));
}

void
copy_rights_replace_view(HeapTuple dropped, Oid view)
{
	RelationAccess old = access_of_row(dropped);
	RelationAccess new = access_of(view);

	confine(&old, &new);
	(void) revoke_excess(&old, view, NIL);
}
