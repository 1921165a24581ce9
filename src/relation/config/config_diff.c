/*
 * config_diff.c
 *	  What the parts of the configuration have in common.
 */
#include "postgres.h"

#include "catalog/pg_inherits.h"
#include "commands/tablecmds.h"
#include "nodes/nodeFuncs.h"
#include "parser/parser.h"

#include "relation/config/config_diff.h"
#include "relation/partition/partition.h"
#include "util/locks.h"

typedef struct ParseContext
{
	const char *sql;
	List *statements;
} ParseContext;

typedef struct ColumnCheckContext
{
	const CompiledModel *compiled;
	const char *option;
} ColumnCheckContext;

ManagedObject *
config_diff_claim(ConfigDiff *diff, ManagedObjectKind kind, const char *item)
{
	ListCell *cell;

	foreach (cell, diff->unclaimed)
	{
		ManagedObject *object = lfirst(cell);

		if (object->kind == kind && strcmp(object->item, item) == 0)
		{
			diff->unclaimed = list_delete_cell(diff->unclaimed, cell);
			return object;
		}
	}
	return NULL;
}

List *
config_diff_claim_rest(ConfigDiff *diff, ManagedObjectKind kind)
{
	List *rest = NIL;
	ListCell *cell;

	foreach (cell, diff->unclaimed)
	{
		if (((ManagedObject *) lfirst(cell))->kind == kind)
			rest = lappend(rest, lfirst(cell));
	}
	diff->unclaimed = list_difference_ptr(diff->unclaimed, rest);
	return rest;
}

static bool
same_record(const ManagedObject *old, const ManagedObject *new)
{
	if (old == NULL || new->value == NULL)
		return old == NULL && new->value == NULL;
	return strcmp(old->value, new->value) == 0 && old->object == new->object &&
		   old->relation == new->relation;
}

void
config_diff_add(ConfigDiff *diff, const ManagedObject *old, ConfigAction action)
{
	ConfigAction *kept;

	action.record.relation = diff->relid;
	if (action.phrase == NULL && same_record(old, &action.record))
		return;

	/* Giving a view that was made again what it had before is no change of configuration. */
	if (old != NULL && old->relation != diff->relid && action.record.value != NULL &&
		strcmp(old->value, action.record.value) == 0)
		action.needed = true;
	kept = palloc(sizeof(ConfigAction));
	*kept = action;
	diff->actions = lappend(diff->actions, kept);
}

/* A restore may word a definition differently, so after one the name has to be enough. */
bool
config_diff_is_intact(const ConfigDiff *diff, const ManagedObject *old, Oid object,
					  char *(*describe)(Oid object))
{
	return old->object == object || old->relation != diff->relid ||
		   strcmp(old->value, describe(object)) == 0;
}

void
config_diff_check_column(const CompiledModel *compiled, const char *option, const char *name)
{
	for (int i = 0; compiled->added != NULL && i < compiled->added->natts; i++)
	{
		if (strcmp(NameStr(TupleDescAttr(compiled->added, i)->attname), name) == 0)
			return;
	}
	(void) compiled_column(compiled, option, name);
}

static bool
check_references(Node *node, void *arg)
{
	const ColumnCheckContext *check = arg;

	if (node == NULL || IsA(node, SubLink))
		return false;
	if (IsA(node, ColumnRef) && IsA(llast(((ColumnRef *) node)->fields), String))
		config_diff_check_column(check->compiled, check->option,
								 strVal(llast(((ColumnRef *) node)->fields)));
	return raw_expression_tree_walker(node, check_references, arg);
}

void
config_diff_check_expression(const CompiledModel *compiled, const char *option, Node *raw)
{
	(void) check_references(raw, &(ColumnCheckContext){compiled, option});
}

void
config_diff_check_unique(const CompiledModel *compiled, const char *what, const List *names)
{
	char *column;

	if (!partition_wanted(compiled))
		return;
	column =
		NameStr(TupleDescAttr(compiled->query->columns, partition_column(compiled) - 1)->attname);
	if (!list_member(names, makeString(column)))
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("%s of model \"%s\" must include column \"%s\"", what,
							   compiled->model->name, column),
						errdetail("The table is partitioned by that column, and PostgreSQL checks "
								  "uniqueness only within a partition."),
						errhint("Add the column, or use unique_key, or %s.",
								compiled->calendar != NULL ? "set partition_size to none"
														   : "leave out partition_by")));
}

static void
parse_fragment(void *arg)
{
	ParseContext *fragment = arg;

	fragment->statements = raw_parser(fragment->sql, RAW_PARSE_DEFAULT);
}

Node *
config_diff_parse(const char *sql)
{
	ParseContext fragment = {sql, NIL};

	if (try_in_subxact(parse_fragment, &fragment) != NULL || list_length(fragment.statements) != 1)
		return NULL;
	return linitial_node(RawStmt, fragment.statements)->stmt;
}

/* A weaker lock holds up neither readers nor writers, and so may wait in the queue. */
static void
lock_one(Oid relid, LOCKMODE mode)
{
	if (mode > ShareUpdateExclusiveLock)
		lock_without_queueing(relid, mode);
}

void
config_action_lock(Oid relid, LOCKMODE mode)
{
	ListCell *cell;

	lock_one(relid, mode);
	foreach (cell, find_all_inheritors(relid, NoLock, NULL))
		lock_one(lfirst_oid(cell), mode);
}

AlterTableCmd *
config_action_command(AlterTableType type, const char *name, Node *definition)
{
	AlterTableCmd *command = makeNode(AlterTableCmd);

	command->subtype = type;
	command->name = name != NULL ? pstrdup(name) : NULL;
	command->def = definition;
	command->behavior = DROP_RESTRICT;
	return command;
}

void
config_action_alter_table(Oid relid, AlterTableCmd *command)
{
	AlterTableStmt *statement = makeNode(AlterTableStmt);

	statement->relation = sql_relation_var(relid);
	statement->cmds = list_make1(command);
	statement->objtype = OBJECT_TABLE;
	config_action_lock(relid, AlterTableGetLockLevel(statement->cmds));
	sql_run_utility((Node *) statement, "ALTER TABLE");
}

void
config_action_by_sql(const CompiledModel *compiled, ConfigAction *action)
{
	sql_run(action->subject, NULL);
}
