/*
 * comments.c
 *	  The comments on a model's relation and its columns.
 *
 * A record's item is the column's name, or empty for the relation itself.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "commands/comment.h"
#include "utils/lsyscache.h"

#include "catalog/options/parse.h"
#include "relation/config/config_diff.h"
#include "util/json.h"

static char *
column_name(const JsonMember *entry)
{
	return linitial(value_names(json_string(entry->key)));
}

void
comments_check(const CompiledModel *compiled)
{
	ListCell *cell;

	foreach (cell, json_members(compiled->model->options.columns))
		config_diff_check_column(compiled, "described", column_name(lfirst(cell)));
}

static char *
comment_sql(Oid relid, const char *column, const char *text)
{
	char kind = get_rel_relkind(relid);
	const char *literal = text != NULL ? quote_literal_cstr(text) : "NULL";

	if (column[0] != '\0')
		return psprintf("COMMENT ON COLUMN %s.%s IS %s", sql_relation_name(relid),
						quote_identifier(column), literal);
	return psprintf("COMMENT ON %s %s IS %s",
					kind == RELKIND_VIEW	  ? "VIEW"
					: kind == RELKIND_MATVIEW ? "MATERIALIZED VIEW"
											  : "TABLE",
					sql_relation_name(relid), literal);
}

/* With no wanted text, ours is removed; one that the user has written over it stays. */
static void
compare_comment(ConfigDiff *diff, const char *column, const ManagedObject *old, const char *wanted)
{
	Oid relid = diff->relid;
	int attnum = column[0] != '\0' ? get_attnum(relid, column) : 0;
	bool exists = column[0] == '\0' || attnum > 0;
	const char *stored = exists ? GetComment(relid, RelationRelationId, attnum) : NULL;
	bool in_place = stored != NULL && strcmp(stored, wanted != NULL ? wanted : old->value) == 0;
	ConfigAction action = {.record = {MANAGED_COMMENT, column, wanted}};

	if (exists && in_place == (wanted == NULL))
	{
		const char *verb = wanted != NULL ? "set" : "remove";

		action.phrase = attnum > 0 ? psprintf("%s the comment on column \"%s\"", verb, column)
								   : psprintf("%s the description", verb);
		action.make = config_action_by_sql;
		action.subject = comment_sql(relid, column, wanted);
	}
	config_diff_add(diff, old, action);
}

void
comments_compare(ConfigDiff *diff)
{
	const Model *model = diff->compiled->model;
	const char *description = model->options.description;
	ListCell *cell;

	if (description != NULL)
		compare_comment(diff, "", config_diff_claim(diff, MANAGED_COMMENT, ""), description);
	foreach (cell, json_members(model->options.columns))
	{
		const JsonMember *entry = lfirst(cell);
		const char *column = column_name(entry);

		compare_comment(diff, column, config_diff_claim(diff, MANAGED_COMMENT, column),
						json_scalar(entry->value));
	}
	foreach (cell, config_diff_claim_rest(diff, MANAGED_COMMENT))
	{
		const ManagedObject *old = lfirst(cell);

		compare_comment(diff, old->item, old, NULL);
	}
}
