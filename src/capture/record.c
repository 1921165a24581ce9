/*
 * record.c
 *	  Sets of values of a source's captured columns, and their form in the change log.
 *
 * Rows of values are told apart by their bytes, so no code of a type runs in a writer.  Of dated
 * times only the least and greatest of each grain are kept.
 *
 * A record starts with the digest and the type OIDs of its shape, and goes on with rows of values,
 * as write_value writes them.  The writer takes the types from the table that the values come from,
 * so a reader that finds the types it expects can trust the bytes, whoever made the trigger.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/htup_details.h"
#include "common/hashfn.h"
#include "fmgr.h"
#include "lib/stringinfo.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "capture/catalog_digest.h"
#include "capture/record.h"
#include "util/compat.h"

#define HEADER_MAX_SIZE (sizeof(uint64) + MAX_CAPTURED_COLUMNS * sizeof(Oid))
#define ROW_MAX_SIZE (RECORD_MAX_SIZE - HEADER_MAX_SIZE)

/* Where a row's bytes are, in the set's buffer. */
typedef struct RowPlace
{
	int32 offset;
	int32 size;
} RowPlace;

typedef struct RowEntry
{
	RowPlace place;
	uint32 hash;
	char status;
} RowEntry;

typedef struct GrainEntry
{
	int64 grain;
	TimePoint least;
	TimePoint greatest;
	char status;
} GrainEntry;

#define ROW_BYTES(table, place) (((StringInfo) (table)->private_data)->data + (place).offset)

#define SH_PREFIX rowhash
#define SH_ELEMENT_TYPE RowEntry
#define SH_KEY_TYPE RowPlace
#define SH_KEY place
#define SH_HASH_KEY(table, key) hash_bytes((unsigned char *) ROW_BYTES(table, key), (key).size)
#define SH_EQUAL(table, a, b)                                                                      \
	((a).size == (b).size && memcmp(ROW_BYTES(table, a), ROW_BYTES(table, b), (a).size) == 0)
#define SH_STORE_HASH
#define SH_GET_HASH(table, entry) (entry)->hash
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

#define SH_PREFIX grainhash
#define SH_ELEMENT_TYPE GrainEntry
#define SH_KEY_TYPE int64
#define SH_KEY grain
#define SH_HASH_KEY(table, key) murmurhash32((uint32) ((key) ^ ((key) >> 32)))
#define SH_EQUAL(table, a, b) ((a) == (b))
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

/* Most transactions change one row, so the first row and the first grain are in no hash table. */
struct ChangeSet
{
	ChangeDesc shape;
	MemoryContext context;
	StringInfoData bytes;
	int first_size;			/* of the row that the bytes start with; 0 if there is none */
	GrainEntry first_grain; /* its status is 0 if there is none */
	rowhash_hash *rows;		/* NULL until needed, like the next */
	grainhash_hash *grains; /* dated times */
	bool leads_with_time;
	TimePoint least;
};

/* The record that is being filled. */
typedef struct PackState
{
	char data[RECORD_MAX_SIZE];
	int header_size;
	int size;
	PackCallback callback;
	void *arg;
} PackState;

static bool
is_stored(const FormData_pg_attribute *column)
{
	return !column->attisdropped &&
		   (!column->attgenerated || column->attgenerated == ATTRIBUTE_GENERATED_STORED);
}

static bool
add_column(ChangeDesc *shape, Oid source, AttrNumber attnum)
{
	HeapTuple row = SearchSysCacheAttNum(source, attnum);
	Form_pg_attribute column;
	bool stored;

	if (!HeapTupleIsValid(row))
		return false;
	column = (Form_pg_attribute) GETSTRUCT(row);
	shape->columns[shape->count].type = column->atttypid;
	shape->columns[shape->count].length = column->attlen;
	shape->columns[shape->count].by_value = column->attbyval;
	shape->count++;
	shape->digest = digest_type(digest_number(shape->digest, attnum), column->atttypid, NULL);
	stored = attnum > 0 && is_stored(column);
	ReleaseSysCache(row);
	return stored;
}

bool
change_desc_init(ChangeDesc *shape, Oid source, const List *columns, int64 grain)
{
	ListCell *cell;

	memset(shape, 0, sizeof(ChangeDesc));
	if (columns == NIL || list_length(columns) > MAX_CAPTURED_COLUMNS)
		return false;
	foreach (cell, columns)
	{
		if (!add_column(shape, source, (AttrNumber) lfirst_int(cell)))
			return false;
	}
	shape->time_type = getBaseType(shape->columns[0].type);
	if (grain > 0 && shape->count == 1 && axis_accepts_type(shape->time_type))
		shape->grain = grain;
	shape->digest = digest_number(shape->digest, shape->grain);
	return true;
}

bool
change_desc_init_events(ChangeDesc *shape, Oid source, const List *columns)
{
	if ((!change_desc_init(shape, source, columns, 0) && columns != NIL) ||
		shape->count == MAX_CAPTURED_COLUMNS)
		return false;
	shape->columns[shape->count].type = CHAROID;
	shape->columns[shape->count].length = 1;
	shape->columns[shape->count].by_value = true;
	shape->count++;
	shape->has_event = true;
	shape->digest = digest_number(shape->digest, CHAROID);
	return true;
}

bool
change_desc_equal(const ChangeDesc *a, const ChangeDesc *b)
{
	return memcmp(a, b, offsetof(ChangeDesc, columns) + a->count * sizeof(a->columns[0])) == 0;
}

/* Numbers differ between a parent and its children, but names and types never do. */
AttrNumber
change_desc_find_column(Oid source, AttrNumber column, Oid relid, TupleDesc desc)
{
	char *name = get_attname(source, column, true);
	AttrNumber attnum = name ? get_attnum(relid, name) : InvalidAttrNumber;

	if (attnum <= 0 || attnum > desc->natts || !is_stored(TupleDescAttr(desc, attnum - 1)) ||
		TupleDescAttr(desc, attnum - 1)->atttypid != get_atttype(source, column))
		return InvalidAttrNumber;
	return attnum;
}

ChangeSet *
change_set_create(const ChangeDesc *shape)
{
	ChangeSet *set = palloc(sizeof(ChangeSet));

	set->shape = *shape;
	set->context = CurrentMemoryContext;
	set->first_size = 0;
	set->first_grain.status = 0;
	set->rows = NULL;
	set->grains = NULL;
	set->leads_with_time = shape->grain > 0;
	set->least = DT_NOEND;
	return set;
}

const ChangeDesc *
change_set_shape(const ChangeSet *set)
{
	return &set->shape;
}

static void
add_time(ChangeSet *set, TimePoint point)
{
	int64 grain = (point - AXIS_START) / set->shape.grain;
	GrainEntry *entry = &set->first_grain;
	bool found = entry->status != 0;

	if (!found)
		*entry = (GrainEntry){.grain = grain, .status = 1};
	else if (entry->grain != grain)
	{
		if (set->grains == NULL)
			set->grains = grainhash_create(set->context, 4, NULL);
		entry = grainhash_insert(set->grains, grain, &found);
	}
	entry->least = found ? Min(entry->least, point) : point;
	entry->greatest = found ? Max(entry->greatest, point) : point;
}

/*
 * A run logs each page of records that it deletes, so a value that is passed by value takes only a
 * count and its low bytes up to the last that is not zero.  The count is 0 for NULL, else one more.
 */
static void
write_value(Datum value, bool isnull, bool by_value, int length, char **end)
{
	char *count = *end;

	if (!by_value)
	{
		datumSerialize(value, isnull, false, length, end);
		return;
	}
	for ((*end)++; !isnull && value != 0; value >>= BITS_PER_BYTE)
		*(*end)++ = (char) value;
	*count = (char) (isnull ? 0 : *end - count);
}

static Datum
read_value(char **next, bool by_value, bool *isnull)
{
	Datum value = 0;
	int count;

	if (!by_value)
		return datumRestore(next, isnull);
	count = (unsigned char) *(*next)++;
	*isnull = count == 0;
	for (int i = 0; i < count - 1; i++)
		value |= (Datum) (unsigned char) *(*next)++ << (i * BITS_PER_BYTE);
	return value;
}

/* Returns the size of the row, or 0 if it does not fit in ROW_MAX_SIZE. */
static int
serialize_row(const ChangeDesc *shape, const Datum *values, const bool *nulls, char *start)
{
	char *end = start;

	for (int i = 0; i < shape->count; i++)
	{
		bool by_value = shape->columns[i].by_value;
		int length = shape->columns[i].length;
		Datum value = values[i];
		bool fits;

		if (length == -1 && !nulls[i])
		{
			if (toast_raw_datum_size(value) > ROW_MAX_SIZE)
				return 0;
			value = PointerGetDatum(PG_DETOAST_DATUM(value));
		}
		fits = end - start + datumEstimateSpace(value, nulls[i], by_value, length) <= ROW_MAX_SIZE;
		if (fits)
			write_value(value, nulls[i], by_value, length, &end);
		if (value != values[i])
			pfree(DatumGetPointer(value));
		if (!fits)
			return 0;
	}
	return (int) (end - start);
}

static void
add_bytes(ChangeSet *set, const char *bytes, int size)
{
	RowPlace place;
	bool found;

	if (set->first_size == 0)
	{
		MemoryContext context = MemoryContextSwitchTo(set->context);

		initStringInfo(&set->bytes);
		MemoryContextSwitchTo(context);
		appendBinaryStringInfoNT(&set->bytes, bytes, size);
		set->first_size = size;
		return;
	}
	if (size == set->first_size && memcmp(bytes, set->bytes.data, size) == 0)
		return;
	if (set->rows == NULL)
		set->rows = rowhash_create(set->context, 4, &set->bytes);
	place = (RowPlace){set->bytes.len, size};
	appendBinaryStringInfoNT(&set->bytes, bytes, size);
	rowhash_insert(set->rows, place, &found);
	if (found)
		set->bytes.len = place.offset;
}

bool
change_set_add(ChangeSet *set, Datum *values, bool *nulls)
{
	char bytes[ROW_MAX_SIZE];
	TimePoint point = set->leads_with_time
						  ? axis_from_datum(values[0], nulls[0], set->shape.time_type)
						  : AXIS_END;
	int size;

	set->least = Min(set->least, point != AXIS_END ? point : DT_NOBEGIN);
	if (set->shape.grain > 0 && point != AXIS_END)
	{
		add_time(set, point);
		return true;
	}
	size = serialize_row(&set->shape, values, nulls, bytes);
	if (size > 0)
		add_bytes(set, bytes, size);
	return size > 0;
}

bool
change_set_add_row(ChangeSet *set, TupleTableSlot *row, const AttrNumber *columns, RowEvent event)
{
	Datum values[MAX_CAPTURED_COLUMNS] = {0};
	bool nulls[MAX_CAPTURED_COLUMNS] = {false};

	for (int i = 0; i < set->shape.count - set->shape.has_event; i++)
		values[i] = slot_getattr(row, columns[i], &nulls[i]);
	if (set->shape.has_event)
		values[set->shape.count - 1] = CharGetDatum((char) event);
	return change_set_add(set, values, nulls);
}

TimePoint
change_set_least(const ChangeSet *set)
{
	return set->least;
}

void
change_set_follow_least(ChangeSet *set, bool leads_with_time)
{
	set->leads_with_time = leads_with_time;
}

static int
write_header(const ChangeDesc *shape, char *data)
{
	memcpy(data, &shape->digest, sizeof(uint64));
	for (int i = 0; i < shape->count; i++)
		memcpy(data + sizeof(uint64) + i * sizeof(Oid), &shape->columns[i].type, sizeof(Oid));
	return (int) (sizeof(uint64) + shape->count * sizeof(Oid));
}

static void
packer_emit(PackState *packer)
{
	if (packer->size > packer->header_size)
		packer->callback(packer->data, packer->size, packer->arg);
	packer->size = packer->header_size;
}

static void
packer_add(PackState *packer, const char *bytes, int size)
{
	if (packer->size + size > RECORD_MAX_SIZE)
		packer_emit(packer);
	memcpy(packer->data + packer->size, bytes, size);
	packer->size += size;
}

static void
packer_add_time(PackState *packer, const ChangeDesc *shape, TimePoint point)
{
	Datum value = axis_to_datum(point, shape->time_type);
	char bytes[sizeof(int) + sizeof(int64)];
	char *end = bytes;

	write_value(value, false, shape->columns[0].by_value, shape->columns[0].length, &end);
	packer_add(packer, bytes, (int) (end - bytes));
}

static void
packer_add_grain(PackState *packer, const ChangeDesc *shape, const GrainEntry *entry)
{
	packer_add_time(packer, shape, entry->least);
	if (entry->greatest != entry->least)
		packer_add_time(packer, shape, entry->greatest);
}

void
change_set_pack(const ChangeSet *set, PackCallback callback, void *arg)
{
	PackState packer;

	packer.size = packer.header_size = write_header(&set->shape, packer.data);
	packer.callback = callback;
	packer.arg = arg;
	if (set->first_size > 0)
		packer_add(&packer, set->bytes.data, set->first_size);
	if (set->first_grain.status != 0)
		packer_add_grain(&packer, &set->shape, &set->first_grain);
	if (set->rows != NULL)
	{
		rowhash_iterator iterator;
		RowEntry *entry;

		rowhash_start_iterate(set->rows, &iterator);
		while ((entry = rowhash_iterate(set->rows, &iterator)) != NULL)
			packer_add(&packer, ROW_BYTES(set->rows, entry->place), entry->place.size);
	}
	if (set->grains != NULL)
	{
		grainhash_iterator iterator;
		GrainEntry *entry;

		grainhash_start_iterate(set->grains, &iterator);
		while ((entry = grainhash_iterate(set->grains, &iterator)) != NULL)
			packer_add_grain(&packer, &set->shape, entry);
	}
	packer_emit(&packer);
}

bool
change_set_unpack(const ChangeDesc *shape, const char *data, int size, ValuesCallback callback,
				  void *arg)
{
	char header[HEADER_MAX_SIZE];
	int header_size = write_header(shape, header);
	char *next = unconstify(char *, data) + header_size;
	Datum values[MAX_CAPTURED_COLUMNS] = {0};
	bool nulls[MAX_CAPTURED_COLUMNS] = {false};

	if (size < header_size || memcmp(data, header, header_size) != 0)
		return false;
	while (next < data + size)
	{
		for (int i = 0; i < shape->count; i++)
			values[i] = read_value(&next, shape->columns[i].by_value, &nulls[i]);
		callback(values, nulls, arg);
		for (int i = 0; i < shape->count; i++)
		{
			if (!nulls[i] && !shape->columns[i].by_value)
				pfree(DatumGetPointer(values[i]));
		}
	}
	return true;
}

typedef struct TransferContext
{
	ChangeSet *to;
	const ChangeSet *from;
} TransferContext;

/* A part of a row that fitted in a record fits too. */
static void
transfer_values(Datum *values, bool *nulls, void *arg)
{
	(void) change_set_add(((TransferContext *) arg)->to, values, nulls);
}

static void
transfer_record(const char *data, int size, void *arg)
{
	(void) change_set_unpack(&((TransferContext *) arg)->from->shape, data, size, transfer_values,
							 arg);
}

void
change_set_add_all(ChangeSet *set, const ChangeSet *wider)
{
	change_set_pack(wider, transfer_record, &(TransferContext){set, wider});
}
