/*
 * lifecycle.c
 *	  Defining, changing and dropping a model.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "pgtime.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"

#include "capture/capture.h"
#include "capture/guard.h"
#include "catalog/lock.h"
#include "catalog/options.h"
#include "plan/graph.h"
#include "run/cron.h"
#include "run/lifecycle.h"
#include "run/vet.h"
#include "util/text.h"
#include "write/indexes.h"
#include "write/shape.h"

static const char *
client_zone(void)
{
	return pg_get_timezone_name(session_timezone);
}

static void
create(RangeVar *name, Model *model)
{
	const char *zone = client_zone();
	Scope scope;
	Recipe *recipe;

	model->owner = GetUserId();
	model->name = name->relname;
	scope = model_enter(model);
	recipe = vet_definition(model, zone);
	model->relid = shape_create(name, recipe);
	model_insert(model);
	if (model->strategy != STRATEGY_VIEW)
		guard_protect(model, model->relid);
	if (model->strategy != STRATEGY_VIEW && recipe != NULL)
		(void) indexes_sync(recipe, NULL);
	scope_leave(scope);
}

/* Wait for any run to end, and read the model again. */
static Model *
lock_for_change(const Model *model)
{
	Model *current;

	model_check_owner(model);
	(void) lock_run(model, false, true);
	current = model_by_identity(model->identity, STANDING_LIVE);
	if (current == NULL)
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_OBJECT),
						errmsg("model \"%s\" has just been dropped", model->name)));
	return current;
}

static bool
same_definition(const Model *a, const Model *b)
{
	return strcmp(text_trim(a->query), text_trim(b->query)) == 0 &&
		   strcmp(a->search_path, b->search_path) == 0 &&
		   strcmp(a->date_style, b->date_style) == 0 &&
		   compareJsonbContainers(&a->config->root, &b->config->root) == 0;
}

static Outcome
redefine(const Model *model, Model *wanted)
{
	const char *zone = client_zone();
	Scope scope;

	model_check_owner(model);
	if (same_definition(model, wanted))
		return OUTCOME_UNCHANGED;

	model = lock_for_change(model);
	wanted->identity = model->identity;
	wanted->id = model->id;
	wanted->relid = model->relid;
	wanted->owner = model->owner;
	wanted->name = model->name;
	scope = model_enter(wanted);
	(void) vet_definition(wanted, zone);
	scope_leave(scope);
	model_update(wanted);
	return OUTCOME_CHANGED;
}

Outcome
lifecycle_define(RangeVar *name, Model *wanted)
{
	Oid relid = RangeVarGetRelid(name, NoLock, true);
	Model *model = OidIsValid(relid) ? model_by_relation(relid) : NULL;
	Oid schema = RangeVarGetCreationNamespace(name);

	wanted->strategy = strategy_choose(wanted->config);

	/* As CREATE TABLE does, go by the first schema of the path, whatever the later ones hold. */
	if (model == NULL || get_rel_namespace(relid) != schema)
	{
		relid = get_relname_relid(name->relname, schema);
		model = OidIsValid(relid) ? model_by_relation(relid) : NULL;
	}
	if (model != NULL)
		return redefine(model, wanted);

	if (OidIsValid(relid))
		ereport(ERROR, (errcode(ERRCODE_DUPLICATE_TABLE),
						errmsg("relation \"%s\" already exists, and is not a model", name->relname),
						errhint("Choose another name, or rename or drop the relation.")));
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
lifecycle_alter(const Model *model, const List *typed_options)
{
	Model wanted;

	/* Bad options are refused before the wait. */
	model_check_owner(model);
	(void) options_normalize(model->config, typed_options);

	model = lock_for_change(model);
	wanted = *model;
	wanted.config = options_normalize(model->config, typed_options);
	wanted.strategy = strategy_choose(wanted.config);
	return redefine(model, &wanted);
}

static void
forget(const Model *model)
{
	capture_remove(model->id);
	if (model->standing == STANDING_LIVE)
		cron_forget_model(model->identity);
	model_delete(model->id);
}

static List *
children_of(const Model *parent)
{
	List *children = NIL;
	ListCell *cell;

	foreach (cell, model_list())
	{
		Model *model = lfirst(cell);

		if (model->id != parent->id && list_member_oid(graph_relations(model), parent->relid))
			children = lappend(children, model);
	}
	return children;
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
		if (model_by_id(child->id) == NULL || !has_privs_of_role(GetUserId(), child->owner))
			continue;
		ereport(NOTICE, (errmsg("drop cascades to model \"%s\"", child->name)));
		lifecycle_drop(child, false, true);
	}
}

void
lifecycle_drop(const Model *model, bool keep_table, bool cascade)
{
	List *children;
	const char *name;

	check_stack_depth();
	model = lock_for_change(model);
	name = sql_relation_name(model->relid);
	children = keep_table ? NIL : children_of(model);
	if (keep_table)
		guard_remove(model);
	forget(model);
	if (keep_table)
		return;

	drop_children(model, children, cascade);
	if (get_rel_name(model->relid) != NULL)
		sql_run(psprintf("DROP %s %s%s",
						 get_rel_relkind(model->relid) == RELKIND_VIEW ? "VIEW" : "TABLE", name,
						 cascade ? " CASCADE" : ""),
				NULL);
}

void
lifecycle_forget_dropped(void)
{
	ListCell *cell;

	foreach (cell, model_list_dropped())
		forget(lfirst(cell));
}
