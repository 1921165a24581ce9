/*
 * caller.c
 *	  Keeping the session that runs a model out of its rows.
 *
 * model_enter gives the query its owner's role and settings.  Two things cannot be changed for a
 * while: who logged in and from where, and that a custom variable exists once it has been set.
 * Calls that ask for those are replaced in the tree.  The body of a function and the query of a
 * materialized view are the server's to run, so there a run that would differ is refused.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "analyze/caller.h"
#include "analyze/hidden_reads.h"
#include "lineage/nodes/expr.h"
#include "lineage/nodes/query_tree.h"
#include "util/owner_settings.h"

typedef struct SettingsContext
{
	List *names;
	const Node *inside_nullif;
} SettingsContext;

static bool
is_call_of(const Node *node, Oid function)
{
	return IsA(node, FuncExpr) && ((const FuncExpr *) node)->funcid == function;
}

/* NULL if it is not a constant string. */
static char *
constant_text(const Node *node)
{
	const Const *constant = (const Const *) expr_strip((const Expr *) node);

	return IsA(constant, Const) && !constant->constisnull &&
				   (constant->consttype == TEXTOID || constant->consttype == VARCHAROID)
			   ? TextDatumGetCString(constant->constvalue)
			   : NULL;
}

/* Of a call of current_setting with a constant name; otherwise NULL. */
static char *
setting_name(const Node *node)
{
	return is_call_of(node, F_CURRENT_SETTING_TEXT) || is_call_of(node, F_CURRENT_SETTING_TEXT_BOOL)
			   ? constant_text(linitial(((const FuncExpr *) node)->args))
			   : NULL;
}

static bool
is_session_user(Node *node, void *arg)
{
	return is_call_of(node, F_SESSION_USER) ||
		   (IsA(node, SQLValueFunction) && ((SQLValueFunction *) node)->op == SVFOP_SESSION_USER);
}

/* A background worker has no connection, and these give NULL there. */
static bool
asks_for_connection(const Node *node)
{
	const FuncExpr *call = (const FuncExpr *) node;
	const char *name;

	if (!IsA(node, FuncExpr) || call->args != NIL || call->funcid >= FirstUnpinnedObjectId)
		return false;
	name = get_func_name(call->funcid);
	return strncmp(name, "inet_", strlen("inet_")) == 0 || strcmp(name, "system_user") == 0;
}

static Expr *
empty_text(void)
{
	return (Expr *) makeConst(TEXTOID, -1, DEFAULT_COLLATION_OID, -1, CStringGetTextDatum(""),
							  false, false);
}

/* The statement itself may yet set the variable, so this is no constant. */
static Node *
null_if_empty(Node *call)
{
	OpExpr *nullif = (OpExpr *) make_opclause(TextEqualOperator, TEXTOID, false, (Expr *) call,
											  empty_text(), exprCollation(call), C_COLLATION_OID);

	nullif->opfuncid = F_TEXTEQ;
	NodeSetTag(nullif, T_NullIfExpr);
	return (Node *) nullif;
}

/* NULL if the node stays. */
static Node *
replacement_of(Node *node)
{
	const char *setting = setting_name(node);

	if (is_session_user(node, NULL))
		return (Node *) makeFuncExpr(F_CURRENT_USER, NAMEOID, NIL, C_COLLATION_OID, InvalidOid,
									 COERCE_EXPLICIT_CALL);
	if (asks_for_connection(node))
		return (Node *) makeNullConst(exprType(node), -1, exprCollation(node));
	if (setting != NULL && pg_strcasecmp(setting, "application_name") == 0)
		return (Node *) empty_text();
	if (setting != NULL && is_call_of(node, F_CURRENT_SETTING_TEXT_BOOL) &&
		owner_settings_lack(setting))
		return null_if_empty(node);
	return NULL;
}

static bool
is_replaced(Node *node, void *arg)
{
	return replacement_of(node) != NULL;
}

static Node *
replace(Node *node, void *arg)
{
	Node *replacement = node != NULL ? replacement_of(node) : NULL;

	if (node == NULL || replacement != NULL)
		return replacement;
	if (IsA(node, Query))
		return (Node *) query_tree_mutator((Query *) node, replace, arg, 0);
	return expression_tree_mutator(node, replace, arg);
}

Query *
caller_bind(Query *tree)
{
	return tree_visit(tree, is_replaced, NULL) ? (Query *) replace((Node *) tree, NULL) : tree;
}

static bool
collect_setting(Node *node, void *arg)
{
	SettingsContext *context = arg;
	char *name = setting_name(node);

	if (IsA(node, NullIfExpr))
	{
		const List *arguments = ((NullIfExpr *) node)->args;
		const char *other = constant_text(lsecond(arguments));

		if (is_call_of(linitial(arguments), F_CURRENT_SETTING_TEXT_BOOL) && other != NULL &&
			*other == '\0')
			context->inside_nullif = linitial(arguments);
	}
	if (name != NULL && node != context->inside_nullif)
		context->names = lappend(context->names, makeString(name));
	return false;
}

List *
caller_settings_read(const Node *tree)
{
	SettingsContext context = {NIL};

	tree_visit(tree, collect_setting, &context);
	return context.names;
}

static void
check_session_user(const Model *model, const char *reader)
{
	if (GetSessionUserId() != GetUserId())
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("the rows of model \"%s\" would depend on who runs it", model->name),
				 errdetail("%s reads session_user, which is not the model's owner here.", reader),
				 errhint("Use current_user, which is always the owner, or log in as the owner.")));
}

void
caller_check(const Model *model, const ModelQuery *query)
{
	const Query *tree =
		model->strategy->relkind == RELKIND_MATVIEW ? query->definition : query->tree;
	HiddenReads reads = hidden_reads_of_tree(tree);
	ListCell *cell;

	if (tree_visit(tree, is_session_user, NULL))
		check_session_user(model, "Its query");
	if (reads.session_user != NULL)
		check_session_user(model, psprintf("Function %s()", reads.session_user));
	foreach (cell, list_concat(reads.settings, caller_settings_read((const Node *) tree)))
	{
		const char *name = strVal(lfirst(cell));

		if (owner_settings_lack(name))
			ereport(ERROR,
					(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					 errmsg("model \"%s\" reads the variable \"%s\", which its owner does not have",
							model->name, name),
					 errdetail("A run does not use its caller's value, and cannot hide that the "
							   "variable exists in the caller's session."),
					 errhint("Give it a value with ALTER ROLE or ALTER DATABASE, or read it as "
							 "NULLIF(current_setting(name, true), '').")));
	}
}
