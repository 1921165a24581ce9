/*
 * storage.c
 *	  The storage parameters and the tablespace of a model's table and its partitions.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/reloptions.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "commands/defrem.h"
#include "commands/tablespace.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "capture/write_guard.h"
#include "relation/config/config_diff.h"
#include "relation/config/reconcile.h"
#include "relation/partition/archive.h"
#include "util/json.h"
#include "util/strings.h"

#define TOAST "toast"
#define TOAST_PREFIX TOAST "."

static DefElem *
make_parameter(const char *name, const char *value)
{
	bool of_toast = strncmp(name, TOAST_PREFIX, strlen(TOAST_PREFIX)) == 0;

	return makeDefElemExtended(
		of_toast ? TOAST : NULL, pstrdup(of_toast ? name + strlen(TOAST_PREFIX) : name),
		value != NULL ? (Node *) makeString(pstrdup(value)) : NULL, DEFELEM_UNSPEC, -1);
}

/* The parameters and the tablespace, as they would be recorded. */
static List *
declared_storage(const Model *model)
{
	List *records = NIL;
	ListCell *cell;

	foreach (cell, json_members(model->options.storage_parameters))
	{
		const JsonMember *member = lfirst(cell);
		ManagedObject *record = palloc(sizeof(ManagedObject));

		*record = (ManagedObject){MANAGED_PARAMETER, member->key, json_scalar(member->value)};
		records = lappend(records, record);
	}
	if (model->options.tablespace != NULL)
	{
		ManagedObject *record = palloc(sizeof(ManagedObject));

		*record = (ManagedObject){MANAGED_TABLESPACE, "", pstrdup(model->options.tablespace)};
		records = lappend(records, record);
	}
	return records;
}

static void
check_parameter(const ManagedObject *record)
{
	DefElem *parameter = make_parameter(record->item, record->value);
	bool of_toast = parameter->defnamespace != NULL;

	parameter->defnamespace = NULL;
	(void) heap_reloptions(
		of_toast ? RELKIND_TOASTVALUE : RELKIND_RELATION,
		transformRelOptions((Datum) 0, list_make1(parameter), NULL, NULL, false, false), true);
}

static void
say_which_option(void *name)
{
	errcontext("option \"%s\"", (const char *) name);
}

void
storage_check(const CompiledModel *compiled)
{
	ErrorContextCallback context = {error_context_stack, say_which_option, "storage_parameters"};
	ListCell *cell;

	foreach (cell, declared_storage(compiled->model))
	{
		const ManagedObject *record = lfirst(cell);

		if (record->kind == MANAGED_TABLESPACE)
		{
			(void) get_tablespace_oid(record->value, false);
			continue;
		}
		error_context_stack = &context;
		check_parameter(record);
		error_context_stack = context.previous;
	}
}

/* A relation's parameter, or NULL.  holder is set to the relation, or to its TOAST table. */
static const char *
stored_parameter(Oid relid, const DefElem *parameter, Oid *holder)
{
	HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	List *stored = NIL;
	bool isnull;
	Datum options;
	ListCell *cell;

	*holder = InvalidOid;
	if (HeapTupleIsValid(row) && parameter->defnamespace != NULL)
	{
		Oid toast = ((Form_pg_class) GETSTRUCT(row))->reltoastrelid;

		ReleaseSysCache(row);
		row = SearchSysCache1(RELOID, ObjectIdGetDatum(toast));
	}
	if (!HeapTupleIsValid(row))
		return NULL;
	if (RELKIND_HAS_STORAGE(((Form_pg_class) GETSTRUCT(row))->relkind))
		*holder = ((Form_pg_class) GETSTRUCT(row))->oid;
	options = SysCacheGetAttr(RELOID, row, Anum_pg_class_reloptions, &isnull);
	if (!isnull)
		stored = untransformRelOptions(options);
	ReleaseSysCache(row);

	foreach (cell, stored)
	{
		if (strcmp(lfirst_node(DefElem, cell)->defname, parameter->defname) == 0)
			return defGetString(lfirst(cell));
	}
	return NULL;
}

/* Whether a table or partition is as a record says, or has nothing that the record applies to. */
static bool
agrees(Oid relid, const ManagedObject *record, bool if_inapplicable)
{
	const char *value;
	Oid holder;

	if (record->kind == MANAGED_TABLESPACE)
	{
		Oid wanted = get_tablespace_oid(record->value, true);
		Oid stored = get_rel_tablespace(relid);

		return OidIsValid(stored) ? stored == wanted
								  : wanted == MyDatabaseTableSpace && if_inapplicable;
	}
	value = stored_parameter(relid, make_parameter(record->item, NULL), &holder);
	return OidIsValid(holder) ? value != NULL && strcmp(value, record->value) == 0
							  : if_inapplicable;
}

static void
set_parameter(const CompiledModel *compiled, ConfigAction *action)
{
	const ManagedObject *record = &action->record;
	ListCell *cell;

	foreach (cell, (List *) action->subject)
		config_action_alter_table(
			lfirst_oid(cell),
			config_action_command(
				record->value != NULL ? AT_SetRelOptions : AT_ResetRelOptions, NULL,
				(Node *) list_make1(make_parameter(record->item, record->value))));
}

/* A move gives each table a new file, which the guard takes for tampering unless it is told. */
static void
move_tables(const CompiledModel *compiled, ConfigAction *action)
{
	const Model *model = compiled->model;
	const char *tablespace = action->record.value != NULL
								 ? action->record.value
								 : get_tablespace_name(MyDatabaseTableSpace);
	bool was_intact;
	ListCell *cell;

	config_action_lock(model->relid, AccessExclusiveLock);
	was_intact = model->strategy->guarded && write_guard_check(model) == NULL;
	foreach (cell, (List *) action->subject)
	{
		config_action_alter_table(lfirst_oid(cell),
								  config_action_command(AT_SetTableSpace, tablespace, NULL));
		if (was_intact)
			write_guard_protect(model, lfirst_oid(cell));
	}
}

static char *
describe(const ManagedObject *record, bool wanted)
{
	if (record->kind == MANAGED_PARAMETER)
		return wanted ? psprintf("set %s to %s", record->item, record->value)
					  : psprintf("reset %s", record->item);
	return psprintf("move %s tablespace \"%s\"", wanted ? "to" : "out of", record->value);
}

/* What is no longer wanted is undone only where it is still as we left it. */
static void
compare_setting(ConfigDiff *diff, const ManagedObject *record, const ManagedObject *old,
				bool wanted)
{
	ConfigAction action = {.record = {record->kind, record->item, wanted ? record->value : NULL}};
	List *tables = find_all_inheritors(diff->relid, NoLock, NULL);
	List *differing = NIL;
	ListCell *cell;

	if (record->kind == MANAGED_TABLESPACE)
		tables = list_difference_oid(tables, archive_list_claimed(diff->compiled));
	foreach (cell, tables)
	{
		if (agrees(lfirst_oid(cell), record, wanted) != wanted)
			differing = lappend_oid(differing, lfirst_oid(cell));
	}
	if (differing != NIL)
	{
		action.phrase = describe(record, wanted);
		action.make = record->kind == MANAGED_PARAMETER ? set_parameter : move_tables;
		action.subject = differing;
	}
	config_diff_add(diff, old, action);
}

void
storage_compare(ConfigDiff *diff)
{
	ListCell *cell;

	foreach (cell, declared_storage(diff->compiled->model))
	{
		const ManagedObject *record = lfirst(cell);

		compare_setting(diff, record, config_diff_claim(diff, record->kind, record->item), true);
	}
	foreach (cell, list_concat(config_diff_claim_rest(diff, MANAGED_PARAMETER),
							   config_diff_claim_rest(diff, MANAGED_TABLESPACE)))
		compare_setting(diff, lfirst(cell), lfirst(cell), false);
}

/* The live table gets what is applied, which under "continue" is not what is declared. */
char *
storage_clause_for_partition(const CompiledModel *compiled)
{
	const Model *model = compiled->model;
	const char *tablespace = "";
	List *parameters = NIL;
	ListCell *cell;

	foreach (cell, model->version_state == VERSION_LIVE ? managed_object_list(model->version_id)
														: declared_storage(model))
	{
		const ManagedObject *record = lfirst(cell);
		const DefElem *parameter = make_parameter(record->item, NULL);

		if (record->kind == MANAGED_TABLESPACE)
			tablespace = psprintf(" TABLESPACE %s", quote_identifier(record->value));
		if (record->kind == MANAGED_PARAMETER)
			parameters = lappend(parameters,
								 psprintf("%s%s = %s", parameter->defnamespace ? TOAST_PREFIX : "",
										  quote_identifier(parameter->defname),
										  quote_literal_cstr(record->value)));
	}
	return parameters != NIL ? psprintf(" WITH (%s)%s", text_join(parameters, ", "), tablespace)
							 : pstrdup(tablespace);
}
