/*
 * catalog_digest.c
 *	  Digests of what the system catalogs say of columns and types.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_attribute.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "capture/catalog_digest.h"

uint64
digest_number(uint64 digest, uint64 number)
{
	return hash_bytes_extended((const unsigned char *) &number, sizeof(number), digest);
}

uint64
digest_text(uint64 digest, const char *text)
{
	return hash_bytes_extended((const unsigned char *) text, (int) strlen(text), digest);
}

/* Freezing keeps the raw xmin.  The place tells apart the versions that one transaction wrote. */
uint64
digest_version(uint64 digest, HeapTuple row)
{
	digest = digest_number(digest, HeapTupleHeaderGetRawXmin(row->t_data));
	digest = digest_number(digest, ItemPointerGetBlockNumber(&row->t_self));
	return digest_number(digest, ItemPointerGetOffsetNumber(&row->t_self));
}

static uint64
digest_column(uint64 digest, const FormData_pg_attribute *column, List **enums)
{
	digest = digest_number(digest, column->attnum);
	digest = digest_text(digest, NameStr(column->attname));
	digest = digest_number(digest, column->atttypmod);
	digest = digest_number(digest, column->attcollation);
	return digest_type(digest, column->atttypid, enums);
}

uint64
digest_columns(uint64 digest, Oid relid, const Bitmapset *columns, List **enums)
{
	bool all = bms_is_member(0, columns);

	for (AttrNumber attnum = 1;; attnum++)
	{
		HeapTuple row = SearchSysCache2(ATTNUM, ObjectIdGetDatum(relid), Int16GetDatum(attnum));
		Form_pg_attribute column;

		if (!HeapTupleIsValid(row))
			return digest;
		column = (Form_pg_attribute) GETSTRUCT(row);

		/* The expression of a virtual column can change with no rewrite. */
		if (column->attgenerated && column->attgenerated != ATTRIBUTE_GENERATED_STORED)
			digest = digest_column(digest_version(digest, row), column, enums);
		else if (!column->attisdropped && (all || bms_is_member(attnum, columns)))
			digest = digest_column(digest, column, enums);
		ReleaseSysCache(row);
	}
}

uint64
digest_type(uint64 digest, Oid type, List **enums)
{
	Oid element;

	check_stack_depth();
	digest = digest_number(digest, type);
	switch (get_typtype(type))
	{
		case TYPTYPE_ENUM:
			if (enums != NULL)
				*enums = list_append_unique_oid(*enums, type);
			return digest;
		case TYPTYPE_COMPOSITE:
			return digest_columns(digest, get_typ_typrelid(type), bms_make_singleton(0), enums);
		case TYPTYPE_DOMAIN:
			return digest_type(digest, getBaseType(type), enums);
		case TYPTYPE_RANGE:
			return digest_type(digest, get_range_subtype(type), enums);
		case TYPTYPE_MULTIRANGE:
			return digest_type(digest, get_multirange_range(type), enums);
		default:
			element = get_element_type(type);
			return OidIsValid(element) ? digest_type(digest, element, enums) : digest;
	}
}
