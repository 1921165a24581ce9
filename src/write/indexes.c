/*
 * indexes.c
 *	  The indexes of a model's table.
 *
 * Ours end in "_incr" and a hash of their declaration, which tells them from those that the user
 * added, and says whether they are still wanted.
 */
#include "postgres.h"

#include "access/attmap.h"
#include "access/genam.h"
#include "access/table.h"
#include "catalog/index.h"
#include "commands/defrem.h"
#include "common/hashfn.h"
#include "parser/parse_utilcmd.h"
#include "parser/parser.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "catalog/options.h"
#include "catalog/values.h"
#include "util/json.h"
#include "write/indexes.h"
#include "write/partition.h"

#define MARK "_incr"
#define HASH_DIGITS 8
#define SUFFIX_SIZE (sizeof(MARK) - 1 + HASH_DIGITS)

typedef struct Fragment
{
	const char *sql;
	List *statements;
} Fragment;

static IndexElem *
column_element(char *name)
{
	IndexElem *element = makeNode(IndexElem);

	element->name = name;
	return element;
}

static IndexStmt *
make_index(const Recipe *recipe, const char *declaration)
{
	IndexStmt *index = makeNode(IndexStmt);
	uint32 hash = hash_bytes((const unsigned char *) declaration, (int) strlen(declaration));

	index->accessMethod = DEFAULT_INDEX_TYPE;
	index->idxname =
		makeObjectName(recipe->model->name, NULL,
					   psprintf("%s%0*x", &MARK[1], HASH_DIGITS,
								hash_combine(hash, hash_bytes_uint32(recipe->model->identity))));
	return index;
}

static IndexStmt *
index_on_columns(const Recipe *recipe, const List *columns, bool unique)
{
	TupleDesc desc = recipe->query->columns;
	IndexStmt *index = make_index(
		recipe, psprintf("%s (%s)", unique ? "key" : "look-up", sql_column_names(desc, columns)));
	const ListCell *cell;

	index->unique = index->nulls_not_distinct = unique;
	foreach (cell, columns)
		index->indexParams =
			lappend(index->indexParams,
					column_element(NameStr(TupleDescAttr(desc, lfirst_int(cell) - 1)->attname)));
	return index;
}

static void
parse_fragment(void *arg)
{
	Fragment *fragment = arg;

	fragment->statements = raw_parser(fragment->sql, RAW_PARSE_DEFAULT);
}

/* A piece of a user's text, parsed alone so that it cannot be more than that piece; or NULL. */
static IndexStmt *
parse_piece(const char *sql)
{
	Fragment fragment = {sql, NIL};
	IndexStmt *index;

	if (scope_attempt(parse_fragment, &fragment) != NULL || list_length(fragment.statements) != 1)
		return NULL;
	index = castNode(IndexStmt, linitial_node(RawStmt, fragment.statements)->stmt);
	return index->indexIncludingParams || index->options || index->tableSpace ? NULL : index;
}

static void
reject_piece(const char *field, const char *text)
{
	ereport(ERROR, (errcode(ERRCODE_SYNTAX_ERROR),
					errmsg("invalid \"%s\" in option \"indexes\": %s", field, text),
					errhint("Write it as in CREATE INDEX.")));
}

static List *
parse_columns(const char *text)
{
	IndexStmt *parsed = parse_piece(psprintf("CREATE INDEX ON t (%s\n)", text));

	if (parsed == NULL)
		parsed = parse_piece(psprintf("CREATE INDEX ON t ((%s\n))", text));
	if (parsed == NULL || parsed->whereClause != NULL)
		reject_piece("columns", text);
	return parsed->indexParams;
}

static Node *
parse_condition(const char *text)
{
	IndexStmt *parsed = parse_piece(psprintf("CREATE INDEX ON t (c) WHERE %s", text));

	if (parsed == NULL)
		reject_piece("where", text);
	return parsed->whereClause;
}

static IndexStmt *
declared_index(const Recipe *recipe, JsonbValue *declaration)
{
	IndexStmt *index = make_index(recipe, json_source(declaration));
	const char *condition = json_scalar(json_get(declaration, "where"));
	char *type = json_scalar(json_get(declaration, "type"));
	ListCell *cell;

	index->unique = json_get(declaration, "unique") != NULL;
	if (type != NULL)
		index->accessMethod = type;
	if (condition != NULL)
		index->whereClause = parse_condition(condition);
	foreach (cell, json_items(json_get(declaration, "columns")))
		index->indexParams =
			list_concat(index->indexParams, parse_columns(json_scalar(lfirst(cell))));
	foreach (cell, value_names(json_get(declaration, "include")))
		index->indexIncludingParams =
			lappend(index->indexIncludingParams, column_element(lfirst(cell)));
	return index;
}

static bool
leads(const List *columns, const List *key)
{
	return list_length(columns) <= list_length(key) &&
		   list_difference_int(columns, list_truncate(list_copy(key), list_length(columns))) == NIL;
}

static List *
wanted_indexes(const Recipe *recipe)
{
	List *key = list_copy(recipe->key);
	List *looked_up = recipe->slice;
	List *indexes = NIL;
	ListCell *cell;

	if (key != NIL && partition_wanted(recipe))
		key = list_append_unique_int(key, partition_column(recipe));
	if (key != NIL)
		indexes = lappend(indexes, index_on_columns(recipe, key, true));

	if (recipe->calendar != NULL && !partition_wanted(recipe))
		looked_up = list_make1_int(recipe->time.column);
	if (looked_up != NIL && !leads(looked_up, key))
		indexes = lappend(indexes, index_on_columns(recipe, looked_up, false));

	foreach (cell, json_items(option_value(recipe->model, "indexes")))
		indexes = list_append_unique(indexes, declared_index(recipe, lfirst(cell)));
	return indexes;
}

static void
check_elements(const Recipe *recipe, const List *elements)
{
	const ListCell *cell;

	foreach (cell, elements)
	{
		const IndexElem *element = lfirst(cell);

		if (element->name != NULL)
			(void) recipe_column(recipe, "index", element->name);
	}
}

void
indexes_check(const Recipe *recipe)
{
	ListCell *cell;

	foreach (cell, wanted_indexes(recipe))
	{
		const IndexStmt *index = lfirst(cell);

		(void) get_index_am_oid(index->accessMethod, false);
		check_elements(recipe, index->indexParams);
		check_elements(recipe, index->indexIncludingParams);
	}
}

/* The mark and the hash that a name of ours ends in; NULL if it is not ours. */
static const char *
own_suffix(const char *name)
{
	const char *suffix = name + Max(strlen(name), SUFFIX_SIZE) - SUFFIX_SIZE;

	return strncmp(suffix, MARK, strlen(MARK)) == 0 &&
				   strspn(suffix + strlen(MARK), "0123456789abcdef") == HASH_DIGITS
			   ? suffix
			   : NULL;
}

static List *
index_list(Oid relid)
{
	Relation table = table_open(relid, AccessShareLock);
	List *indexes = RelationGetIndexList(table);

	table_close(table, NoLock);
	return indexes;
}

/* Drop our indexes that are not wanted, and return the wanted ones that are missing. */
static List *
drop_unwanted(Oid relid, List *wanted)
{
	ListCell *existing;

	foreach (existing, index_list(relid))
	{
		const char *suffix = own_suffix(get_rel_name(lfirst_oid(existing)));
		bool keep = suffix == NULL;
		ListCell *cell;

		foreach (cell, wanted)
		{
			if (suffix != NULL &&
				strcmp(own_suffix(((IndexStmt *) lfirst(cell))->idxname), suffix) == 0)
			{
				wanted = foreach_delete_current(wanted, cell);
				keep = true;
			}
		}
		if (keep)
			continue;
		scope_lock_politely(relid, AccessExclusiveLock);
		sql_run(psprintf("DROP INDEX %s", sql_relation_name(lfirst_oid(existing))), NULL);
	}
	return wanted;
}

static void
create_index(void *index)
{
	sql_run_utility(index, "CREATE INDEX");
}

bool
indexes_sync(const Recipe *recipe, bool *postponed)
{
	Oid relid = recipe->model->relid;
	List *before = index_list(relid);
	ListCell *cell;

	foreach (cell, drop_unwanted(relid, wanted_indexes(recipe)))
	{
		IndexStmt *index = lfirst(cell);
		ErrorData *error;

		index->relation = sql_relation_var(relid);
		error = scope_attempt(create_index, index);
		if (error == NULL)
			continue;
		/* The position is in a text that the user never wrote. */
		error->cursorpos = 0;
		if (postponed == NULL || error->sqlerrcode != ERRCODE_UNIQUE_VIOLATION)
			ReThrowError(error);
		*postponed = true;
	}
	return !equal(before, index_list(relid));
}

static AttrMap *
map_columns(Oid parent, Oid partition)
{
	Relation table = table_open(parent, AccessShareLock);
	TupleDesc desc = RelationGetDescr(table);
	AttrMap *map = make_attrmap(desc->natts);

	for (int i = 0; i < desc->natts; i++)
		map->attnums[i] = get_attnum(partition, NameStr(TupleDescAttr(desc, i)->attname));
	table_close(table, NoLock);
	return map;
}

/* The server's own choice of name could cut off the partition's time, and so collide. */
static void
create_partition_index(Oid partition, IndexStmt *index, const char *label)
{
	index->relation = sql_relation_var(partition);
	index->idxname = ChooseRelationName(index->relation->relname, NULL, label,
										get_rel_namespace(partition), index->isconstraint);
	create_index(index);
}

void
indexes_build_for_partition(const Recipe *recipe, Oid partition, bool several_batches)
{
	Oid parent = recipe->model->relid;
	AttrMap *map = map_columns(parent, partition);
	AttrNumber time = get_attnum(
		parent, NameStr(TupleDescAttr(recipe->query->columns, recipe->time.column - 1)->attname));
	bool needs_time_index = several_batches;
	ListCell *cell;

	foreach (cell, index_list(parent))
	{
		Relation source = index_open(lfirst_oid(cell), AccessShareLock);
		IndexStmt *index = generateClonedIndexStmt(NULL, source, map, NULL);

		if (source->rd_index->indkey.values[0] == time && index->whereClause == NULL)
			needs_time_index = false;
		index_close(source, NoLock);
		create_partition_index(partition, index, "idx");
	}
	if (needs_time_index)
		create_partition_index(partition,
							   index_on_columns(recipe, list_make1_int(recipe->time.column), false),
							   "time");
}
