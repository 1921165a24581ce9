/*
 * grants.c
 *	  The privileges on a model's relation.
 *
 * Partitions get none: they are read through the table, and so under its row policies.  A record's
 * item is the privilege, a space and the role's name.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "utils/acl.h"
#include "utils/syscache.h"

#include "catalog/options/parse.h"
#include "relation/config/config_diff.h"
#include "relation/copy_rights.h"
#include "util/json.h"

#define EVERYONE "public"

typedef struct Privilege
{
	const char *name;
	AclMode mode;
} Privilege;

static const Privilege privileges[] = {
	{"select", ACL_SELECT},	  {"insert", ACL_INSERT},	  {"update", ACL_UPDATE},
	{"delete", ACL_DELETE},	  {"truncate", ACL_TRUNCATE}, {"references", ACL_REFERENCES},
	{"trigger", ACL_TRIGGER},
};

static const Privilege *
privilege_of(const char *item)
{
	for (size_t i = 0; i < lengthof(privileges); i++)
	{
		if (strncmp(item, privileges[i].name, strlen(privileges[i].name)) == 0)
			return &privileges[i];
	}
	elog(ERROR, "malformed grant \"%s\"", item);
}

static const char *
role_of(const char *item)
{
	return item + strlen(privilege_of(item)->name) + 1;
}

static List *
declared_items(const Model *model)
{
	List *items = NIL;
	ListCell *cell;

	foreach (cell, json_members(model->options.grants))
	{
		const JsonMember *grant = lfirst(cell);
		ListCell *role;

		foreach (role, value_names(grant->value))
			items = lappend(items, psprintf("%s %s", grant->key, (char *) lfirst(role)));
	}
	return items;
}

void
grants_check(const CompiledModel *compiled)
{
	ListCell *cell;

	foreach (cell, declared_items(compiled->model))
		(void) get_role_oid_or_public(role_of(lfirst(cell)));
}

/* By the owner, to the role itself and not to one that it is a member of. */
static bool
is_granted(const ConfigDiff *diff, AclMode mode, Oid role)
{
	HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(diff->relid));
	bool granted = false;
	bool isnull;
	Datum value;
	const Acl *acl;

	if (!HeapTupleIsValid(row))
		elog(ERROR, "cache lookup failed for relation %u", diff->relid);
	value = SysCacheGetAttr(RELOID, row, Anum_pg_class_relacl, &isnull);
	acl = isnull ? make_empty_acl() : DatumGetAclP(value);
	for (const AclItem *item = ACL_DAT(acl); item < ACL_DAT(acl) + ACL_NUM(acl); item++)
		granted |= item->ai_grantee == role && (ACLITEM_GET_PRIVS(*item) & mode) != 0 &&
				   item->ai_grantor == diff->compiled->model->owner;
	ReleaseSysCache(row);
	return granted;
}

static void
compare_grant(ConfigDiff *diff, const char *item, const ManagedObject *old, bool wanted)
{
	const Model *model = diff->compiled->model;
	const Privilege *privilege = privilege_of(item);
	const char *name = role_of(item);
	bool to_everyone = strcmp(name, EVERYONE) == 0;
	Oid role = to_everyone ? ACL_ID_PUBLIC : get_role_oid(name, true);
	bool exists = to_everyone || OidIsValid(role);
	ConfigAction action = {.record = {MANAGED_GRANT, item, wanted ? "" : NULL}};

	/* Dropping a reader's role must not stop the runs. */
	if (wanted && !exists)
		ereport(WARNING, (errcode(ERRCODE_UNDEFINED_OBJECT),
						  errmsg("role \"%s\", in the grants of model \"%s\", does not exist", name,
								 model->name),
						  errhint("Take it out of the option, with incr.alter_model.")));
	if (exists && role != model->owner && is_granted(diff, privilege->mode, role) != wanted &&
		(!wanted || copy_rights_may_grant(model, role, privilege->mode)))
	{
		const char *verb = wanted ? "grant" : "revoke";
		const char *grantee = psprintf("%s %s", wanted ? "to" : "from", quote_identifier(name));

		action.phrase = psprintf("%s %s %s", verb, privilege->name, grantee);
		action.make = config_action_by_sql;
		action.subject = psprintf("%s %s ON %s %s", verb, privilege->name,
								  sql_relation_name(diff->relid), grantee);
	}
	config_diff_add(diff, old, action);
}

void
grants_compare(ConfigDiff *diff)
{
	ListCell *cell;

	foreach (cell, declared_items(diff->compiled->model))
		compare_grant(diff, lfirst(cell), config_diff_claim(diff, MANAGED_GRANT, lfirst(cell)),
					  true);
	foreach (cell, config_diff_claim_rest(diff, MANAGED_GRANT))
	{
		const ManagedObject *old = lfirst(cell);

		compare_grant(diff, old->item, old, false);
	}
}
