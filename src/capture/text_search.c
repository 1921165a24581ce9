/*
 * text_search.c
 *	  The state of the text search configurations that any query may use.
 *
 * Every run asks for it, so it is kept until the catalogs change.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/transam.h"
#include "catalog/pg_ts_config_map.h"
#include "catalog/pg_ts_dict.h"
#include "tsearch/ts_cache.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/syscache.h"

#include "capture/catalog_digest.h"
#include "capture/text_search.h"

static uint64 invalidations = 1;

static void
count_invalidation(Datum arg, int cache, uint32 hash)
{
	invalidations++;
}

static uint64
digest_mapping(const FormData_pg_ts_config_map *mapping)
{
	HeapTuple dictionary = SearchSysCache1(TSDICTOID, ObjectIdGetDatum(mapping->mapdict));
	uint64 digest = digest_number(mapping->mapcfg, mapping->mapdict);
	bool isnull;
	Datum options;

	digest = digest_number(digest_number(digest, mapping->maptokentype), mapping->mapseqno);
	if (!HeapTupleIsValid(dictionary))
		return digest;
	options = SysCacheGetAttr(TSDICTOID, dictionary, Anum_pg_ts_dict_dictinitoption, &isnull);
	if (!isnull)
		digest = digest_text(digest, TextDatumGetCString(options));
	ReleaseSysCache(dictionary);
	return digest;
}

static uint64
digest_mappings(Oid default_configuration)
{
	Relation catalog = table_open(TSConfigMapRelationId, AccessShareLock);
	SysScanDesc scan = systable_beginscan(catalog, InvalidOid, false, NULL, 0, NULL);
	uint64 digest = 0;
	HeapTuple row;

	while ((row = systable_getnext(scan)) != NULL)
	{
		Form_pg_ts_config_map mapping = (Form_pg_ts_config_map) GETSTRUCT(row);

		if (mapping->mapcfg < FirstNormalObjectId || mapping->mapcfg == default_configuration)
			digest += digest_mapping(mapping);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return digest;
}

uint64
text_search_digest(void)
{
	static bool registered;
	static uint64 digest;
	static uint64 made_at;
	static Oid made_for;
	Oid default_configuration = getTSCurrentConfig(false);
	uint64 now = invalidations;

	if (!registered)
	{
		CacheRegisterSyscacheCallback(TSCONFIGMAP, count_invalidation, 0);
		CacheRegisterSyscacheCallback(TSDICTOID, count_invalidation, 0);
		registered = true;
	}
	if (made_at != now || made_for != default_configuration)
	{
		digest = digest_mappings(default_configuration);
		made_at = now;
		made_for = default_configuration;
	}
	return digest;
}
