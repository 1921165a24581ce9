/*
 * hooks.c
 *	  The hooks of an imported model.
 *
 * A hook may load the model's source, remove its rows or hide them from a role.  So a model is
 * skipped unless each statement is carried, or is known to change neither rows nor rights.
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "parser/parser.h"
#include "utils/builtins.h"
#include "utils/guc.h"

#include "dbt/definition.h"
#include "dbt/jinja.h"
#include "util/strings.h"

#define DEFINE_BY_HAND "Define the model with incr.create_model()."

/* The body of a DO is not parsed.  These find what it does, as regular expressions. */
#define WRITES_RELATION "\\m(update|into|delete\\s+from|truncate(\\s+table)?)\\s+(only\\s+)?$"
#define SETS_POLICIES "\\mrow\\s+level\\s+security|\\m(create|alter)\\s+policy"
#define CHANGES_SETTING "\\mset_config\\M|(\\m(begin|then|else|loop)|[;'])\\s*set\\s"

/* What a statement does to the model's relation. */
typedef enum HookEffect
{
	EFFECT_NONE,
	EFFECT_STORAGE, /* indexes, constraints and the like */
	EFFECT_ROWS,	/* or its columns, its name or its owner */
	EFFECT_POLICIES,
} HookEffect;

static bool
matches(const char *sql, const char *pattern)
{
	return DatumGetBool(DirectFunctionCall2Coll(
		texticregexeq, C_COLLATION_OID, CStringGetTextDatum(sql), CStringGetTextDatum(pattern)));
}

static bool
is_own(const RangeVar *name, const DbtDefinition *def)
{
	const RangeVar *own = node_relation(def->node);

	return name != NULL && strcmp(name->relname, own->relname) == 0 &&
		   (name->schemaname == NULL || own->schemaname == NULL ||
			strcmp(name->schemaname, own->schemaname) == 0);
}

static HookEffect
effect_of_command(const AlterTableCmd *command, const DbtDefinition *def)
{
	switch (command->subtype)
	{
		case AT_AddConstraint:
		case AT_ClusterOn:
		case AT_DropConstraint:
		case AT_SetNotNull:
		case AT_SetStatistics:
		case AT_SetTableSpace:
			return EFFECT_STORAGE;
		case AT_SetRelOptions:
			return def->strategy == strategy_by_name("view") ? EFFECT_POLICIES : EFFECT_STORAGE;
		case AT_EnableRowSecurity:
		case AT_ForceRowSecurity:
			return EFFECT_POLICIES;
		default:
			return EFFECT_ROWS;
	}
}

static HookEffect
effect_of_alter(const AlterTableStmt *alter, const DbtDefinition *def)
{
	HookEffect effect = EFFECT_NONE;
	ListCell *cell;

	foreach (cell, is_own(alter->relation, def) ? alter->cmds : NIL)
		effect = Max(effect, effect_of_command(lfirst(cell), def));
	return effect;
}

/* The relations whose rows or definition a statement of another kind changes. */
static List *
changed_relations(Node *statement)
{
	switch (nodeTag(statement))
	{
		case T_AlterObjectSchemaStmt:
			return list_make1(((AlterObjectSchemaStmt *) statement)->relation);
		case T_CreateTrigStmt:
			return list_make1(((CreateTrigStmt *) statement)->relation);
		case T_DeleteStmt:
			return list_make1(((DeleteStmt *) statement)->relation);
		case T_InsertStmt:
			return list_make1(((InsertStmt *) statement)->relation);
		case T_MergeStmt:
			return list_make1(((MergeStmt *) statement)->relation);
		case T_RenameStmt:
			return list_make1(((RenameStmt *) statement)->relation);
		case T_TruncateStmt:
			return ((TruncateStmt *) statement)->relations;
		case T_UpdateStmt:
			return list_make1(((UpdateStmt *) statement)->relation);
		default:
			return NIL;
	}
}

/* Those that a statement has in its WITH. */
static List *
inner_statements(Node *statement)
{
	const WithClause *with = IsA(statement, SelectStmt)	  ? ((SelectStmt *) statement)->withClause
							 : IsA(statement, InsertStmt) ? ((InsertStmt *) statement)->withClause
							 : IsA(statement, UpdateStmt) ? ((UpdateStmt *) statement)->withClause
							 : IsA(statement, DeleteStmt) ? ((DeleteStmt *) statement)->withClause
														  : NULL;
	List *statements = NIL;
	ListCell *cell;

	foreach (cell, with != NULL ? with->ctes : NIL)
		statements = lappend(statements, lfirst_node(CommonTableExpr, cell)->ctequery);
	return statements;
}

static HookEffect
effect_of_block(const char *sql, const DbtDefinition *def)
{
	const char *own = node_relation_text(def->node);

	if (matches(sql, SETS_POLICIES))
		return EFFECT_POLICIES;
	for (const char *at = strstr(sql, own); at != NULL && *at != '\0'; at = strstr(at + 1, own))
	{
		if (!matches(at + strlen(own), "^\\w") && matches(pnstrdup(sql, at - sql), WRITES_RELATION))
			return EFFECT_ROWS;
	}
	return EFFECT_NONE;
}

static HookEffect
effect_of(Node *statement, const char *sql, const DbtDefinition *def)
{
	ListCell *cell;

	if (IsA(statement, AlterTableStmt))
		return effect_of_alter((AlterTableStmt *) statement, def);
	if (IsA(statement, CreatePolicyStmt) && is_own(((CreatePolicyStmt *) statement)->table, def))
		return EFFECT_POLICIES;
	if (IsA(statement, AlterPolicyStmt) && is_own(((AlterPolicyStmt *) statement)->table, def))
		return EFFECT_POLICIES;

	/* Labels mask columns, or confine readers. */
	if (IsA(statement, SecLabelStmt) && strstr(sql, node_relation(def->node)->relname) != NULL)
		return EFFECT_POLICIES;
	if (IsA(statement, DoStmt))
		return effect_of_block(sql, def);
	foreach (cell, inner_statements(statement))
	{
		if (effect_of(lfirst(cell), sql, def) == EFFECT_ROWS)
			return EFFECT_ROWS;
	}
	if (IsA(statement, IndexStmt) && !((IndexStmt *) statement)->if_not_exists &&
		is_own(((IndexStmt *) statement)->relation, def))
		return EFFECT_STORAGE;
	foreach (cell, changed_relations(statement))
	{
		if (is_own(lfirst(cell), def))
			return EFFECT_ROWS;
	}
	return EFFECT_NONE;
}

static char *
statement_text(const char *sql, const RawStmt *statement)
{
	sql += statement->stmt_location;
	return text_trim(statement->stmt_len > 0 ? pnstrdup(sql, statement->stmt_len) : sql);
}

/* Whether it is maintenance of a kind that a transaction cannot hold, or the COMMIT before that. */
static bool
needs_no_transaction(Node *statement)
{
	return (IsA(statement, VacuumStmt) && ((VacuumStmt *) statement)->is_vacuumcmd) ||
		   (IsA(statement, IndexStmt) && ((IndexStmt *) statement)->concurrent) ||
		   IsA(statement, ReindexStmt) || IsA(statement, TransactionStmt);
}

/* In dbt it lasts for the model's query.  The option settings refuses one that may change rows. */
static void
translate_set(DbtDefinition *def, const char *label, VariableSetStmt *set)
{
	if (set->kind != VAR_SET_VALUE || strcmp(set->name, "statement_timeout") == 0)
		dbt_definition_leave_out(def, label, psprintf("it sets %s", set->name ? set->name : "all"));
	else
		dbt_definition_require_part(
			def, (OptionPart){label, "settings",
							  json_object_with(set->name, json_string(ExtractSetVariableArgs(set))),
							  PART_MEMBER});
}

/* Whether the statement stays in the hook. */
static bool
translate_statement(DbtDefinition *def, const char *label, bool is_pre_hook, Node *statement,
					const char *sql)
{
	HookEffect effect = effect_of(statement, sql, def);
	bool is_history = def->strategy->keeps_rows;

	/* A post_hook commits after the rows, so its policy would come too late. */
	if (effect == EFFECT_POLICIES)
		dbt_definition_refuse(
			psprintf("its %s decides who sees which rows", label),
			"Define the model with incr.create_model(), and give it its policies before "
			"its grants.");
	if (effect == EFFECT_ROWS && !is_history)
		dbt_definition_refuse(
			psprintf("its %s changes the relation, which here equals its query", label),
			"Make that change in the query.");
	if (is_pre_hook && matches(sql, CHANGES_SETTING))
		dbt_definition_refuse(psprintf("its %s changes a setting for the query", label),
							  DEFINE_BY_HAND);

	if (is_pre_hook && IsA(statement, VariableSetStmt))
		translate_set(def, label, (VariableSetStmt *) statement);
	else if (needs_no_transaction(statement))
		dbt_definition_leave_out(def, label,
								 psprintf("a hook runs in a transaction, without %s", sql));
	else if (effect == EFFECT_STORAGE && !is_history)
		dbt_definition_leave_out(
			def, label, psprintf("only dbt makes the relation anew in each run, for %s", sql));
	else
		return true;
	return false;
}

static void
translate_hook(DbtDefinition *def, const char *option, int number, const char *jinja)
{
	const char *label = psprintf("%s %d", option, number);
	const char *sql = jinja_fill_hook(jinja, def->node);
	List *statements;
	List *kept = NIL;
	ListCell *cell;

	if (sql == NULL)
		dbt_definition_refuse(
			psprintf("its %s has Jinja other than this, ref() and source()", label),
			"Write the hook in SQL, or define the model with incr.create_model().");
	statements = raw_parser(sql, RAW_PARSE_DEFAULT);
	foreach (cell, statements)
	{
		char *text = statement_text(sql, lfirst(cell));

		if (translate_statement(def, label, strcmp(option, "pre_hook") == 0,
								lfirst_node(RawStmt, cell)->stmt, text))
			kept = lappend(kept, text);
	}
	if (kept == NIL)
		return;
	if (list_length(kept) < list_length(statements))
		sql = text_join(kept, "\n;");
	dbt_definition_require_part(def, (OptionPart){label, option, json_string(sql), PART_ITEM});
}

/* Those of one kind that dbt runs inside its transaction, or those that it runs outside. */
static void
translate_some(DbtDefinition *def, const char *key, const char *option, bool outside)
{
	JsonbValue *hooks = manifest_value(def->node->config, key);
	ListCell *cell;

	foreach (cell, json_items(hooks != NULL ? hooks : manifest_value(def->node->config, option)))
	{
		const JsonbValue *hook = lfirst(cell);

		if (manifest_says(hook, "transaction", "false") == outside)
			translate_hook(def, option, foreach_current_index(cell) + 1,
						   json_scalar(hook) != NULL ? json_scalar(hook)
													 : manifest_text(hook, "sql"));
	}
}

/* on-run-start and on-run-end are never carried. */
static void
check_project_hook(const DbtDefinition *def, const DbtNode *hook)
{
	const char *sql = manifest_text(hook->json, "compiled_code");
	ListCell *cell;

	if (strstr(text_fold(sql), text_fold(node_relation(def->node)->relname)) == NULL)
		return;
	foreach (cell, raw_parser(sql, RAW_PARSE_DEFAULT))
	{
		if (effect_of(lfirst_node(RawStmt, cell)->stmt, statement_text(sql, lfirst(cell)), def) >=
			EFFECT_ROWS)
			dbt_definition_refuse(
				psprintf("the project's hook %s changes its rows or policies", hook->id),
				DEFINE_BY_HAND);
	}
}

void
dbt_translate_hooks(DbtDefinition *def)
{
	ListCell *cell;

	if (text_trim(manifest_text(def->node->config, "sql_header"))[0] != '\0')
		dbt_definition_refuse("its sql_header may change what its query gives", DEFINE_BY_HAND);
	translate_some(def, "pre-hook", "pre_hook", true);
	translate_some(def, "pre-hook", "pre_hook", false);
	translate_some(def, "post-hook", "post_hook", false);
	translate_some(def, "post-hook", "post_hook", true);
	foreach (cell, def->manifest->order)
	{
		if (node_is(lfirst(cell), "operation"))
			check_project_hook(def, lfirst(cell));
	}
}
