/*
 * digests.c
 *	  Telling a change of a query's logic from columns that came or went.
 *
 * There is a fingerprint of the query with no output, and one with each output column alone.  Only
 * the outermost select list is taken apart, so a change inside a subquery is always one of logic.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"

#include "analyze/query.h"
#include "catalog/options.h"
#include "plan/digests.h"
#include "util/json.h"
#include "util/sql.h"

#define ROWS "rows"
#define COLUMNS "columns"

static char *
fingerprint_with(const ModelQuery *query, const TargetEntry *kept)
{
	ModelQuery part = *query;
	Query tree = *query->definition;
	ListCell *cell;

	tree.targetList = NIL;
	foreach (cell, query->definition->targetList)
	{
		TargetEntry *entry = lfirst(cell);

		if (entry != kept && entry->ressortgroupref == 0 && tree.setOperations == NULL &&
			!expression_returns_set((Node *) entry->expr))
			continue;
		tree.targetList = lappend(tree.targetList, entry);
	}
	part.definition = &tree;
	return json_string(query_fingerprint(&part, NULL));
}

/* With the model's own vars: those of one run make its rows stale, but redefine nothing. */
Jsonb *
digests_make(const Model *model)
{
	Bindings bindings = {.vars = option_object(model, "vars")};
	ModelQuery *query = query_analyze(model->query, &bindings);
	List *columns = NIL;
	ListCell *cell;

	foreach (cell, query->definition->targetList)
	{
		const TargetEntry *entry = lfirst(cell);

		if (!entry->resjunk)
			columns = lappend(columns, json_pair(entry->resname, fingerprint_with(query, entry)));
	}
	return json_parse(json_object_of(list_make2(json_pair(ROWS, fingerprint_with(query, NULL)),
												json_pair(COLUMNS, json_object_of(columns)))));
}

static bool
differ(const JsonbValue *a, const JsonbValue *b)
{
	return a != NULL && b != NULL && strcmp(json_scalar(a), json_scalar(b)) != 0;
}

List *
digests_compare(Jsonb *old, Jsonb *new)
{
	const JsonbValue *old_columns = json_get(json_root(old), COLUMNS);
	List *differences = NIL;
	ListCell *cell;

	if (differ(json_get(json_root(old), ROWS), json_get(json_root(new), ROWS)))
		return list_make1("the query, or a view, policy or function beneath it, changed");
	foreach (cell, json_members(json_get(json_root(new), COLUMNS)))
	{
		const JsonMember *column = lfirst(cell);

		if (differ(json_get(old_columns, column->key), column->value))
			differences = lappend(differences, psprintf("column %s is computed differently",
														quote_identifier(column->key)));
	}
	return differences;
}
