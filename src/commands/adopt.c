/*
 * adopt.c
 *	  Making a history of a table that exists already.
 *
 * Only here is a high-water mark read from the model's table; a run takes it from the rows it
 * reads.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/catalog.h"
#include "catalog/objectaddress.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "catalog/state/watermark.h"
#include "commands/adopt.h"
#include "plan/history/watermark.h"
#include "relation/distribute.h"
#include "relation/partition/partition.h"
#include "relation/target.h"
#include "run/validate.h"
#include "util/locks.h"

static void
refuse(const Model *model, const char *detail, const char *hint)
{
	ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("cannot adopt relation \"%s\"", model->name), errdetail("%s", detail),
					errhint("%s", hint)));
}

/* Ownership is checked under the weakest lock, so that nobody can block another's table. */
static Relation
open_table(Oid relid, Model *model)
{
	Relation table = relation_open(relid, AccessShareLock);
	char kind = table->rd_rel->relkind;

	model->relid = relid;
	model->owner = table->rd_rel->relowner;
	model->name = pstrdup(RelationGetRelationName(table));
	if (!has_privs_of_role(GetUserId(), model->owner))
		aclcheck_error(ACLCHECK_NOT_OWNER, get_relkind_objtype(kind), model->name);
	if ((kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE) ||
		IsSystemRelation(table) || table->rd_rel->relispartition ||
		table->rd_rel->relpersistence == RELPERSISTENCE_TEMP)
		refuse(model, "It is not an ordinary or a partitioned table.",
			   "Choose another name, or rename or drop the relation.");
	lock_without_queueing(relid, ShareRowExclusiveLock);
	if (model_by_relation(relid) != NULL)
		refuse(model, "It has just become a model.", "Define the model again.");
	return table;
}

static void
require_column(const Model *model, Form_pg_attribute column)
{
	if (get_attnum(model->relid, NameStr(column->attname)) == InvalidAttrNumber)
		refuse(model, psprintf("It has no column \"%s\".", NameStr(column->attname)),
			   "It needs the columns of the key and the watermark, and a snapshot's those of "
			   "snapshot_meta_column_names.");
}

static void
check_table(const CompiledModel *compiled, Relation table)
{
	const Model *model = compiled->model;
	const HistoryInfo *history = compiled->history;
	TupleDesc columns = compiled->query->columns;
	bool is_partitioned = table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE;
	ListCell *cell;

	if (is_partitioned != partition_wanted(compiled) ||
		(is_partitioned && !partition_fits(compiled, table)))
		refuse(model, "It is not partitioned as the option partition_by says.",
			   "Adopt it as it is, and change partition_by afterwards.");
	if (!distribution_fits(compiled))
		refuse(model, "It is not distributed as the option distribute_by says.",
			   "Adopt it as it is, and change distribute_by afterwards.");
	foreach (cell, history->key)
		require_column(model, TupleDescAttr(columns, lfirst_int(cell) - 1));
	if (history->watermark != NULL)
		require_column(model, TupleDescAttr(columns, history->watermark->column - 1));
	if (model->strategy->keeps_versions)
	{
		require_column(model, history->meta[META_VALID_FROM]);
		require_column(model, history->meta[META_VALID_TO]);
	}
}

static void
find_high_water_mark(const CompiledModel *compiled, HighWaterMark *mark)
{
	const Watermark *watermark = compiled->history->watermark;
	const Const *value = new_rows_mark_of(
		compiled,
		target_analyze(psprintf("SELECT %s::%s FROM %s", quote_identifier(watermark->name),
								format_type_be_qualified(watermark->type),
								sql_relation_name(compiled->model->relid)),
					   NULL));

	mark->value = value != NULL ? watermark_to_text(value) : NULL;
	mark->column = watermark->name;
	mark->type = watermark->type;
}

static void
record_as_built(const CompiledModel *compiled)
{
	const Model *model = compiled->model;
	BatchState entry = {.range = RANGE_ALL,
						.batches = 1,
						.row_count = target_count_all(model),
						.as_of = GetCurrentTimestamp()};
	HighWaterMark mark = {.adopted = true, .has_rows = entry.row_count > 0};

	if (mark.has_rows && compiled->history->watermark != NULL)
		find_high_water_mark(compiled, &mark);
	high_water_mark_write(model->version_id, &mark);
	if (!mark.has_rows)
		return;
	batch_state_record(model->version_id, NULL, &entry);
	batch_state_set_status(model->version_id, NULL, RANGE_ALL, BATCH_CHANGED);
}

void
adopt_table(Oid relid, Model *model, const char *client_zone)
{
	Relation table = open_table(relid, model);
	SavedContext scope = model_enter(model);
	const CompiledModel *compiled = validate_definition(model, client_zone);

	if (compiled == NULL)
		refuse(model, "The model's query cannot be checked yet.",
			   "Define and run the models that it reads first.");
	check_table(compiled, table);
	relation_close(table, NoLock);
	model_insert(model);
	record_as_built(compiled);
	scope_leave(scope);
}
