/*
 * image.c
 *	  Comparing and hashing values of any type, with no need for an equality operator.
 *
 * The image of most values is their bytes.  But some bytes are no part of a value: the header of a
 * composite, an array's bitmap that marks no NULL, and the sign and payload of a NaN.  They depend
 * on how the value was computed, and change with a restore or a server update.  Values that can
 * hold such bytes are taken apart, and their image is written without them.
 */
#include "postgres.h"

#include <math.h>

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/datum.h"
#include "utils/float.h"
#include "utils/fmgroids.h"
#include "utils/geo_decls.h"
#include "utils/jsonb.h"
#include "utils/memutils.h"
#include "utils/multirangetypes.h"
#include "utils/numeric.h"
#include "utils/rangetypes.h"
#include "utils/typcache.h"

#include "util/compat.h"
#include "util/image.h"

typedef struct Image
{
	StringInfoData bytes;
	ImageRule rule;
} Image;

/* Adds a value that is not NULL.  The type is no domain. */
typedef void (*ImageWriter)(Image *image, Datum value, Oid type);

/* What is needed to add any value of a type. */
typedef struct ValueType
{
	Oid base;
	ImageWriter writer; /* NULL if the image is the value's bytes */
	bool by_value;
	int16 length;
} ValueType;

static ValueType describe_type(Oid type, bool by_value, int16 length, ImageRule rule);

/* The bytes of a value, without the header of a varlena.  They may lie in buffer. */
static const char *
bytes_of(Datum value, const ValueType *type, Datum *buffer, int *size)
{
	const struct varlena *plain;

	if (type->by_value)
	{
		store_att_byval(buffer, value, type->length);
		*size = type->length;
		return (const char *) buffer;
	}
	if (type->length != -1)
	{
		*size = (int) datumGetSize(value, false, type->length);
		return DatumGetPointer(value);
	}
	plain = PG_DETOAST_DATUM_PACKED(value);
	*size = (int) VARSIZE_ANY_EXHDR(plain);
	return VARDATA_ANY(plain);
}

static void
add_integer(Image *image, int number)
{
	appendBinaryStringInfoNT(&image->bytes, (const char *) &number, sizeof(number));
}

static void
add_string(Image *image, const char *bytes, int size)
{
	add_integer(image, size);
	appendBinaryStringInfoNT(&image->bytes, bytes, size);
}

static void
add_value(Image *image, Datum value, bool isnull, const ValueType *type)
{
	Datum buffer;
	const char *bytes;
	int size;

	appendStringInfoCharMacro(&image->bytes, isnull ? 'n' : 'v');
	if (isnull)
		return;
	if (type->writer != NULL)
	{
		check_stack_depth();
		type->writer(image, value, type->base);
		return;
	}
	bytes = bytes_of(value, type, &buffer, &size);
	if (type->length < 0)
		add_integer(image, size);
	appendBinaryStringInfoNT(&image->bytes, bytes, size);
}

static float8
usual_float(float8 number, ImageRule rule)
{
	if (isnan(number))
		return get_float8_nan();
	return rule == IMAGE_BY_NUMBER && number == 0 ? 0 : number;
}

static void
add_floats(Image *image, const float8 *numbers, Size count)
{
	for (Size i = 0; i < count; i++)
	{
		float8 number = usual_float(numbers[i], image->rule);

		appendBinaryStringInfoNT(&image->bytes, (const char *) &number, sizeof(number));
	}
}

static float8
float_of(Datum value, Oid type)
{
	return type == FLOAT4OID ? DatumGetFloat4(value) : DatumGetFloat8(value);
}

static void
write_float(Image *image, Datum value, Oid type)
{
	float8 number = float_of(value, type);

	add_floats(image, &number, 1);
}

/* A point, line, segment, box or circle is nothing but floats. */
static void
write_shape(Image *image, Datum value, Oid type)
{
	add_floats(image, (const float8 *) DatumGetPointer(value),
			   lookup_type_cache(type, 0)->typlen / sizeof(float8));
}

static void
add_points(Image *image, const Point *points, int count)
{
	add_integer(image, count);
	add_floats(image, (const float8 *) points, 2 * (Size) count);
}

static void
write_path(Image *image, Datum value, Oid type)
{
	const PATH *path = DatumGetPathP(value);

	add_integer(image, path->closed);
	add_points(image, path->p, path->npts);
}

static void
write_polygon(Image *image, Datum value, Oid type)
{
	const POLYGON *polygon = DatumGetPolygonP(value);

	add_points(image, polygon->p, polygon->npts);
}

static void
write_numeric(Image *image, Datum value, Oid type)
{
	const char *digits = numeric_normalize(DatumGetNumeric(value));

	add_string(image, digits, (int) strlen(digits));
}

static void
write_jsonb(Image *image, Datum value, Oid type)
{
	JsonbIterator *iterator = JsonbIteratorInit(&DatumGetJsonbP(value)->root);
	JsonbIteratorToken token;
	JsonbValue item;

	while ((token = JsonbIteratorNext(&iterator, &item, false)) != WJB_DONE)
	{
		add_integer(image, token);
		if (token == WJB_BEGIN_ARRAY)
			add_integer(image, item.val.array.rawScalar);
		if (token != WJB_KEY && token != WJB_VALUE && token != WJB_ELEM)
			continue;
		add_integer(image, item.type);
		if (item.type == jbvString)
			add_string(image, item.val.string.val, item.val.string.len);
		else if (item.type == jbvNumeric)
			write_numeric(image, NumericGetDatum(item.val.numeric), NUMERICOID);
		else if (item.type == jbvBool)
			add_integer(image, item.val.boolean);
	}
}

static ValueType
describe_part(const Image *image, const TypeCacheEntry *type)
{
	return describe_type(type->type_id, type->typbyval, type->typlen, image->rule);
}

static void
write_array(Image *image, Datum value, Oid type)
{
	ArrayType *array = DatumGetArrayTypeP(value);
	ValueType element_type = describe_part(image, lookup_type_cache(ARR_ELEMTYPE(array), 0));
	ArrayIterator iterator = array_create_iterator(array, 0, NULL);
	Datum element;
	bool isnull;

	add_integer(image, ARR_NDIM(array));
	for (int i = 0; i < ARR_NDIM(array); i++)
	{
		add_integer(image, ARR_LBOUND(array)[i]);
		add_integer(image, ARR_DIMS(array)[i]);
	}
	while (array_iterate(iterator, &element, &isnull))
		add_value(image, element, isnull, &element_type);
}

static void
write_composite(Image *image, Datum value, Oid type)
{
	HeapTupleHeader header = DatumGetHeapTupleHeader(value);
	HeapTupleData tuple = {.t_len = HeapTupleHeaderGetDatumLength(header), .t_data = header};
	TupleDesc desc =
		lookup_rowtype_tupdesc(HeapTupleHeaderGetTypeId(header), HeapTupleHeaderGetTypMod(header));
	Datum *values = palloc(desc->natts * sizeof(Datum));
	bool *nulls = palloc(desc->natts * sizeof(bool));

	heap_deform_tuple(&tuple, desc, values, nulls);
	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute field = TupleDescAttr(desc, i);
		ValueType field_type;

		if (field->attisdropped)
			continue;
		field_type = describe_type(field->atttypid, field->attbyval, field->attlen, image->rule);
		add_value(image, values[i], nulls[i], &field_type);
	}
	ReleaseTupleDesc(desc);
}

static void
write_range(Image *image, Datum value, Oid type)
{
	TypeCacheEntry *range_type = lookup_type_cache(type, TYPECACHE_RANGE_INFO);
	ValueType bound_type = describe_part(image, range_type->rngelemtype);
	RangeBound bounds[2];
	bool empty;

	range_deserialize(range_type, DatumGetRangeTypeP(value), &bounds[0], &bounds[1], &empty);
	add_integer(image, empty);
	for (int i = 0; i < 2 && !empty; i++)
	{
		add_integer(image, bounds[i].inclusive);
		add_value(image, bounds[i].val, bounds[i].infinite, &bound_type);
	}
}

static void
write_multirange(Image *image, Datum value, Oid type)
{
	TypeCacheEntry *range_type = lookup_type_cache(type, TYPECACHE_MULTIRANGE_INFO)->rngtype;
	RangeType **ranges;
	int32 count;

	multirange_deserialize(range_type, DatumGetMultirangeTypeP(value), &count, &ranges);
	add_integer(image, count);
	for (int i = 0; i < count; i++)
		write_range(image, RangeTypePGetDatum(ranges[i]), range_type->type_id);
}

/* Also turns a domain into its base type.  The commonest types need no look-up. */
static ImageWriter
find_writer(Oid *type, ImageRule rule)
{
	const TypeCacheEntry *entry;

	switch (*type)
	{
		case BOOLOID:
		case INT2OID:
		case INT4OID:
		case INT8OID:
		case TEXTOID:
		case VARCHAROID:
		case BPCHAROID:
		case DATEOID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
		case UUIDOID:
			return NULL;
		case NUMERICOID:
			return rule == IMAGE_BY_NUMBER ? write_numeric : NULL;
		case JSONBOID:
			return rule == IMAGE_BY_NUMBER ? write_jsonb : NULL;
		case FLOAT4OID:
		case FLOAT8OID:
			return write_float;
		case POINTOID:
		case LINEOID:
		case LSEGOID:
		case BOXOID:
		case CIRCLEOID:
			return write_shape;
		case PATHOID:
			return write_path;
		case POLYGONOID:
			return write_polygon;
		case RECORDOID:
			return write_composite;
		default:
			break;
	}

	entry = lookup_type_cache(*type, TYPECACHE_DOMAIN_BASE_INFO);
	switch (entry->typtype)
	{
		case TYPTYPE_DOMAIN:
			*type = entry->domainBaseType;
			return find_writer(type, rule);
		case TYPTYPE_COMPOSITE:
			return write_composite;
		case TYPTYPE_RANGE:
			return write_range;
		case TYPTYPE_MULTIRANGE:
			return write_multirange;
		default:
			return IsTrueArrayType(entry) ? write_array : NULL;
	}
}

static ValueType
describe_type(Oid type, bool by_value, int16 length, ImageRule rule)
{
	ImageWriter writer = find_writer(&type, rule);

	return (ValueType){type, writer, by_value, length};
}

/* The caller resets it when it has used the images. */
static MemoryContext
scratch_context(void)
{
	static MemoryContext context;

	if (context == NULL)
		context =
			AllocSetContextCreate(TopMemoryContext, "incrmodel images", ALLOCSET_DEFAULT_SIZES);
	return context;
}

static StringInfoData
write_image(Datum value, const ValueType *type, ImageRule rule)
{
	MemoryContext caller = MemoryContextSwitchTo(scratch_context());
	Image image = {.rule = rule};

	initStringInfo(&image.bytes);
	type->writer(&image, value, type->base);
	MemoryContextSwitchTo(caller);
	return image.bytes;
}

bool
image_is_binary(Oid type, ImageRule rule)
{
	return find_writer(&type, rule) == NULL;
}

bool
image_equal(Datum a, Datum b, Form_pg_attribute column, ImageRule rule)
{
	ValueType type;
	StringInfoData left;
	StringInfoData right;
	bool is_equal;

	if (datum_image_eq(a, b, column->attbyval, column->attlen))
		return true;
	type = describe_type(column->atttypid, column->attbyval, column->attlen, rule);
	if (type.writer == NULL)
		return false;

	left = write_image(a, &type, rule);
	right = write_image(b, &type, rule);
	is_equal = left.len == right.len && memcmp(left.data, right.data, left.len) == 0;
	MemoryContextReset(scratch_context());
	return is_equal;
}

uint64
image_hash(Datum value, Form_pg_attribute column, ImageRule rule, uint64 seed)
{
	ValueType type = describe_type(column->atttypid, column->attbyval, column->attlen, rule);
	StringInfoData image;
	uint64 hash;

	if (type.writer == NULL)
	{
		Datum buffer;
		int size;
		const char *bytes = bytes_of(value, &type, &buffer, &size);

		return hash_bytes_extended((const unsigned char *) bytes, size, seed);
	}

	/* Floats are too common to allocate an image for each. */
	if (type.writer == write_float)
	{
		float8 number = usual_float(float_of(value, type.base), rule);

		return hash_bytes_extended((const unsigned char *) &number, sizeof(number), seed);
	}

	image = write_image(value, &type, rule);
	hash = hash_bytes_extended((const unsigned char *) image.data, image.len, seed);
	MemoryContextReset(scratch_context());
	return hash;
}
