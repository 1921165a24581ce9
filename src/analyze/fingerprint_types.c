/*
 * fingerprint_types.c
 *	  Adding the definitions of types, collations and text search configurations to a hash.
 *
 * A restore gives the objects other OIDs, so neither those nor an order that follows them counts.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_class.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_enum.h"
#include "catalog/pg_ts_config.h"
#include "catalog/pg_ts_config_map.h"
#include "catalog/pg_ts_dict.h"
#include "catalog/pg_ts_template.h"
#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/catcache.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "analyze/fingerprint_objects.h"
#include "lineage/nodes/column_types.h"
#include "util/strings.h"

void
objects_add_text(ObjectsContext *context, const char *text)
{
	context->digest += text_hash(text, 0);
}

void
objects_add_row(ObjectsContext *context, Oid catalog, HeapTuple row)
{
	TupleDesc columns = lookup_rowtype_tupdesc_copy(get_rel_type_id(catalog), -1);

	objects_add_text(context,
					 OidOutputFunctionCall(F_RECORD_OUT, heap_copy_tuple_as_datum(row, columns)));
}

const char *
objects_name(Oid catalog, Oid object)
{
	const char *name = getObjectIdentity(&(ObjectAddress){catalog, object}, true);

	return name != NULL ? name : "";
}

/* All of its row, since the columns that hold its locale vary with the server's version. */
void
objects_add_collation(ObjectsContext *context, Oid collation)
{
	HeapTuple row = is_user_object(collation)
						? SearchSysCacheCopy1(COLLOID, ObjectIdGetDatum(collation))
						: NULL;
	Form_pg_collation form;

	if (row == NULL)
		return;
	form = (Form_pg_collation) GETSTRUCT(row);

	/* A restore may change these. */
	form->oid = form->collnamespace = form->collowner = InvalidOid;
	form->collencoding = -1;
	objects_add_row(context, CollationRelationId, row);
}

static int
compare_labels(const ListCell *a, const ListCell *b)
{
	float4 left = ((Form_pg_enum) lfirst(a))->enumsortorder;
	float4 right = ((Form_pg_enum) lfirst(b))->enumsortorder;

	return (left > right) - (left < right);
}

static void
describe_labels(ObjectsContext *context, const char *name, Oid type)
{
	CatCList *rows = SearchSysCacheList1(ENUMTYPOIDNAME, ObjectIdGetDatum(type));
	List *labels = NIL;
	ListCell *cell;

	for (int i = 0; i < rows->n_members; i++)
		labels = lappend(labels, GETSTRUCT(&rows->members[i]->tuple));
	list_sort(labels, compare_labels);
	foreach (cell, labels)
		objects_add_text(context, psprintf("%s %d %s", name, foreach_current_index(cell),
										   NameStr(((Form_pg_enum) lfirst(cell))->enumlabel)));
	ReleaseCatCacheList(rows);
}

/* A type that another is made of. */
static void
describe_part(ObjectsContext *context, const char *place, ColumnType part)
{
	objects_add_text(context,
					 psprintf("%s %s %d %s", place, objects_name(TypeRelationId, part.type),
							  part.typmod, objects_name(CollationRelationId, part.collation)));
	objects_add_collation(context, part.collation);
	objects_add_type(context, part.type);
}

static void
describe_fields(ObjectsContext *context, const char *name, Oid type)
{
	TupleDesc fields = lookup_rowtype_tupdesc_copy(type, -1);
	int position = 0;

	for (int i = 0; i < fields->natts; i++)
	{
		Form_pg_attribute field = TupleDescAttr(fields, i);

		if (!field->attisdropped)
			describe_part(context, psprintf("%s %d %s", name, position++, NameStr(field->attname)),
						  column_type_of(field));
	}
}

void
objects_add_type(ObjectsContext *context, Oid type)
{
	ColumnType base = {.typmod = -1};
	const char *name;

	check_stack_depth();
	if (!is_user_object(type) || list_member_oid(context->types, type))
		return;
	context->types = lappend_oid(context->types, type);
	objects_follow_type(context, type);
	name = objects_name(TypeRelationId, type);
	switch (get_typtype(type))
	{
		case TYPTYPE_ENUM:
			describe_labels(context, name, type);
			break;
		case TYPTYPE_COMPOSITE:
			describe_fields(context, name, type);
			break;
		case TYPTYPE_DOMAIN:
			base.type = getBaseTypeAndTypmod(type, &base.typmod);
			base.collation = get_typcollation(type);
			describe_part(context, name, base);
			break;
		case TYPTYPE_RANGE:
			describe_part(context, name,
						  (ColumnType){get_range_subtype(type), -1, get_range_collation(type)});
			break;
		case TYPTYPE_MULTIRANGE:
			objects_add_type(context, get_multirange_range(type));
			break;
		default:
			objects_add_type(context, get_element_type(type));
	}
}

void
objects_add_dictionary(ObjectsContext *context, Oid dictionary)
{
	const char *options;
	Oid template;

	if (!is_user_object(dictionary))
		return;
	options = referenced_objects_text(TSDICTOID, dictionary, Anum_pg_ts_dict_dictinitoption);
	template =
		GetSysCacheOid1(TSDICTOID, Anum_pg_ts_dict_dicttemplate, ObjectIdGetDatum(dictionary));
	objects_add_text(context, psprintf("%s %s %s", objects_name(TSDictionaryRelationId, dictionary),
									   objects_name(TSTemplateRelationId, template),
									   options ? options : ""));
}

void
objects_add_text_search(ObjectsContext *context, Oid configuration)
{
	Relation catalog = table_open(TSConfigMapRelationId, AccessShareLock);
	const char *name = objects_name(TSConfigRelationId, configuration);
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple row;

	ScanKeyInit(&key, Anum_pg_ts_config_map_mapcfg, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(configuration));
	scan = systable_beginscan(catalog, TSConfigMapIndexId, true, NULL, 1, &key);
	while ((row = systable_getnext(scan)) != NULL)
	{
		Form_pg_ts_config_map mapping = (Form_pg_ts_config_map) GETSTRUCT(row);

		objects_add_text(context,
						 psprintf("%s %d %d %s", name, mapping->maptokentype, mapping->mapseqno,
								  objects_name(TSDictionaryRelationId, mapping->mapdict)));
		objects_add_dictionary(context, mapping->mapdict);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
}

/* A value that is no constant may name any configuration. */
void
objects_add_all_text_search(ObjectsContext *context)
{
	Relation catalog;
	SysScanDesc scan;
	HeapTuple row;

	if (context->has_all_text_search)
		return;
	context->has_all_text_search = true;
	catalog = table_open(TSConfigRelationId, AccessShareLock);
	scan = systable_beginscan(catalog, InvalidOid, false, NULL, 0, NULL);
	while ((row = systable_getnext(scan)) != NULL)
	{
		if (is_user_object(((Form_pg_ts_config) GETSTRUCT(row))->oid))
			objects_add_text_search(context, ((Form_pg_ts_config) GETSTRUCT(row))->oid);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
}

/* The row type of a table is left out: a body that names a table reads it. */
void
objects_add_named(ObjectsContext *context, const char *name, Oid schema)
{
	Datum key = CStringGetDatum(name);
	Datum where = ObjectIdGetDatum(schema);
	Oid type = GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid, key, where);
	Oid configuration = GetSysCacheOid2(TSCONFIGNAMENSP, Anum_pg_ts_config_oid, key, where);
	Oid relation = get_typ_typrelid(type);

	if (!OidIsValid(relation) || get_rel_relkind(relation) == RELKIND_COMPOSITE_TYPE)
		objects_add_type(context, type);
	if (is_user_object(configuration))
		objects_add_text_search(context, configuration);
	objects_add_dictionary(context,
						   GetSysCacheOid2(TSDICTNAMENSP, Anum_pg_ts_dict_oid, key, where));
	objects_add_collation(context, GetSysCacheOid3(COLLNAMEENCNSP, Anum_pg_collation_oid, key,
												   Int32GetDatum(GetDatabaseEncoding()), where));
	objects_add_collation(context, GetSysCacheOid3(COLLNAMEENCNSP, Anum_pg_collation_oid, key,
												   Int32GetDatum(-1), where));
}
