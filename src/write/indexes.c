/*
 * indexes.c
 *	  The indexes of a model's table.
 *
 * The name of one of ours ends in its tag: "_incr" and a hash of its declaration.  That tells it
 * from those that the user added, and says whether it is still wanted.
 */
#include "postgres.h"

#include "access/attmap.h"
#include "access/genam.h"
#include "access/table.h"
#include "catalog/index.h"
#include "commands/defrem.h"
#include "common/hashfn.h"
#include "parser/parse_utilcmd.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "analyze/history_recipe.h"
#include "catalog/options.h"
#include "catalog/values.h"
#include "util/citus.h"
#include "util/json.h"
#include "util/text.h"
#include "write/cluster.h"
#include "write/distribution.h"
#include "write/indexes.h"
#include "write/partition.h"
#include "write/screen.h"

#define MARK "_incr"
#define HASH_DIGITS 8
#define TAG_SIZE (sizeof(MARK) - 1 + HASH_DIGITS)

typedef struct WantedIndex
{
	IndexStmt *statement;
	char *tag;
	char *title; /* for messages: what the user calls it */
	bool needed; /* by the strategy */
} WantedIndex;

static IndexElem *
column_element(char *name)
{
	IndexElem *element = makeNode(IndexElem);

	element->name = name;
	return element;
}

static WantedIndex *
make_index(const Recipe *recipe, const char *declaration)
{
	WantedIndex *index = palloc0(sizeof(WantedIndex));
	uint32 hash = hash_bytes((const unsigned char *) declaration, (int) strlen(declaration));

	index->statement = makeNode(IndexStmt);
	index->statement->accessMethod = DEFAULT_INDEX_TYPE;
	index->tag = psprintf(MARK "%0*x", HASH_DIGITS,
						  hash_combine(hash, hash_bytes_uint32(recipe->model->identity)));
	return index;
}

/* names is a list of C strings. */
static WantedIndex *
index_on_names(const Recipe *recipe, const char *purpose, const List *names)
{
	const char *columns = text_join(names, ", ");
	WantedIndex *index = make_index(recipe, psprintf("%s (%s)", purpose, columns));
	const ListCell *cell;

	index->title = psprintf("the %s index on (%s)", purpose, columns);
	foreach (cell, names)
		index->statement->indexParams =
			lappend(index->statement->indexParams, column_element(lfirst(cell)));
	return index;
}

static WantedIndex *
needed_index(const Recipe *recipe, const List *columns, bool unique)
{
	TupleDesc desc = recipe->query->columns;
	List *names = NIL;
	WantedIndex *index;
	const ListCell *cell;

	foreach (cell, columns)
		names = lappend(names, NameStr(TupleDescAttr(desc, lfirst_int(cell) - 1)->attname));
	index = index_on_names(recipe, unique ? "unique_key" : "look-up", names);
	index->statement->unique = index->statement->nulls_not_distinct = unique;
	index->needed = true;
	return index;
}

/* A piece of a user's text, parsed alone so that it cannot be more than that piece; or NULL. */
static IndexStmt *
parse_piece(const char *sql)
{
	IndexStmt *index = castNode(IndexStmt, comparison_parse(sql));

	if (index == NULL || index->indexIncludingParams || index->options || index->tableSpace)
		return NULL;
	return index;
}

static void __attribute__((noreturn)) reject_piece(const char *field, const char *text)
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

static WantedIndex *
declared_index(const Recipe *recipe, JsonbValue *declaration)
{
	WantedIndex *wanted = make_index(recipe, json_source(declaration));
	IndexStmt *index = wanted->statement;
	const char *condition = json_scalar(json_get(declaration, "where"));
	char *type = json_scalar(json_get(declaration, "type"));
	List *columns = NIL;
	ListCell *cell;

	index->unique = json_get(declaration, "unique") != NULL;
	if (type != NULL)
		index->accessMethod = type;
	if (condition != NULL)
		index->whereClause = parse_condition(condition);
	foreach (cell, json_items(json_get(declaration, "columns")))
	{
		columns = lappend(columns, json_scalar(lfirst(cell)));
		index->indexParams = list_concat(index->indexParams, parse_columns(llast(columns)));
	}
	foreach (cell, value_names(json_get(declaration, "include")))
		index->indexIncludingParams =
			lappend(index->indexIncludingParams, column_element(lfirst(cell)));

	wanted->title = psprintf("the %s%s%sindex on (%s)%s%s", index->unique ? "unique " : "",
							 type ? type : "", type ? " " : "", text_join(columns, ", "),
							 condition ? " where " : "", condition ? condition : "");
	return wanted;
}

static bool
leads(const List *columns, const List *key)
{
	return list_length(columns) <= list_length(key) &&
		   list_difference_int(columns, list_truncate(list_copy(key), list_length(columns))) == NIL;
}

/* A snapshot has one open version of a key. */
static WantedIndex *
open_versions_index(const Recipe *recipe)
{
	const char *end = quote_identifier(NameStr(recipe->history->meta[META_VALID_TO]->attname));
	const char *open_end = option_text(recipe->model, "valid_to_current");
	const char *condition = open_end != NULL ? psprintf("%s OPERATOR(pg_catalog.=) %s", end,
														quote_literal_cstr(open_end))
											 : psprintf("%s IS NULL", end);
	WantedIndex *index = needed_index(recipe, recipe->history->key, true);

	index->statement->whereClause = parse_condition(condition);
	index->tag = make_index(recipe, psprintf("%s %s", index->tag, condition))->tag;
	return index;
}

/* A B-tree refuses a value of more than a third of a page. */
static bool
fits_btree(Form_pg_attribute column)
{
	int32 size = column->attlen > 0 ? column->attlen
									: type_maximum_size(column->atttypid, column->atttypmod);

	return get_typstorage(column->atttypid) == TYPSTORAGE_MAIN || (size > 0 && size <= BLCKSZ / 16);
}

/*
 * Nobody asked for an index on a slice that lineage chose, so it must not refuse a row.  A radix
 * tree takes text of any length; it compares bytes.
 */
static List *
inferred_slice_indexes(const Recipe *recipe)
{
	List *fitting = NIL;
	List *indexes = NIL;
	ListCell *cell;

	foreach (cell, recipe->slice)
	{
		int number = lfirst_int(cell);
		Form_pg_attribute column = TupleDescAttr(recipe->query->columns, number - 1);

		if (fits_btree(column))
			fitting = lappend_int(fitting, number);
		else if ((column->atttypid == TEXTOID || column->atttypid == VARCHAROID) &&
				 get_collation_isdeterministic(column->attcollation))
		{
			WantedIndex *index = needed_index(recipe, list_make1_int(number), false);

			index->statement->accessMethod = "spgist";
			index->tag = make_index(recipe, psprintf("%s spgist", index->tag))->tag;
			indexes = lappend(indexes, index);
		}
	}
	if (fitting != NIL && !leads(fitting, recipe->key))
		indexes = lappend(indexes, needed_index(recipe, fitting, false));
	return indexes;
}

static List *
needed_indexes(const Recipe *recipe)
{
	List *key = list_copy(recipe->key);
	List *looked_up = recipe->slice;
	List *indexes = NIL;

	if (key != NIL && partition_wanted(recipe))
		key = list_append_unique_int(key, partition_column(recipe));
	if (key != NIL)
		indexes = lappend(indexes, needed_index(recipe, key, true));
	if (recipe->model->strategy == STRATEGY_SNAPSHOT && !partition_wanted(recipe))
		indexes = lappend(indexes, open_versions_index(recipe));

	if (recipe->calendar != NULL && !partition_wanted(recipe))
		looked_up = list_make1_int(recipe->time.column);
	if (looked_up == NIL || leads(looked_up, key))
		return indexes;
	if (recipe_slice_is_inferred(recipe))
		return list_concat(indexes, inferred_slice_indexes(recipe));
	return lappend(indexes, needed_index(recipe, looked_up, false));
}

static WantedIndex *
find_wanted(const List *indexes, const char *tag)
{
	const ListCell *cell;

	foreach (cell, indexes)
	{
		if (strcmp(((WantedIndex *) lfirst(cell))->tag, tag) == 0)
			return lfirst(cell);
	}
	return NULL;
}

/* One of the indexes that has the order of these columns, or else a new one; NULL with none. */
static WantedIndex *
index_in_order(const Recipe *recipe, const List *indexes, const char *purpose, const List *names)
{
	WantedIndex *own;
	const ListCell *cell;

	if (names == NIL)
		return NULL;
	own = index_on_names(recipe, purpose, names);
	foreach (cell, indexes)
	{
		const IndexStmt *other = ((WantedIndex *) lfirst(cell))->statement;

		if (other->whereClause == NULL && strcmp(other->accessMethod, DEFAULT_INDEX_TYPE) == 0 &&
			equal(list_truncate(list_copy(other->indexParams), list_length(names)),
				  own->statement->indexParams))
			return lfirst(cell);
	}
	return own;
}

static WantedIndex *
cluster_index(const Recipe *recipe, const List *indexes)
{
	return index_in_order(recipe, indexes, "cluster_by", option_names(recipe->model, "cluster_by"));
}

/* A unique test looks the values of a slice up in the rest of the table. */
static List *
add_test_indexes(const Recipe *recipe, List *indexes)
{
	ListCell *cell;

	foreach (cell, data_tests_of(recipe->model))
	{
		const DataTest *test = lfirst(cell);

		if (screen_needs_look_up(recipe, test))
			indexes = list_append_unique_ptr(
				indexes, index_in_order(recipe, indexes, "unique test", test->columns));
	}
	return indexes;
}

static List *
wanted_indexes(const Recipe *recipe)
{
	List *indexes = needed_indexes(recipe);
	WantedIndex *index;
	ListCell *cell;

	foreach (cell, json_items(option_value(recipe->model, "indexes")))
	{
		index = declared_index(recipe, lfirst(cell));
		if (find_wanted(indexes, index->tag) == NULL)
			indexes = lappend(indexes, index);
	}
	indexes = add_test_indexes(recipe, indexes);
	index = cluster_index(recipe, indexes);
	return index != NULL ? list_append_unique_ptr(indexes, index) : indexes;
}

char *
indexes_cluster_tag(const Recipe *recipe)
{
	if (option_value(recipe->model, "cluster_by") == NULL)
		return NULL;
	return cluster_index(recipe, wanted_indexes(recipe))->tag;
}

/* Returns the names (String) of those that are bare columns. */
static List *
check_elements(const Recipe *recipe, const List *elements)
{
	List *names = NIL;
	const ListCell *cell;

	foreach (cell, elements)
	{
		const IndexElem *element = lfirst(cell);

		comparison_check_expression(recipe, "index", element->expr);
		if (element->name == NULL)
			continue;
		comparison_check_column(recipe, "index", element->name);
		names = lappend(names, makeString(element->name));
	}
	return names;
}

void
indexes_check(const Recipe *recipe)
{
	ListCell *cell;

	foreach (cell, option_names(recipe->model, "cluster_by"))
		comparison_check_column(recipe, "cluster_by", lfirst(cell));
	foreach (cell, wanted_indexes(recipe))
	{
		const WantedIndex *wanted = lfirst(cell);
		const IndexStmt *index = wanted->statement;
		List *names = check_elements(recipe, index->indexParams);

		(void) get_index_am_oid(index->accessMethod, false);
		(void) check_elements(recipe, index->indexIncludingParams);
		comparison_check_expression(recipe, "index", index->whereClause);
		if (index->unique)
			comparison_check_unique(recipe, wanted->title, names);
	}
}

/* NULL if the index is not ours. */
static const char *
tag_of(Oid index)
{
	const char *name = get_rel_name(index);
	const char *tag = name != NULL ? name + Max(strlen(name), TAG_SIZE) - TAG_SIZE : "";

	return strncmp(tag, MARK, strlen(MARK)) == 0 &&
				   strspn(tag + strlen(MARK), "0123456789abcdef") == HASH_DIGITS
			   ? tag
			   : NULL;
}

bool
indexes_own(Oid index)
{
	return tag_of(index) != NULL;
}

static List *
index_list(Oid relid)
{
	Relation table = table_open(relid, AccessShareLock);
	List *indexes = RelationGetIndexList(table);

	table_close(table, NoLock);
	return indexes;
}

Oid
indexes_find(Oid relid, const char *tag)
{
	ListCell *cell;

	foreach (cell, index_list(relid))
	{
		const char *own = tag_of(lfirst_oid(cell));

		if (own != NULL && strcmp(own, tag) == 0)
			return lfirst_oid(cell);
	}
	return InvalidOid;
}

/* Its definition, without its name or its table's, which may change. */
static char *
describe(Oid index)
{
	const char *sql =
		TextDatumGetCString(DirectFunctionCall1(pg_get_indexdef, ObjectIdGetDatum(index)));
	const char *head = psprintf(" %s USING ", sql_relation_name(IndexGetRelation(index, false)));
	const char *found = strstr(sql, head);
	const char *method = found != NULL ? found + strlen(head) : sql;
	const char *rest = method + strcspn(method, "(");
	const char *type = pnstrdup(method, rest - method);

	return psprintf("the %s%sindex on %s", strstr(sql, "CREATE UNIQUE") == sql ? "unique " : "",
					strcmp(type, DEFAULT_INDEX_TYPE " ") != 0 ? type : "", rest);
}

static Applied
record_of(AppliedKind kind, Oid index)
{
	return (Applied){kind,
					 tag_of(index),
					 describe(index),
					 get_rel_name(index),
					 index,
					 IndexGetRelation(index, false)};
}

static void
drop_index(const Recipe *recipe, Adjustment *adjustment)
{
	adjust_lock(recipe->model->relid, AccessExclusiveLock);
	sql_run(psprintf("DROP INDEX %s", sql_relation_name(adjustment->obsolete)), NULL);
}

/* The name is in the error for a duplicate, so it says what the index is on. */
static void
create_index(const Recipe *recipe, Adjustment *adjustment)
{
	Oid relid = recipe->model->relid;
	const WantedIndex *wanted = adjustment->subject;
	IndexStmt *index = wanted->statement;
	const char *first = linitial_node(IndexElem, index->indexParams)->name;

	if (OidIsValid(adjustment->obsolete))
		drop_index(recipe, adjustment);
	index->relation = sql_relation_var(relid);
	index->idxname = makeObjectName(
		index->relation->relname, wanted->needed && index->unique ? "key" : first, &wanted->tag[1]);
	adjust_lock(relid, ShareLock);
	if (citus_manages(relid))
		distribution_create_index(relid, index);
	else
		sql_run_utility((Node *) index, "CREATE INDEX");
	adjustment->record = record_of(adjustment->record.kind, indexes_find(relid, wanted->tag));
}

static void
compare_index(Comparison *comparison, WantedIndex *wanted)
{
	AppliedKind kind = wanted->needed ? APPLIED_NEEDED_INDEX : APPLIED_INDEX;
	const Applied *old = comparison_claim(comparison, kind, wanted->tag);
	Oid found = indexes_find(comparison->relid, wanted->tag);

	if (!OidIsValid(found) || !get_index_isvalid(found) ||
		(old != NULL && !comparison_is_intact(comparison, old, found, describe)))
		comparison_add(
			comparison, old,
			(Adjustment){.phrase = psprintf("%s %s", found ? "rebuild" : "create", wanted->title),
						 .needed = wanted->needed,
						 .make = create_index,
						 .subject = wanted,
						 .obsolete = found,
						 .record = {kind, wanted->tag}});
	else if (old == NULL || old->object != found || old->relation != comparison->relid)
		comparison_add(comparison, old, (Adjustment){.record = record_of(kind, found)});
}

static void
retire_index(Comparison *comparison, Oid index)
{
	const char *tag = tag_of(index);
	const Applied *declared = comparison_claim(comparison, APPLIED_INDEX, tag);

	comparison_add(
		comparison, declared,
		(Adjustment){.phrase = psprintf("drop %s", describe(index)),
					 .needed = declared == NULL,
					 .make = drop_index,
					 .obsolete = index,
					 .record = {declared != NULL ? APPLIED_INDEX : APPLIED_NEEDED_INDEX, tag}});
}

void
indexes_compare(Comparison *comparison)
{
	List *wanted = wanted_indexes(comparison->recipe);
	ListCell *cell;

	foreach (cell, wanted)
		compare_index(comparison, lfirst(cell));
	foreach (cell, index_list(comparison->relid))
	{
		const char *tag = tag_of(lfirst_oid(cell));

		if (tag != NULL && find_wanted(wanted, tag) == NULL)
			retire_index(comparison, lfirst_oid(cell));
	}
	foreach (cell, list_concat(comparison_claim_rest(comparison, APPLIED_INDEX),
							   comparison_claim_rest(comparison, APPLIED_NEEDED_INDEX)))
	{
		const Applied *old = lfirst(cell);

		comparison_add(comparison, old, (Adjustment){.record = {old->kind, old->item}});
	}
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
	sql_run_utility((Node *) index, "CREATE INDEX");
}

static AttrNumber
stored_time_column(const Recipe *recipe)
{
	return get_attnum(
		recipe->model->relid,
		NameStr(TupleDescAttr(recipe->query->columns, recipe->time.column - 1)->attname));
}

void
indexes_build_for_partition(const Recipe *recipe, Oid partition, bool several_batches)
{
	Oid parent = recipe->model->relid;
	AttrMap *map = map_columns(parent, partition);
	Oid clustered = cluster_index_for_partition(recipe);
	bool needs_time_index = several_batches;
	ListCell *cell;

	foreach (cell, index_list(parent))
	{
		Relation source = index_open(lfirst_oid(cell), AccessShareLock);
		IndexStmt *index = generateClonedIndexStmt(NULL, source, map, NULL);

		if (needs_time_index && index->whereClause == NULL &&
			source->rd_index->indkey.values[0] == stored_time_column(recipe))
			needs_time_index = false;
		index_close(source, NoLock);
		create_partition_index(partition, index, index->primary ? "pkey" : "idx");
		if (lfirst_oid(cell) == clustered)
			adjust_alter_table(partition, adjust_command(AT_ClusterOn, index->idxname, NULL));
	}
	if (needs_time_index)
		create_partition_index(
			partition, needed_index(recipe, list_make1_int(recipe->time.column), false)->statement,
			"time");
}
