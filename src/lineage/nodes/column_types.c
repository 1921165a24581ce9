/*
 * column_types.c
 *	  The types of columns, and which can hold the values of which.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"
#include "utils/ruleutils.h"
#include "utils/typcache.h"

#include "lineage/nodes/column_types.h"

#define NO_TYPMOD (-1)
#define SCALE_MASK 0x7ff
#define SCALE_SIGN 0x400

/* The digits that an exact number may have on each side of the point. */
typedef struct Digits
{
	int whole;
	int fraction;
} Digits;

Form_pg_attribute
column_find(TupleDesc desc, const char *name)
{
	for (int i = 0; desc != NULL && i < desc->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(desc, i);

		if (!column->attisdropped && strcmp(NameStr(column->attname), name) == 0)
			return column;
	}
	return NULL;
}

ColumnType
column_type_of(Form_pg_attribute column)
{
	return (ColumnType){column->atttypid, column->atttypmod, column->attcollation};
}

bool
column_same_type(ColumnType a, ColumnType b)
{
	return a.type == b.type && a.typmod == b.typmod && a.collation == b.collation;
}

static int
integer_digits(Oid type)
{
	return type == INT2OID ? 5 : type == INT4OID ? 10 : type == INT8OID ? 19 : 0;
}

static Digits
digits_of(ColumnType type)
{
	int32 bits = type.typmod - VARHDRSZ;
	int scale = ((bits & SCALE_MASK) ^ SCALE_SIGN) - SCALE_SIGN;

	if (type.type != NUMERICOID)
		return (Digits){integer_digits(type.type), 0};
	return (Digits){((bits >> 16) & 0xffff) - scale, scale};
}

static ColumnType
common_number(ColumnType a, ColumnType b)
{
	ColumnType unbounded = {NUMERICOID, NO_TYPMOD};
	int whole;
	int fraction;

	if (a.type != NUMERICOID && b.type != NUMERICOID)
		return integer_digits(a.type) >= integer_digits(b.type) ? a : b;
	if (column_same_type(a, unbounded) || column_same_type(b, unbounded))
		return unbounded;

	whole = Max(digits_of(a).whole, digits_of(b).whole);
	fraction = Max(digits_of(a).fraction, digits_of(b).fraction);
	if (whole + fraction > NUMERIC_MAX_PRECISION)
		return unbounded;
	return (ColumnType){NUMERICOID,
						(((whole + fraction) << 16) | (fraction & SCALE_MASK)) + VARHDRSZ};
}

static bool
is_exact_number(Oid type)
{
	return type == NUMERICOID || integer_digits(type) > 0;
}

/* A greater typmod allows more, and none allows all. */
static bool
grows_with_typmod(Oid type)
{
	return type == VARCHAROID || type == BPCHAROID || type == VARBITOID || type == TIMEOID ||
		   type == TIMETZOID || type == TIMESTAMPOID || type == TIMESTAMPTZOID;
}

static bool
type_holds(Oid wide, Oid narrow)
{
	return (wide == TEXTOID && (narrow == VARCHAROID || narrow == BPCHAROID)) ||
		   (wide == FLOAT8OID && (narrow == FLOAT4OID || narrow == INT2OID || narrow == INT4OID)) ||
		   (wide == TIMESTAMPOID && narrow == DATEOID);
}

static bool
common_scalar(ColumnType a, ColumnType b, ColumnType *common)
{
	if (a.type == b.type && (a.typmod == b.typmod || a.typmod == NO_TYPMOD))
		*common = a;
	else if (is_exact_number(a.type) && is_exact_number(b.type))
		*common = common_number(a, b);
	else if (a.type == b.type && (grows_with_typmod(a.type) || b.typmod == NO_TYPMOD))
		*common = b.typmod == NO_TYPMOD || b.typmod > a.typmod ? b : a;
	else if (type_holds(a.type, b.type) || type_holds(b.type, a.type))
		*common = type_holds(a.type, b.type) ? a : b;
	else
		return false;
	return true;
}

bool
column_common_type(ColumnType a, ColumnType b, ColumnType *common)
{
	Oid collation = a.collation;
	bool arrays;

	if (a.type == b.type && a.typmod == b.typmod)
	{
		*common = a;
		return true;
	}
	a.type = getBaseTypeAndTypmod(a.type, &a.typmod);
	b.type = getBaseTypeAndTypmod(b.type, &b.typmod);
	arrays = type_is_array(a.type) && type_is_array(b.type);
	if (arrays)
	{
		a.type = get_element_type(a.type);
		b.type = get_element_type(b.type);
	}
	if (!common_scalar(a, b, common))
		return false;
	if (arrays)
		common->type = get_array_type(common->type);
	common->collation = collation;
	return true;
}

List *
column_types_collect(List *types, Oid type)
{
	check_stack_depth();
	if (type < FirstNormalObjectId || list_member_oid(types, type))
		return types;
	types = column_types_collect(lappend_oid(types, type), getBaseType(type));
	types = column_types_collect(types, get_element_type(type));
	if (get_typtype(type) == TYPTYPE_COMPOSITE)
	{
		TupleDesc fields = lookup_rowtype_tupdesc_copy(type, -1);

		for (int i = 0; i < fields->natts; i++)
			types = column_types_collect(types, TupleDescAttr(fields, i)->atttypid);
	}
	return types;
}

char *
column_type_name(ColumnType type)
{
	return psprintf("%s%s", format_type_with_typemod(type.type, type.typmod),
					column_collation_sql(type));
}

char *
column_type_sql(ColumnType type)
{
	return format_type_extended(type.type, type.typmod,
								FORMAT_TYPE_TYPEMOD_GIVEN | FORMAT_TYPE_FORCE_QUALIFY);
}

char *
column_collation_sql(ColumnType type)
{
	if (!OidIsValid(type.collation) || type.collation == get_typcollation(type.type))
		return "";
	return psprintf(" COLLATE %s", generate_collation_name(type.collation));
}
