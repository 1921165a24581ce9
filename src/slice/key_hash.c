/*
 * key_hash.c
 *	  Hashes of keys that can be stored.
 *
 * A base type's own hash function is used, as for hash partitions, so equal keys have equal hashes.
 * That of an enum goes by an OID, which a restore changes.  So an enum, a type that could hold one,
 * and a type with no hash function are hashed by their text.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/typcache.h"

#include "slice/key_hash.h"
#include "util/strings.h"

typedef struct HashedColumn
{
	AttrNumber attnum;
	Oid collation;
	bool by_text;
	FmgrInfo function; /* for the hash, or for the text */
} HashedColumn;

struct KeyHasher
{
	MemoryContext scratch;
	int count;
	HashedColumn columns[FLEXIBLE_ARRAY_MEMBER];
};

static void
set_up_column(HashedColumn *hashed, Form_pg_attribute column)
{
	Oid type = getBaseType(column->atttypid);
	Oid function = lookup_type_cache(type, TYPECACHE_HASH_EXTENDED_PROC)->hash_extended_proc;
	bool is_varlena;

	hashed->collation = column->attcollation;
	hashed->by_text =
		!OidIsValid(function) || get_typtype(type) != TYPTYPE_BASE || type_is_array(type);
	if (hashed->by_text)
		getTypeOutputInfo(type, &function, &is_varlena);
	fmgr_info(function, &hashed->function);
}

KeyHasher *
key_hasher_create(TupleDesc desc, const List *columns)
{
	KeyHasher *hasher =
		palloc(offsetof(KeyHasher, columns) + list_length(columns) * sizeof(HashedColumn));

	hasher->scratch =
		AllocSetContextCreate(CurrentMemoryContext, "incrmodel key hash", ALLOCSET_DEFAULT_SIZES);
	hasher->count = list_length(columns);
	for (int i = 0; i < hasher->count; i++)
	{
		hasher->columns[i].attnum = (AttrNumber) list_nth_int(columns, i);
		set_up_column(&hasher->columns[i], TupleDescAttr(desc, hasher->columns[i].attnum - 1));
	}
	return hasher;
}

static uint64
hash_value(HashedColumn *column, Datum value, uint64 seed)
{
	if (column->by_text)
		return text_hash(OutputFunctionCall(&column->function, value), seed);
	return DatumGetUInt64(
		FunctionCall2Coll(&column->function, column->collation, value, UInt64GetDatum(seed)));
}

int64
key_hash(KeyHasher *hasher, TupleTableSlot *row)
{
	MemoryContext context = MemoryContextSwitchTo(hasher->scratch);
	uint64 hash = 1;

	for (HashedColumn *column = hasher->columns; column < hasher->columns + hasher->count; column++)
	{
		bool isnull;
		Datum value = slot_getattr(row, column->attnum, &isnull);

		hash = hash_combine64(hash, isnull ? 0 : hash_value(column, value, hash));
	}
	MemoryContextSwitchTo(context);
	MemoryContextReset(hasher->scratch);
	return (int64) hash;
}

int64
key_hash_shape(TupleDesc desc, const List *columns)
{
	uint64 hash = 1;
	const ListCell *cell;

	foreach (cell, columns)
	{
		Form_pg_attribute column = TupleDescAttr(desc, lfirst_int(cell) - 1);

		hash = text_hash(NameStr(column->attname), hash);
		hash = text_hash(format_type_be_qualified(getBaseType(column->atttypid)), hash);
	}
	return (int64) hash;
}
