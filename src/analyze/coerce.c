/*
 * coerce.c
 *	  Fitting a query's result to a table whose columns are not quite the same.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/pg_class.h"
#include "utils/rel.h"
#include "utils/ruleutils.h"

#include "analyze/coerce.h"
#include "catalog/options/options.h"
#include "catalog/options/parse.h"
#include "lineage/nodes/column_types.h"
#include "util/strings.h"

SchemaPolicy
coerce_policy(const Model *model)
{
	if (model->options.on_schema_change != 0)
		return model->options.on_schema_change;
	return model->strategy->keeps_rows ? SCHEMA_APPEND_NEW_COLUMNS : SCHEMA_FULL_REFRESH;
}

bool
coerce_is_exact(const Model *model)
{
	return !model->strategy->keeps_rows && coerce_policy(model) == SCHEMA_FULL_REFRESH;
}

/* A column that an option names has to be in the table, whatever the policy. */
static bool
is_named_by_option(const Model *model, const char *name)
{
	ListCell *option;

	foreach (option, options_with_flag(OPTION_NEEDS_COLUMNS))
	{
		ListCell *cell;

		foreach (cell, value_names(options_lookup(model, lfirst(option))))
		{
			if (strcmp(lfirst(cell), name) == 0)
				return true;
		}
	}
	return false;
}

/* The select list that fits the table; NIL if the query's own does. */
static List *
fitting_columns(const Model *model, TupleDesc given, TupleDesc stored)
{
	List *columns = NIL;
	bool differs = false;

	for (int i = 0; i < given->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(given, i);
		Form_pg_attribute home = column_find(stored, NameStr(column->attname));
		char *name = pstrdup(quote_identifier(NameStr(column->attname)));
		ColumnType common;

		if (home == NULL && coerce_policy(model) == SCHEMA_IGNORE &&
			!is_named_by_option(model, NameStr(column->attname)))
		{
			differs = true;
			continue;
		}
		if (home != NULL && !column_same_type(column_type_of(home), column_type_of(column)) &&
			column_common_type(column_type_of(home), column_type_of(column), &common))
		{
			name = psprintf("%s::%s%s AS %s", name, column_type_sql(common),
							OidIsValid(common.collation) && common.collation != column->attcollation
								? psprintf(" COLLATE %s", generate_collation_name(common.collation))
								: "",
							name);
			differs = true;
		}
		columns = lappend(columns, name);
	}
	return differs ? columns : NIL;
}

void
coerce_query(CompiledModel *compiled)
{
	const Model *model = compiled->model;
	List *columns = NIL;
	Relation table;

	if (!OidIsValid(model->relid) || coerce_is_exact(model))
		return;
	table = relation_open(model->relid, AccessShareLock);
	if (table->rd_rel->relkind == RELKIND_RELATION ||
		table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE)
		columns = fitting_columns(model, compiled->given, RelationGetDescr(table));
	relation_close(table, NoLock);
	if (columns == NIL)
		return;

	compiled->query = query_analyze(
		psprintf("SELECT %s FROM %s q", text_join(columns, ", "), query_enclose(compiled->text)),
		compiled->macro_values);
}
