/*
 * create.c
 *	  Making a partition of a model's table: apart from it at first, and then attached.
 *
 * The default partition holds only outliers, and exists only if there were some: attaching any
 * other has to lock it against readers.
 */
#include "postgres.h"

#include "catalog/partition.h"
#include "catalog/pg_constraint.h"
#include "common/hashfn.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "capture/write_guard.h"
#include "relation/bulk_load.h"
#include "relation/config/indexes.h"
#include "relation/config/reconcile.h"
#include "relation/copy_rights.h"
#include "relation/partition/create.h"
#include "util/locks.h"
#include "util/strings.h"

/* What is left of a name for the partition's bound and the suffixes of its indexes. */
#define NAME_STEM_SIZE 24
#define NAME_VALUE_SIZE 12

#define BOUNDS_CONSTRAINT "incr_bounds"

/* A point's wall-clock digits, such as p20260131 or p20260131_0600. */
static char *
label_for_time(const Calendar *calendar, TimePoint point)
{
	Calendar clock = {.zone = calendar->zone};
	TimePoint wall = calendar_wall_clock(&clock, point);
	struct pg_tm tm;
	fsec_t fraction;
	char *label;

	(void) timestamp2tm(wall, NULL, &tm, &fraction, NULL, NULL);
	label = psprintf("p%04d%02d%02d", tm.tm_year, tm.tm_mon, tm.tm_mday);
	if (tm.tm_sec != 0)
		label = psprintf("%s_%02d%02d%02d", label, tm.tm_hour, tm.tm_min, tm.tm_sec);
	else if (tm.tm_hour + tm.tm_min != 0)
		label = psprintf("%s_%02d%02d", label, tm.tm_hour, tm.tm_min);

	/* Two workers may be making both partitions of a repeated hour, and cannot see each other's. */
	return calendar_wall_clock(&clock, point - USECS_PER_HOUR) >= wall ? psprintf("%sb", label)
																	   : label;
}

/* A value's letters and digits and, unless those are all of it, its hash. */
static char *
label_for_value(const char *value)
{
	char plain[NAME_VALUE_SIZE + 1] = "";
	size_t length = 0;

	for (const char *c = value; *c != '\0' && length < NAME_VALUE_SIZE; c++)
	{
		char lower = (char) pg_ascii_tolower((unsigned char) *c);

		if (strchr("abcdefghijklmnopqrstuvwxyz0123456789", lower) != NULL)
			plain[length++] = lower;
	}
	if (length > 0 && length == strlen(value))
		return psprintf("p_%s", plain);
	return psprintf("p_%s_%08x", plain,
					hash_bytes((const unsigned char *) value, (int) strlen(value)));
}

static const char *
label_for(const PartitioningSpec *spec, const PartitionInfo *part)
{
	const char *number;

	if (spec->method == PARTITION_METHOD_LIST)
		return part->for_outliers ? "null"
								  : label_for_value(partition_spec_value_text(spec, part->value));
	if (spec->method == PARTITION_METHOD_TIME)
		return part->for_outliers ? "undated" : label_for_time(&spec->grid, part->range.start);
	if (part->for_outliers)
		return "outliers";
	number = partition_spec_point_text(spec, part->range.start);
	return number[0] == '-' ? psprintf("m%s", number + 1) : psprintf("p%s", number);
}

static char *
name_for(const PartitioningSpec *spec, const PartitionInfo *part)
{
	const Model *model = spec->compiled->model;
	const char *stem = get_rel_name(model->relid);

	if (strlen(stem) > NAME_STEM_SIZE)
		stem = psprintf("%s_%d", text_clip(stem, NAME_STEM_SIZE), model->version_id);
	return psprintf("%s_%s", stem, label_for(spec, part));
}

bool
leaf_partition_name_is_taken(const char *name, Oid schema)
{
	return OidIsValid(get_relname_relid(name, schema)) ||
		   SearchSysCacheExists2(TYPENAMENSP, CStringGetDatum(name), ObjectIdGetDatum(schema));
}

static const char *
free_name(const char *wanted, Oid schema)
{
	const char *name = wanted;

	for (int i = 2; leaf_partition_name_is_taken(name, schema); i++)
	{
		const char *suffix = psprintf("_%d", i);

		name = psprintf("%s%s", text_clip(wanted, NAMEDATALEN - 1 - (int) strlen(suffix)), suffix);
	}
	return name;
}

Oid
leaf_partition_create(const CompiledModel *compiled, const char *name)
{
	Oid parent = compiled->model->relid;
	Oid schema = get_rel_namespace(parent);
	const char *table;

	name = free_name(name, schema);
	table = quote_qualified_identifier(get_namespace_name(schema), name);
	sql_run(psprintf("CREATE TABLE %s (LIKE %s INCLUDING DEFAULTS INCLUDING CONSTRAINTS"
					 " INCLUDING GENERATED INCLUDING STORAGE INCLUDING COMPRESSION)%s",
					 table, sql_relation_name(parent), storage_clause_for_partition(compiled)),
			NULL);
	sql_run(psprintf("ALTER TABLE %s REPLICA IDENTITY FULL", table), NULL);
	return get_relname_relid(name, schema);
}

void
leaf_partition_attach(const CompiledModel *compiled, Oid leaf, const char *bounds)
{
	Oid parent = compiled->model->relid;
	Oid outliers;

	LockRelationOid(parent, ShareUpdateExclusiveLock);
	outliers = get_default_partition_oid(parent);
	if (OidIsValid(outliers))
		lock_without_queueing(outliers, AccessExclusiveLock);

	sql_run(psprintf("ALTER TABLE %s ATTACH PARTITION %s %s", sql_relation_name(parent),
					 sql_relation_name(leaf), bounds),
			NULL);
	copy_rights_add(parent, leaf);
	if (strategy_is_mirror_table(compiled->model->strategy))
		write_guard_protect(compiled->model, leaf);
}

static const char *
bounds_for(const PartitioningSpec *spec, const PartitionInfo *part)
{
	if (spec->method == PARTITION_METHOD_LIST)
		return psprintf("FOR VALUES IN (%s)",
						part->for_outliers
							? "NULL"
							: quote_literal_cstr(partition_spec_value_text(spec, part->value)));
	if (part->for_outliers)
		return "DEFAULT";
	return psprintf("FOR VALUES FROM ('%s') TO ('%s')",
					partition_spec_point_text(spec, part->range.start),
					partition_spec_point_text(spec, part->range.end));
}

void
leaf_partition_provide(const PartitioningSpec *spec, PartitionInfo *part, const Rows *rows)
{
	const CompiledModel *compiled = spec->compiled;
	Oid leaf = leaf_partition_create(compiled, name_for(spec, part));

	/* With this, attaching another partition need not scan the default one. */
	if (part->for_outliers && spec->method != PARTITION_METHOD_LIST)
		sql_run(psprintf("ALTER TABLE %s ADD CONSTRAINT %s CHECK (%s)", sql_relation_name(leaf),
						 partition_spec_outlier_constraint(spec),
						 partition_spec_outlier_condition(spec)),
				NULL);
	if (rows != NULL)
		bulk_load_rows(compiled, leaf, rows);
	indexes_build_for_partition(compiled, leaf,
								compiled->calendar != NULL &&
									calendar_count(compiled->calendar, part->range) > 1);
	if (rows != NULL)
		bulk_load_analyze(leaf);
	leaf_partition_attach(compiled, leaf, bounds_for(spec, part));
	part->relid = leaf;
}

static char *
deparse(const char *constant_sql, Oid partition)
{
	SavedContext scope = scope_enter_settings();
	char *text;

	scope_set("datestyle", "ISO");
	text = sql_text(sql_run_kept(constant_sql, SQL_ARGS(ARG_OID(partition))), 0, 1);
	scope_leave(scope);
	return text;
}

char *
leaf_partition_bounds(Oid partition)
{
	return deparse("SELECT pg_catalog.pg_get_expr(relpartbound, oid) FROM pg_catalog.pg_class"
				   " WHERE oid OPERATOR(pg_catalog.=) $1",
				   partition);
}

char *
leaf_partition_condition(Oid partition)
{
	/* A default partition with no siblings has none. */
	return deparse("SELECT coalesce(pg_catalog.pg_get_partition_constraintdef($1), 'true')",
				   partition);
}

void
leaf_partition_prove_bounds(Oid table, Oid partition)
{
	sql_run(psprintf("ALTER TABLE %s ADD CONSTRAINT " BOUNDS_CONSTRAINT " CHECK (%s)",
					 sql_relation_name(table), leaf_partition_condition(partition)),
			NULL);
}

void
leaf_partition_drop_proof(Oid table)
{
	if (OidIsValid(get_relation_constraint_oid(table, BOUNDS_CONSTRAINT, true)))
		sql_run(
			psprintf("ALTER TABLE %s DROP CONSTRAINT " BOUNDS_CONSTRAINT, sql_relation_name(table)),
			NULL);
}
