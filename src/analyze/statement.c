/*
 * statement.c
 *	  Binding the macros and ephemeral models in the statements of tests and hooks.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"

#include "analyze/caller.h"
#include "analyze/ephemeral.h"
#include "analyze/macro.h"
#include "analyze/statement.h"

static Query *
bind_macros(Query *tree, const Bindings *bindings, TimeRange window)
{
	ModelQuery query = {0};

	macro_bind(&query, tree, bindings);
	query.tree = caller_bind(query.tree);
	return query.uses_window ? query_bind_window(query.tree, window.start, window.end) : query.tree;
}

static void
bind_call(CallStmt *call, const Bindings *bindings, TimeRange window)
{
	Query *holder = makeNode(Query);

	holder->targetList = list_make1(makeTargetEntry((Expr *) call->funcexpr, 1, NULL, false));
	holder = bind_macros(holder, bindings, window);
	call->funcexpr = castNode(FuncExpr, linitial_node(TargetEntry, holder->targetList)->expr);
}

Query *
statement_bind(Query *statement, const Bindings *bindings, TimeRange window)
{
	Node *utility = statement->utilityStmt;

	if (utility == NULL)
	{
		(void) ephemeral_inline(statement);
		return bind_macros(statement, bindings, window);
	}
	if (IsA(utility, CallStmt))
		bind_call((CallStmt *) utility, bindings, window);
	else if (IsA(utility, CreateTableAsStmt))
	{
		CreateTableAsStmt *create = (CreateTableAsStmt *) utility;

		create->query = (Node *) bind_macros(castNode(Query, create->query), bindings, window);
	}
	return statement;
}
