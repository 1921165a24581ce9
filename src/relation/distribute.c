/*
 * distribute.c
 *	  The option distribute_by: a model's table as a distributed table of Citus.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

#include "catalog/options/options.h"
#include "relation/distribute.h"
#include "util/citus.h"
#include "util/json.h"
#include "util/scope.h"

bool
distribution_wanted(const Model *model)
{
	return model->options.distribute_by != NULL;
}

AttrNumber
distribution_column(const CompiledModel *compiled)
{
	return (AttrNumber) linitial_int(compiled_columns(compiled, "distribute_by"));
}

static Form_pg_attribute
describe_column(const CompiledModel *compiled)
{
	return TupleDescAttr(compiled->query->columns, distribution_column(compiled) - 1);
}

static void
refuse(const CompiledModel *compiled, const char *detail, const char *hint)
{
	ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("cannot distribute model \"%s\"", compiled->model->name),
					errdetail("%s", detail), errhint("%s", hint)));
}

static void
check_options(const CompiledModel *compiled)
{
	const JsonbValue *config = json_root(compiled->model->config);
	ListCell *cell;

	foreach (cell, options_with_flag(OPTION_NOT_DISTRIBUTED))
	{
		const char *name = lfirst(cell);
		const char *word = json_scalar(json_get(config, name));

		if (json_get(config, name) != NULL &&
			(word == NULL || (strcmp(word, "none") != 0 && strcmp(word, "ignore") != 0)))
			refuse(compiled, psprintf("The option %s does not work on a distributed table.", name),
				   "Leave out that or distribute_by. A local model can read Citus tables too.");
	}
	if (compiled->key != NIL && !list_member_int(compiled->key, distribution_column(compiled)))
		refuse(compiled, "A key can be kept unique only within a shard.",
			   psprintf("Add %s to unique_key, in the first place.",
						quote_identifier(NameStr(describe_column(compiled)->attname))));
}

static void
check_sources(const CompiledModel *compiled)
{
	bool reads_any = false;
	ListCell *cell;

	foreach (cell, compiled->query->relations)
	{
		Oid relid = lfirst_oid(cell);

		if (get_rel_relkind(relid) == RELKIND_VIEW || relid == compiled->model->relid)
			continue;
		if (!citus_manages(relid))
			refuse(compiled,
				   psprintf("It reads %s, which the data nodes do not have.",
							sql_relation_name(relid)),
				   "Make that a distributed or a reference table, or leave distribute_by out.");
		reads_any = true;
	}
	if (!reads_any)
		refuse(compiled, "It reads no table.", "Leave distribute_by out.");
}

void
distribution_check(const CompiledModel *compiled)
{
	if (!distribution_wanted(compiled->model))
		return;
	if (!citus_is_installed())
		refuse(compiled, "Citus is not installed in this database.",
			   "Run CREATE EXTENSION citus, or leave distribute_by out.");
	(void) distribution_column(compiled);
	check_options(compiled);
	check_sources(compiled);
}

/* A source that is distributed by a column of the same type, and best of the same name; or none. */
static Oid
choose_colocated(const CompiledModel *compiled)
{
	Form_pg_attribute wanted = describe_column(compiled);
	Oid colocate_with = InvalidOid;
	ListCell *cell;

	foreach (cell, compiled->query->relations)
	{
		Oid relid = lfirst_oid(cell);
		const char *name = citus_distribution_column(relid);
		Oid type;
		int32 typmod;
		Oid collation;

		if (name == NULL)
			continue;
		get_atttypetypmodcoll(relid, get_attnum(relid, name), &type, &typmod, &collation);
		if (type != wanted->atttypid || collation != wanted->attcollation)
			continue;
		if (strcmp(name, NameStr(wanted->attname)) == 0)
			return relid;
		colocate_with = OidIsValid(colocate_with) ? colocate_with : relid;
	}
	return colocate_with;
}

void
distribution_colocate(const CompiledModel *compiled, const char *table, Oid colocate_with)
{
	sql_run("SELECT pg_catalog.create_distributed_table($1::pg_catalog.regclass, $2,"
			" colocate_with => $3)",
			SQL_ARGS(ARG_TEXT(table), ARG_TEXT(NameStr(describe_column(compiled)->attname)),
					 ARG_TEXT(OidIsValid(colocate_with) ? sql_relation_name(colocate_with)
														: "default")));
}

void
distribution_apply(const CompiledModel *compiled, const char *table)
{
	if (distribution_wanted(compiled->model))
		distribution_colocate(compiled, table, choose_colocated(compiled));
}

bool
distribution_fits(const CompiledModel *compiled)
{
	const char *column;

	if (!distribution_wanted(compiled->model))
		return !citus_manages(compiled->model->relid);
	column = citus_distribution_column(compiled->model->relid);
	return column != NULL && strcmp(column, NameStr(describe_column(compiled)->attname)) == 0;
}

/* The server writes the text, from an index that exists for a moment on the coordinator alone. */
void
distribution_create_index(Oid relid, IndexStmt *index)
{
	SavedContext scope = scope_enter_settings();
	const char *sql;
	Oid draft;

	scope_set("citus.enable_ddl_propagation", "off");
	sql_run_utility((Node *) index, "CREATE INDEX");
	draft = get_relname_relid(index->idxname, get_rel_namespace(relid));
	sql = pg_get_indexdef_string(draft);
	sql_run(psprintf("DROP INDEX %s", sql_relation_name(draft)), NULL);
	scope_leave(scope);
	sql_run(sql, NULL);
}
