/*
 * owner_settings.c
 *	  The settings that a new session of a model's owner would have.
 *
 * A caller's own values come from SET, from its connection, and from ALTER ROLE, which also reaches
 * the workers that log in as it.  Which settings count is decided by the server's own groups, so
 * that those of a new release, of other extensions and of applications are covered.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_db_role_setting.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/guc_tables.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#include "util/compat.h"
#include "util/owner_settings.h"

typedef struct StoredSetting
{
	char *name;
	char *value;
} StoredSetting;

/* Parts of the names of settings that are in those groups, but cannot change a result. */
static const char *const work_settings[] = {
	"_timeout", "transaction_", "client_", "tablespace", "vacuum_", "gin_pending_", "restrict_",
};

/* Citus sets its own during a statement. */
static const char *const work_prefixes[] = {"incr.", "citus."};

static bool
is_work_setting(const char *name)
{
	bool is_custom = strchr(name, '.') != NULL;

	for (size_t i = 0; !is_custom && i < lengthof(work_settings); i++)
	{
		if (strstr(name, work_settings[i]) != NULL)
			return true;
	}
	for (size_t i = 0; is_custom && i < lengthof(work_prefixes); i++)
	{
		if (pg_strncasecmp(name, work_prefixes[i], strlen(work_prefixes[i])) == 0)
			return true;
	}
	return false;
}

/* Of a superuser's settings, which are mostly about logging, one decides which triggers fire. */
static bool
can_change_result(const struct config_generic *setting)
{
	switch (setting->group)
	{
		case CLIENT_CONN_STATEMENT:
		case CLIENT_CONN_LOCALE:
		case CLIENT_CONN_OTHER:
		case COMPAT_OPTIONS_PREVIOUS:
		case CUSTOM_OPTIONS:
			return setting->context == PGC_USERSET
					   ? !is_work_setting(setting->name)
					   : strcmp(setting->name, "session_replication_role") == 0;
		default:
			return false;
	}
}

static StoredSetting *
find_stored(const List *settings, const char *name)
{
	const ListCell *cell;

	foreach (cell, settings)
	{
		if (pg_strcasecmp(((StoredSetting *) lfirst(cell))->name, name) == 0)
			return lfirst(cell);
	}
	return NULL;
}

static List *
add_stored(List *settings, HeapTuple row, TupleDesc columns)
{
	bool isnull;
	Datum array = heap_getattr(row, Anum_pg_db_role_setting_setconfig, columns, &isnull);
	Datum *items;
	int count = 0;

	if (!isnull)
		deconstruct_array(DatumGetArrayTypeP(array), TEXTOID, -1, false, TYPALIGN_INT, &items, NULL,
						  &count);
	for (int i = 0; i < count; i++)
	{
		StoredSetting *setting = palloc(sizeof(StoredSetting));

		ParseLongOption(TextDatumGetCString(items[i]), &setting->name, &setting->value);
		if (setting->value != NULL && find_stored(settings, setting->name) == NULL)
			settings = lappend(settings, setting);
	}
	return settings;
}

/* What ALTER ROLE and ALTER DATABASE give the current user, in the order of a login. */
static List *
read_stored(void)
{
	const Oid scopes[][2] = {{MyDatabaseId, GetUserId()},
							 {InvalidOid, GetUserId()},
							 {MyDatabaseId, InvalidOid},
							 {InvalidOid, InvalidOid}};
	Relation catalog = table_open(DbRoleSettingRelationId, AccessShareLock);
	List *settings = NIL;

	for (size_t i = 0; i < lengthof(scopes); i++)
	{
		ScanKeyData keys[2];
		SysScanDesc scan;
		HeapTuple row;

		ScanKeyInit(&keys[0], Anum_pg_db_role_setting_setdatabase, BTEqualStrategyNumber, F_OIDEQ,
					ObjectIdGetDatum(scopes[i][0]));
		ScanKeyInit(&keys[1], Anum_pg_db_role_setting_setrole, BTEqualStrategyNumber, F_OIDEQ,
					ObjectIdGetDatum(scopes[i][1]));
		scan = systable_beginscan(catalog, DbRoleSettingDatidRolidIndexId, true, NULL, 2, keys);
		if ((row = systable_getnext(scan)) != NULL)
			settings = add_stored(settings, row, RelationGetDescr(catalog));
		systable_endscan(scan);
	}
	table_close(catalog, AccessShareLock);
	return settings;
}

/* The value in the server's files, or NULL.  A session forgets it once its login has given one. */
static const char *
file_value(const char *name)
{
	static MemoryContext file_context;
	static TimestampTz read_for;
	static ConfigVariable *lines;
	const char *value = NULL;

	if (file_context == NULL)
		file_context =
			AllocSetContextCreate(TopMemoryContext, "incrmodel settings", ALLOCSET_SMALL_SIZES);
	if (read_for != PgReloadTime)
	{
		MemoryContext context = MemoryContextSwitchTo(file_context);
		ConfigVariable *last = NULL;

		lines = NULL;
		MemoryContextReset(file_context);
		(void) ParseConfigFile(ConfigFileName, false, NULL, 0, 0, DEBUG1, &lines, &last);
		(void) ParseConfigFile(PG_AUTOCONF_FILENAME, false, NULL, 0, 0, DEBUG1, &lines, &last);
		MemoryContextSwitchTo(context);
		read_for = PgReloadTime;
	}
	for (const ConfigVariable *line = lines; line != NULL; line = line->next)
	{
		if (line->name != NULL && pg_strcasecmp(line->name, name) == 0)
			value = line->value;
	}
	return value;
}

static const char *
built_in_value(struct config_generic *setting)
{
	switch (setting->vartype)
	{
		case PGC_BOOL:
			return ((struct config_bool *) setting)->boot_val ? "on" : "off";
		case PGC_INT:
			return psprintf("%d", ((struct config_int *) setting)->boot_val);
		case PGC_REAL:
			return psprintf("%.17g", ((struct config_real *) setting)->boot_val);
		case PGC_ENUM:
			return config_enum_lookup_by_value((struct config_enum *) setting,
											   ((struct config_enum *) setting)->boot_val);
		case PGC_STRING:
			break;
	}
	if (((struct config_string *) setting)->boot_val != NULL)
		return ((struct config_string *) setting)->boot_val;

	/* The server gives this one its default only when it starts. */
	return strcmp(setting->name, "timezone_abbreviations") == 0 ? "Default" : "";
}

/* NULL if RESET gives it. */
static const char *
server_value(struct config_generic *setting)
{
	const char *value;

	if (setting->reset_source < PGC_S_GLOBAL)
		return NULL;
	value = file_value(setting->name);
	return value != NULL ? value : built_in_value(setting);
}

/* As at a login, the value counts as an administrator's, and an invalid one is skipped. */
static void
set_for_scope(const char *name, const char *value)
{
	(void) set_config_option(name, value, PGC_SUSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, DEBUG1,
							 false);
}

void
owner_settings_apply(bool (*is_set_later)(const char *name))
{
	List *stored = read_stored();
	List *wanted = NIL;
	int count;
	struct config_generic **settings = guc_list_variables(&count);
	ListCell *cell;

	/* Setting one may move the array, so they are collected first. */
	for (int i = 0; i < count; i++)
	{
		struct config_generic *setting = settings[i];
		StoredSetting *value = stored != NIL ? find_stored(stored, setting->name) : NULL;

		if (value != NULL)
			stored = list_delete_ptr(stored, value);
		if ((value == NULL && setting->source < PGC_S_GLOBAL) || !can_change_result(setting) ||
			is_set_later(setting->name))
			continue;
		if (value == NULL)
		{
			value = palloc(sizeof(StoredSetting));
			*value =
				(StoredSetting){pstrdup(setting->name), unconstify(char *, server_value(setting))};
		}
		wanted = lappend(wanted, value);
	}

	/* What is left are custom variables that this session has never had. */
	foreach (cell, stored)
	{
		const char *name = ((StoredSetting *) lfirst(cell))->name;

		if (strchr(name, '.') != NULL && !is_work_setting(name))
			wanted = lappend(wanted, lfirst(cell));
	}
	foreach (cell, wanted)
		set_for_scope(((StoredSetting *) lfirst(cell))->name,
					  ((StoredSetting *) lfirst(cell))->value);
}

bool
owner_settings_lack(const char *name)
{
	return (GetConfigOptionFlags(name, true) & GUC_CUSTOM_PLACEHOLDER) != 0 &&
		   *GetConfigOptionByName(name, NULL, false) == '\0' &&
		   find_stored(read_stored(), name) == NULL && file_value(name) == NULL;
}
