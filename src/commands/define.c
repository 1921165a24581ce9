/*
 * define.c
 *	  Defining, changing and dropping a model.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/namespace.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "pgtime.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "capture/write_guard.h"
#include "catalog/lock.h"
#include "catalog/options/options.h"
#include "catalog/project.h"
#include "catalog/state/cold.h"
#include "catalog/state/freshness.h"
#include "commands/adopt.h"
#include "commands/define.h"
#include "plan/definition/change.h"
#include "project/graph.h"
#include "relation/config/reconcile.h"
#include "relation/copy_rights.h"
#include "relation/relation.h"
#include "relation/version/create.h"
#include "run/rebuild/only_copy.h"
#include "run/rebuild/rollback.h"
#include "run/validate.h"
#include "schedule/auto_refresh.h"
#include "schedule/schedule.h"

static const char *
client_zone(void)
{
	return pg_get_timezone_name(session_timezone);
}

static void
create(RangeVar *name, Model *model)
{
	const char *zone = client_zone();
	SavedContext scope;
	CompiledModel *compiled;

	model->owner = GetUserId();
	model->name = name->relname;
	scope = model_enter(model);
	compiled = validate_definition(model, zone);
	model->relid = compiled != NULL ? model_relation_create(name, compiled, NIL)
									: model_relation_create_placeholder(name);
	model_insert(model);
	if (compiled == NULL && model->strategy->keeps_rows &&
		list_member_oid(graph_named_relations(model), model->relid))
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
				 errmsg("the query of model \"%s\" reads the model's own table", model->name),
				 errdetail("The table gets its columns from that query."),
				 errhint("Put the query that reads it in the option incremental_query.")));
	version_guard(model);
	if (compiled != NULL)
		(void) configuration_apply(compiled, NULL);

	/* A view holds its query from the start. */
	if (compiled != NULL && !strategy_has_table(model->strategy))
		change_record(compiled, change_assess(compiled, NULL), &(RunSpec){0}, NIL);
	scope_leave(scope);
	auto_refresh_sync(model);
}

static Outcome
redefine(const Model *model, Model *wanted)
{
	const char *zone = client_zone();
	SavedContext scope;

	model_check_owner(model);
	if (model_same_definition(model, wanted))
		return OUTCOME_UNCHANGED;

	model = lock_for_change(model);
	wanted->model_id = model->model_id;
	wanted->version_id = model->version_id;
	wanted->relid = model->relid;
	wanted->owner = model->owner;
	wanted->name = model->name;
	scope = model_enter(wanted);
	(void) validate_definition(wanted, zone);
	scope_leave(scope);
	model_update(wanted);
	auto_refresh_sync(wanted);
	return OUTCOME_CHANGED;
}

Outcome
command_define(RangeVar *name, Model *wanted)
{
	/* As CREATE TABLE does, go by the first schema of the path, whatever the later ones hold. */
	Oid schema = RangeVarGetCreationNamespace(name);
	Oid relid;
	Model *model;

	wanted->strategy = strategy_choose(wanted->config);
	if (!OidIsValid(get_relname_relid(name->relname, schema)))
		lock_name(schema, name->relname);
	model = model_look_up(makeRangeVar(get_namespace_name(schema), name->relname, -1), &relid);
	if (model != NULL)
		return redefine(model, wanted);

	if (OidIsValid(relid) && wanted->options.adopt)
	{
		adopt_table(relid, wanted, client_zone());
		auto_refresh_sync(wanted);
		return OUTCOME_CREATED;
	}
	if (OidIsValid(relid))
		ereport(ERROR, (errcode(ERRCODE_DUPLICATE_TABLE),
						errmsg("relation \"%s\" already exists, and is not a model", name->relname),
						wanted->strategy->keeps_rows
							? errhint("To take it over with its rows, set the option adopt.")
							: errhint("Choose another name, or rename or drop the relation.")));
	if (isAnyTempNamespace(schema))
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("cannot create a model in a temporary schema"),
						errdetail("A background worker could not reach it.")));
	name->catalogname = NULL;
	name->schemaname = get_namespace_name(schema);
	create(name, wanted);
	return OUTCOME_CREATED;
}

Outcome
command_alter(const Model *model, const List *typed_options)
{
	Model wanted;

	/* Refuse bad options before waiting for the lock. */
	model_check_owner(model);
	(void) options_normalize(model->config, typed_options);

	model = lock_for_change(model);
	wanted = *model;
	model_set_config(&wanted, options_normalize(model->config, typed_options));
	wanted.strategy = strategy_choose(wanted.config);
	return redefine(model, &wanted);
}

static void
forget(const Model *model)
{
	version_forget(model);
	if (model->version_state != VERSION_LIVE)
		return;
	schedule_forget_model(model->model_id);
	freshness_forget(model->model_id);
	project_forget_model(model->model_id);
	old_versions_drop_all(model->model_id);
	version_drop_empty_schemas(model);
}

static List *
children_of(const Model *parent)
{
	List *children = NIL;
	ListCell *cell;

	foreach (cell, model_list())
	{
		Model *model = lfirst(cell);

		if (model->version_id != parent->version_id &&
			list_member_oid(graph_relations(model), parent->relid))
			children = lappend(children, model);
	}
	return children;
}

/*
 * Leave a child out of a cascade.  That is refused if the child has a column of the model's row
 * type, since the server would drop that column with the model's table.
 */
static void
keep_child(const Model *model, const Model *child)
{
	Oid row_type = get_rel_type_id(model->relid);
	Relation table = table_open(child->relid, AccessShareLock);

	for (int i = 0; i < RelationGetNumberOfAttributes(table); i++)
	{
		Form_pg_attribute column = TupleDescAttr(RelationGetDescr(table), i);

		if (!column->attisdropped && (getBaseType(column->atttypid) == row_type ||
									  get_base_element_type(column->atttypid) == row_type))
			ereport(
				ERROR,
				(errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
				 errmsg("cannot drop model \"%s\", because model \"%s\" would lose column \"%s\"",
						model->name, child->name, NameStr(column->attname)),
				 errhint("Drop that model first, or pass keep_table => true.")));
	}
	table_close(table, NoLock);
	ereport(
		WARNING,
		(errmsg("drop does not cascade to model \"%s\"", child->name),
		 errdetail("Its rows may exist nowhere else. It cannot run until \"%s\" is there again.",
				   model->name),
		 errhint("To discard them, drop it by its name.")));
}

static void
drop_children(const Model *model, const List *children, bool cascade)
{
	const ListCell *cell;

	foreach (cell, children)
	{
		const Model *child = lfirst(cell);

		if (!cascade)
			ereport(ERROR,
					(errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
					 errmsg("cannot drop model \"%s\", because model \"%s\" reads it", model->name,
							child->name),
					 errhint("With cascade => true both are dropped; with keep_table => true "
							 "its table stays for the other.")));
		/* Another owner's model loses its source, as it would if a plain table were dropped. */
		if (model_by_version(child->version_id) == NULL ||
			!has_privs_of_role(GetUserId(), child->owner))
			continue;

		/* A run that is under way may be storing its first rows. */
		child = lock_for_change(child);
		if (only_copy_is_possible(child))
		{
			keep_child(model, child);
			continue;
		}
		ereport(NOTICE, (errmsg("drop cascades to model \"%s\"", child->name)));
		command_drop(child, false, true);
	}
}

void
command_drop(const Model *model, bool keep_table, bool cascade)
{
	List *children;

	check_stack_depth();
	model = lock_for_change(model);
	children = keep_table ? NIL : children_of(model);
	if (keep_table)
		write_guard_remove(model);
	forget(model);
	if (keep_table)
		return;

	drop_children(model, children, cascade);
	if (get_rel_name(model->relid) != NULL)
		model_relation_drop(model->relid, cascade);
}

static void
leave_placeholder(void *arg)
{
	Model *model = arg;
	HeapTuple old = model_dropped_relation(model->relid);
	SavedContext scope = scope_enter(GetUserId());
	SqlResult *dropped = sql_run(
		"SELECT address_names[1], address_names[2] FROM pg_event_trigger_dropped_objects()"
		" WHERE classid = 'pg_class'::regclass AND objid = $1 AND objsubid = 0 AND NOT original",
		SQL_ARGS(ARG_OID(model->relid)));

	scope_leave(scope);
	if (dropped->count == 0 || old == NULL)
		elog(ERROR, "the relation itself was dropped, or its owner");
	scope = scope_enter(model->owner);
	model->relid = model_relation_create_placeholder(
		makeRangeVar(sql_text(dropped, 0, 1), sql_text(dropped, 0, 2), -1));
	copy_rights_replace_view(old, model->relid);
	scope_leave(scope);
	model_update(model);
}

/* A view that DROP CASCADE took along stays a model, and its next run creates it again. */
void
command_forget_dropped(void)
{
	List *gone = NIL;
	ListCell *cell;

	foreach (cell, model_list_dropped())
	{
		Model *model = lfirst(cell);

		if (model->version_state != VERSION_LIVE || strategy_has_table(model->strategy) ||
			try_in_subxact(leave_placeholder, model) != NULL)
			gone = lappend(gone, model);
	}

	/* Dropping their other versions fires this trigger again, so the views had to come first. */
	foreach (cell, gone)
		forget(lfirst(cell));
	cold_forget_detached();
}
