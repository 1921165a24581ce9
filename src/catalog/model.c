/*
 * model.c
 *	  The definitions of models.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#include "utils/varlena.h"

#include "catalog/access.h"
#include "catalog/model.h"
#include "catalog/options/options.h"
#include "catalog/options/settings.h"
#include "catalog/sandbox_model.h"
#include "catalog/scan.h"
#include "util/guc.h"
#include "util/strings.h"

enum
{
	COLUMN_VERSION_ID,
	COLUMN_MODEL_ID,
	COLUMN_VERSION_STATE,
	COLUMN_RELATION,
	COLUMN_STRATEGY,
	COLUMN_QUERY,
	COLUMN_SEARCH_PATH,
	COLUMN_DATE_STYLE,
	COLUMN_CONFIG,
};

static const char *const version_states[] = {[VERSION_LIVE] = "live",
											 [VERSION_NEXT] = "next",
											 [VERSION_PREVIOUS] = "previous",
											 [VERSION_RETIRED] = "retired"};

/* All but its owner and name, which come from its relation. */
static Model *
stored_model(const CatalogScan *row)
{
	Model *model = palloc0(sizeof(Model));

	model->version_id = DatumGetInt32(row->values[COLUMN_VERSION_ID]);
	model->model_id = DatumGetInt32(row->values[COLUMN_MODEL_ID]);
	while (!catalog_scan_text_is(row, COLUMN_VERSION_STATE, version_states[model->version_state]))
		model->version_state++;
	model->relid = DatumGetObjectId(row->values[COLUMN_RELATION]);
	model->strategy = strategy_by_name(TextDatumGetCString(row->values[COLUMN_STRATEGY]));
	model->query = TextDatumGetCString(row->values[COLUMN_QUERY]);
	model->search_path = TextDatumGetCString(row->values[COLUMN_SEARCH_PATH]);
	model->date_style = TextDatumGetCString(row->values[COLUMN_DATE_STYLE]);
	model_set_config(model, DatumGetJsonbPCopy(row->values[COLUMN_CONFIG]));
	return model;
}

/* The versions that a key finds in an index, in one state.  A NULL key or state stands for all. */
static List *
read_models(const char *index, ScanKey key, const char *version_state)
{
	List *models = NIL;
	CatalogScan *scan = catalog_scan_open("model", AccessShareLock);

	catalog_scan_seek(scan, index, ForwardScanDirection, key != NULL, key);
	while (catalog_scan_next(scan))
	{
		if (version_state == NULL ||
			catalog_scan_text_is(scan, COLUMN_VERSION_STATE, version_state))
			models = lappend(models, stored_model(scan));
	}
	catalog_scan_close(scan);
	return models;
}

static List *
read_matching(const char *index, int column, RegProcedure equals, Datum value,
			  const char *version_state)
{
	ScanKeyData key;

	ScanKeyInit(&key, (AttrNumber) (column + 1), BTEqualStrategyNumber, equals, value);
	return read_models(index, &key, version_state);
}

static List *
read_by_version(int32 version_id)
{
	return read_matching("model_pkey", COLUMN_VERSION_ID, F_INT4EQ, Int32GetDatum(version_id),
						 NULL);
}

/* Leaves out one whose relation is gone, as after a drop that fired no event trigger. */
static List *
with_relations(List *models)
{
	ListCell *cell;

	foreach (cell, models)
	{
		Model *model = lfirst(cell);
		HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(model->relid));

		if (!HeapTupleIsValid(tuple))
		{
			models = foreach_delete_current(models, cell);
			continue;
		}
		model->owner = ((Form_pg_class) GETSTRUCT(tuple))->relowner;
		model->name = pstrdup(NameStr(((Form_pg_class) GETSTRUCT(tuple))->relname));
		ReleaseSysCache(tuple);
	}
	return models;
}

static Model *
first_with_relation(List *models)
{
	models = with_relations(models);
	return models != NIL ? linitial(models) : NULL;
}

Model *
model_by_version(int32 version_id)
{
	return first_with_relation(read_by_version(version_id));
}

Model *
model_by_id(int32 model_id, VersionState version_state)
{
	return first_with_relation(read_matching("model_model_id_idx", COLUMN_MODEL_ID, F_INT4EQ,
											 Int32GetDatum(model_id),
											 version_states[version_state]));
}

Model *
model_by_relation(Oid relid)
{
	return first_with_relation(read_matching("model_relation_idx", COLUMN_RELATION, F_OIDEQ,
											 ObjectIdGetDatum(relid),
											 version_states[VERSION_LIVE]));
}

List *
model_list(void)
{
	return with_relations(read_models("model_model_id_idx", NULL, version_states[VERSION_LIVE]));
}

List *
model_other_relations(int32 model_id)
{
	List *relids = NIL;
	ListCell *cell;

	foreach (cell, with_relations(read_matching("model_model_id_idx", COLUMN_MODEL_ID, F_INT4EQ,
												Int32GetDatum(model_id), NULL)))
	{
		const Model *version = lfirst(cell);

		if (version->version_state != VERSION_LIVE)
			relids = lappend_oid(relids, version->relid);
	}
	return relids;
}

HeapTuple
model_dropped_relation(Oid relid)
{
	Relation classes = table_open(RelationRelationId, AccessShareLock);
	HeapTuple dropped = NULL;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple row;

	ScanKeyInit(&key, Anum_pg_class_oid, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(relid));
	scan = systable_beginscan(classes, ClassOidIndexId, true, SnapshotAny, 1, &key);
	while ((row = systable_getnext(scan)) != NULL)
	{
		/* A version that was updated, and not deleted, points to the next. */
		if (ItemPointerEquals(&row->t_self, &row->t_data->t_ctid) &&
			TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetUpdateXid(row->t_data)))
			dropped = heap_copytuple(row);
	}
	systable_endscan(scan);
	table_close(classes, AccessShareLock);
	return dropped;
}

List *
model_list_dropped(void)
{
	SqlResult *result =
		catalog_run("SELECT version_id FROM incr.model m"
					" WHERE NOT EXISTS (SELECT FROM pg_class WHERE oid = m.relation)",
					NULL);
	List *models = NIL;
	ListCell *cell;

	for (uint64 row = 0; row < result->count; row++)
		models = list_concat(models, read_by_version(DatumGetInt32(sql_datum(result, row, 1))));
	foreach (cell, models)
	{
		Model *model = lfirst(cell);
		HeapTuple dropped = model_dropped_relation(model->relid);

		if (dropped != NULL)
			model->owner = ((Form_pg_class) GETSTRUCT(dropped))->relowner;
	}
	return models;
}

RangeVar *
model_parse_name(const char *name)
{
	List *parts;
	List *strings = NIL;
	ListCell *cell;
	bool valid = SplitIdentifierString(pstrdup(name), '.', &parts) && parts != NIL &&
				 list_length(parts) <= 3;

	foreach (cell, parts)
	{
		valid = valid && *(char *) lfirst(cell) != '\0';
		strings = lappend(strings, makeString(lfirst(cell)));
	}
	if (!valid)
		ereport(ERROR, (errcode(ERRCODE_INVALID_NAME), errmsg("invalid name: \"%s\"", name),
						errhint("Write name or schema.name, with double quotes around a part that "
								"has spaces or capitals.")));
	return makeRangeVarFromNameList(strings);
}

static char *
suggest_model(const char *name)
{
	List *readable = NIL;
	List *names = NIL;
	const char *nearest;
	ListCell *cell;

	foreach (cell, model_list())
	{
		Model *model = lfirst(cell);

		if (!model_may_read(model, GetUserId()))
			continue;
		readable = lappend(readable, model);
		names = lappend(names, model->name);
	}
	nearest = text_nearest(name, names);
	foreach (cell, readable)
	{
		Model *model = lfirst(cell);

		if (model->name == nearest)
			return psprintf("Perhaps you meant %s.", sql_relation_name(model->relid));
	}
	return pstrdup("The view incr.models lists the models.");
}

Model *
model_look_up(const RangeVar *name, Oid *relid)
{
	Model *model;

	*relid = RangeVarGetRelid(name, NoLock, true);
	model = OidIsValid(*relid) ? model_by_relation(*relid) : NULL;
	if (model != NULL || !OidIsValid(*relid))
		return model;

	/* A switch or a drop may have come in between.  A worker must not find the lock still held. */
	*relid = RangeVarGetRelid(name, AccessShareLock, true);
	if (!OidIsValid(*relid))
		return NULL;
	model = model_by_relation(*relid);
	UnlockRelationOid(*relid, AccessShareLock);
	return model;
}

static Model *
production_model_by_name(const char *name)
{
	RangeVar *relation = model_parse_name(name);
	Oid relid;
	Model *model = model_look_up(relation, &relid);
	const char *hint;

	if (model != NULL)
		return model;
	if (OidIsValid(relid))
		ereport(ERROR, (errcode(ERRCODE_WRONG_OBJECT_TYPE),
						errmsg("relation \"%s\" is not a model", relation->relname),
						errhint("The view incr.models lists the models. Dropping a model's "
								"relation drops the model.")));
	hint = suggest_model(relation->relname);
	ereport(ERROR, (errcode(ERRCODE_UNDEFINED_OBJECT),
					errmsg("model \"%s\" does not exist", text_trim(name)), errhint("%s", hint)));
}

Model *
model_by_name(const char *name)
{
	return settings_sandbox() != NULL ? sandbox_model_by_name(name)
									  : production_model_by_name(name);
}

#define MODEL_ARGS(model)                                                                          \
	ARG_OID((model)->relid), ARG_TEXT((model)->strategy->name), ARG_TEXT((model)->query),          \
		ARG_TEXT((model)->search_path), ARG_TEXT((model)->date_style),                             \
		ARG(JSONBOID, JsonbPGetDatum((model)->config)),                                            \
		ARG_TEXT(version_states[(model)->version_state])

void
model_insert(Model *model)
{
	SqlResult *result = catalog_run(
		"INSERT INTO incr.model (version_id, model_id, relation, strategy, query, search_path,"
		" date_style, config, version_state, created_at, changed_at)"
		" SELECT id, coalesce(nullif($8, 0), id), $1, $2, $3, $4, $5, $6, $7,"
		"  coalesce((SELECT min(created_at) FROM incr.model WHERE model_id = $8),"
		"   clock_timestamp()), clock_timestamp()"
		" FROM nextval('incr.model_version_id_seq') id RETURNING version_id, model_id",
		SQL_ARGS(MODEL_ARGS(model), ARG_INT(model->model_id)));

	model->version_id = DatumGetInt32(sql_datum(result, 0, 1));
	model->model_id = DatumGetInt32(sql_datum(result, 0, 2));
}

void
model_update(const Model *model)
{
	catalog_run("UPDATE incr.model SET relation = $1, strategy = $2, query = $3, search_path = $4,"
				" date_style = $5, config = $6, version_state = $7,"
				" changed_at = clock_timestamp() WHERE version_id = $8",
				SQL_ARGS(MODEL_ARGS(model), ARG_INT(model->version_id)));
}

TimestampTz
model_changed_at(const Model *model)
{
	SqlResult *result = catalog_run("SELECT changed_at FROM incr.model WHERE version_id = $1",
									SQL_ARGS(ARG_INT(model->version_id)));

	return result->count > 0 ? DatumGetTimestampTz(sql_datum(result, 0, 1)) : 0;
}

bool
model_same_definition(const Model *a, const Model *b)
{
	return strcmp(text_trim(a->query), text_trim(b->query)) == 0 &&
		   strcmp(a->search_path, b->search_path) == 0 &&
		   strcmp(a->date_style, b->date_style) == 0 &&
		   compareJsonbContainers(&a->config->root, &b->config->root) == 0;
}

void
model_take_definition(Model *model, const Model *from)
{
	model->strategy = from->strategy;
	model->query = from->query;
	model->search_path = from->search_path;
	model->date_style = from->date_style;
	model->config = from->config;
	model->options = from->options;
}

void
model_delete(int32 version_id)
{
	catalog_run("WITH live AS (SELECT model_id FROM incr.model"
				"  WHERE version_id = $1 AND version_state = 'live'),"
				" built AS (DELETE FROM incr.built_definition WHERE version_id = $1),"
				" batches AS (DELETE FROM incr.batch_state WHERE version_id = $1),"
				" cold AS (DELETE FROM incr.cold WHERE version_id = $1),"
				" rolled_back AS (DELETE FROM incr.rolled_back WHERE version_id = $1),"
				" managed AS (DELETE FROM incr.managed_object WHERE version_id = $1),"
				" watermark AS (DELETE FROM incr.watermark_state WHERE version_id = $1),"
				" keys AS (DELETE FROM incr.stale_keys WHERE version_id = $1),"
				" calls AS (DELETE FROM incr.invalidation WHERE version_id = $1 OR model_id = "
				"(TABLE live)),"
				" counts AS (DELETE FROM incr.source_count WHERE model_id = (TABLE live)),"
				" tests AS (DELETE FROM incr.test_result WHERE model_id = (TABLE live)),"
				" hooks AS (DELETE FROM incr.owed_hook WHERE model_id = (TABLE live)),"
				" runs AS (DELETE FROM incr.run_log WHERE model_id = (TABLE live))"
				" DELETE FROM incr.model WHERE version_id = $1",
				SQL_ARGS(ARG_INT(version_id)));
}

bool
model_may_run(const Model *model, Oid role)
{
	ListCell *cell;

	if (has_privs_of_role(role, model->owner))
		return true;
	foreach (cell, model->options.run_by)
	{
		Oid runner = get_role_oid(lfirst(cell), true);

		if (OidIsValid(runner) && has_privs_of_role(role, runner))
			return true;
	}
	return false;
}

bool
model_may_read(const Model *model, Oid role)
{
	bool is_missing = false;

	return has_privs_of_role(role, model->owner) || has_privs_of_role(role, ROLE_PG_MONITOR) ||
		   pg_class_aclcheck_ext(model->relid, role, ACL_SELECT, &is_missing) == ACLCHECK_OK;
}

void
model_check_owner(const Model *model)
{
	if (!has_privs_of_role(GetUserId(), model->owner))
		ereport(ERROR, (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
						errmsg("must be owner of model \"%s\"", model->name)));
}

void
model_check_runner(const Model *model)
{
	if (!model_may_run(model, GetUserId()))
		ereport(ERROR, (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
						errmsg("permission denied for model \"%s\"", model->name),
						errhint("Its owner can let you run it by adding your role to its option "
								"run_by.")));
}

SavedContext
model_enter(const Model *model)
{
	SavedContext scope = scope_enter(model->owner);

	model_settings_apply(model);
	return scope;
}
