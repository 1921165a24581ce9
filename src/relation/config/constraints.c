/*
 * constraints.c
 *	  The constraints of a model's table.
 *
 * One that is declared with no name gets the server's, which reads well in an error.  A record's
 * item is the declaration, and the record alone says that a constraint is ours.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_constraint.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "relation/config/config_diff.h"
#include "relation/config/reconcile.h"
#include "util/json.h"

static void __attribute__((noreturn)) reject(const char *text, const char *hint)
{
	ereport(ERROR, (errcode(ERRCODE_SYNTAX_ERROR),
					errmsg("invalid constraint in option \"constraints\": %s", text),
					errhint("%s", hint)));
}

/* As in pg_constraint; 0 for a kind that cannot be declared. */
static char
type_code(const Constraint *constraint)
{
	switch (constraint->contype)
	{
		case CONSTR_CHECK:
			return CONSTRAINT_CHECK;
		case CONSTR_PRIMARY:
			return CONSTRAINT_PRIMARY;
		case CONSTR_UNIQUE:
			return CONSTRAINT_UNIQUE;
		case CONSTR_EXCLUSION:
			return CONSTRAINT_EXCLUSION;
		case CONSTR_FOREIGN:
			return CONSTRAINT_FOREIGN;
		default:
			return 0;
	}
}

/* Parsed alone, so that it cannot be more than one constraint.  NULL if it is none. */
static Constraint *
try_parse(const char *text)
{
	Node *statement = config_diff_parse(psprintf("ALTER TABLE t ADD %s", text));
	List *commands = statement != NULL ? castNode(AlterTableStmt, statement)->cmds : NIL;
	const AlterTableCmd *command = list_length(commands) == 1 ? linitial(commands) : NULL;

	return command != NULL && command->subtype == AT_AddConstraint
			   ? castNode(Constraint, command->def)
			   : NULL;
}

bool
constraints_is_foreign_key(const char *text)
{
	const Constraint *constraint = try_parse(text);

	return constraint != NULL && constraint->contype == CONSTR_FOREIGN;
}

static Constraint *
parse_constraint(const char *text)
{
	Constraint *constraint = try_parse(text);

	if (constraint == NULL || type_code(constraint) == 0 || constraint->indexname != NULL)
		reject(text, "Write each as in CREATE TABLE: PRIMARY KEY (id), UNIQUE (a, b), "
					 "CHECK (id IS NOT NULL), FOREIGN KEY or EXCLUDE.");
	if (constraint->initdeferred)
		reject(text, "A run cannot defer a check. Leave out INITIALLY DEFERRED.");
	return constraint;
}

static List *
declarations(const Model *model)
{
	List *texts = NIL;
	ListCell *cell;

	foreach (cell, json_items(model->options.constraints))
		texts = list_append_unique(texts, makeString(json_scalar(lfirst(cell))));
	return texts;
}

static void
check_constraint(const CompiledModel *compiled, const char *text, const Constraint *constraint)
{
	List *names = list_concat_copy(constraint->keys, constraint->including);
	ListCell *cell;

	foreach (cell, list_concat(names, constraint->fk_attrs))
		config_diff_check_column(compiled, "constraint", strVal(lfirst(cell)));
	config_diff_check_expression(compiled, "constraint", constraint->raw_expr);
	if (constraint->keys != NIL)
		config_diff_check_unique(compiled, psprintf("constraint %s", text), constraint->keys);
}

void
constraints_check(const CompiledModel *compiled)
{
	List *names = NIL;
	bool has_primary_key = false;
	ListCell *cell;

	foreach (cell, declarations(compiled->model))
	{
		const char *text = strVal(lfirst(cell));
		const Constraint *constraint = parse_constraint(text);

		check_constraint(compiled, text, constraint);
		if (constraint->contype == CONSTR_PRIMARY && has_primary_key)
			reject(text, "A table has only one primary key.");
		has_primary_key |= constraint->contype == CONSTR_PRIMARY;
		if (constraint->conname == NULL)
			continue;
		if (list_member(names, makeString(constraint->conname)))
			reject(text, "Give each constraint a name of its own.");
		names = lappend(names, makeString(constraint->conname));
	}
}

static char *
describe(Oid constraint)
{
	return TextDatumGetCString(
		DirectFunctionCall1(pg_get_constraintdef, ObjectIdGetDatum(constraint)));
}

static ManagedObject
record_of(Oid relid, const char *text, Oid constraint)
{
	return (ManagedObject){MANAGED_CONSTRAINT,	 text,
						   describe(constraint), get_constraint_name(constraint),
						   constraint,			 relid};
}

/* The constraint that a record speaks of, or InvalidOid.  It follows a rename. */
static Oid
find_recorded(Oid relid, const ManagedObject *old)
{
	HeapTuple row = SearchSysCache1(CONSTROID, ObjectIdGetDatum(old->object));
	bool still_there = false;

	if (HeapTupleIsValid(row))
	{
		still_there =
			old->relation == relid && ((Form_pg_constraint) GETSTRUCT(row))->conrelid == relid;
		ReleaseSysCache(row);
	}
	return still_there ? old->object : get_relation_constraint_oid(relid, old->name, true);
}

static List *
constraints_of_type(Oid relid, char type)
{
	Relation catalog = table_open(ConstraintRelationId, AccessShareLock);
	List *constraints = NIL;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple row;

	ScanKeyInit(&key, Anum_pg_constraint_conrelid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(relid));
	scan = systable_beginscan(catalog, ConstraintRelidTypidNameIndexId, true, NULL, 1, &key);
	while ((row = systable_getnext(scan)) != NULL)
	{
		Form_pg_constraint form = (Form_pg_constraint) GETSTRUCT(row);

		if (form->contype == type && !OidIsValid(form->conparentid))
			constraints = lappend_oid(constraints, form->oid);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return constraints;
}

static bool
is_nullable(Oid relid, const char *column)
{
	HeapTuple row = SearchSysCacheAttName(relid, column);
	bool nullable;

	if (!HeapTupleIsValid(row))
		return false;
	nullable = !((Form_pg_attribute) GETSTRUCT(row))->attnotnull;
	ReleaseSysCache(row);
	return nullable;
}

/* A primary key makes its columns NOT NULL, and dropping it does not undo that. */
static void
record_not_null(const Model *model, const List *keys)
{
	const ListCell *cell;

	foreach (cell, keys)
	{
		if (is_nullable(model->relid, strVal(lfirst(cell))))
			managed_object_store(model->version_id,
								 &(ManagedObject){MANAGED_NOT_NULL, strVal(lfirst(cell)), ""});
	}
}

static void
undo_not_null(const Model *model)
{
	ListCell *cell;

	if (constraints_of_type(model->relid, CONSTRAINT_PRIMARY) != NIL)
		return;
	foreach (cell, managed_object_list(model->version_id))
	{
		const ManagedObject *old = lfirst(cell);

		if (old->kind != MANAGED_NOT_NULL)
			continue;
		if (get_attnum(model->relid, old->item) > 0)
			config_action_alter_table(model->relid,
									  config_action_command(AT_DropNotNull, old->item, NULL));
		managed_object_remove(model->version_id, old);
	}
}

static void
drop_constraint(const CompiledModel *compiled, ConfigAction *action)
{
	const char *name = get_constraint_name(action->obsolete);

	/* An earlier action may have dropped it, to free its name. */
	if (name == NULL)
		return;
	config_action_alter_table(compiled->model->relid,
							  config_action_command(AT_DropConstraint, name, NULL));
	undo_not_null(compiled->model);
}

/* While a new version is built, the model's name is still the old one's. */
static void
prepare_foreign_key(const Model *model, Constraint *key)
{
	const Model *named = model_by_relation(RangeVarGetRelid(key->pktable, NoLock, false));

	if (named != NULL && named->model_id == model->model_id)
		key->pktable = sql_relation_var(model->relid);
	config_action_lock(RangeVarGetRelid(key->pktable, NoLock, false), ShareRowExclusiveLock);
}

static void
add_constraint(const CompiledModel *compiled, ConfigAction *action)
{
	Oid relid = compiled->model->relid;
	Constraint *constraint = action->subject;
	char type = type_code(constraint);
	List *before;

	drop_constraint(compiled, action);
	if (type == CONSTRAINT_FOREIGN)
		prepare_foreign_key(compiled->model, constraint);
	if (type == CONSTRAINT_PRIMARY)
		record_not_null(compiled->model, constraint->keys);

	before = constraints_of_type(relid, type);
	config_action_alter_table(relid,
							  config_action_command(AT_AddConstraint, NULL, (Node *) constraint));
	action->record =
		record_of(relid, action->record.item,
				  linitial_oid(list_difference_oid(constraints_of_type(relid, type), before)));
}

static void
compare_constraint(ConfigDiff *diff, const char *text, const ManagedObject *old)
{
	Oid relid = diff->relid;
	Oid found = old != NULL ? find_recorded(relid, old) : InvalidOid;
	Constraint *constraint;

	if (OidIsValid(found) && config_diff_is_intact(diff, old, found, describe))
	{
		if (old->object != found || old->relation != relid)
			config_diff_add(diff, old, (ConfigAction){.record = record_of(relid, text, found)});
		return;
	}

	/* A declared name is ours, whatever bears it now. */
	constraint = parse_constraint(text);
	if (!OidIsValid(found) && constraint->conname != NULL)
		found = get_relation_constraint_oid(relid, constraint->conname, true);
	config_diff_add(
		diff, old,
		(ConfigAction){.phrase = psprintf("%s %s%s", OidIsValid(found) ? "restore" : "add",
										  constraint->conname ? "" : "constraint ", text),
					   .make = add_constraint,
					   .subject = constraint,
					   .obsolete = found,
					   .record = {MANAGED_CONSTRAINT, text}});
}

static void
retire_constraint(ConfigDiff *diff, const ManagedObject *old)
{
	Oid found = find_recorded(diff->relid, old);
	ConfigAction action = {
		.make = drop_constraint, .obsolete = found, .record = {MANAGED_CONSTRAINT, old->item}};

	if (OidIsValid(found) && config_diff_is_intact(diff, old, found, describe))
		action.phrase = psprintf("drop constraint \"%s\"", get_constraint_name(found));
	config_diff_add(diff, old, action);
}

/* The old go first, since there can be only one primary key, and one constraint of a name. */
void
constraints_compare(ConfigDiff *diff)
{
	List *texts = declarations(diff->compiled->model);
	List *records = NIL;
	ListCell *cell;
	ListCell *old;

	foreach (cell, texts)
		records =
			lappend(records, config_diff_claim(diff, MANAGED_CONSTRAINT, strVal(lfirst(cell))));
	foreach (old, config_diff_claim_rest(diff, MANAGED_CONSTRAINT))
		retire_constraint(diff, lfirst(old));
	forboth (cell, texts, old, records)
		compare_constraint(diff, strVal(lfirst(cell)), lfirst(old));
}

bool
constraints_own(const CompiledModel *compiled, Oid constraint)
{
	Oid relid = compiled->model->relid;
	ListCell *cell;

	foreach (cell, managed_object_list(compiled->model->version_id))
	{
		const ManagedObject *old = lfirst(cell);

		if (old->kind == MANAGED_CONSTRAINT && find_recorded(relid, old) == constraint)
			return true;
		/* From 18 on, NOT NULL is a constraint too. */
		if (old->kind == MANAGED_NOT_NULL &&
			strcmp(describe(constraint), psprintf("NOT NULL %s", quote_identifier(old->item))) == 0)
			return true;
	}
	return false;
}
