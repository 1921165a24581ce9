/*
 * index_defs.c
 *	  The indexes that a model's strategy needs, and those that it declares.
 */
#include "postgres.h"

#include "catalog/index.h"
#include "commands/defrem.h"
#include "common/hashfn.h"
#include "utils/lsyscache.h"

#include "analyze/history/compile.h"
#include "catalog/options/parse.h"
#include "relation/config/config_diff.h"
#include "relation/config/index_defs.h"
#include "relation/partition/partition.h"
#include "relation/test_requirements.h"
#include "util/json.h"
#include "util/strings.h"

#define TAG_PREFIX "_incr"
#define HASH_DIGITS 8
#define TAG_SIZE (sizeof(TAG_PREFIX) - 1 + HASH_DIGITS)

static IndexElem *
column_element(char *name)
{
	IndexElem *element = makeNode(IndexElem);

	element->name = name;
	return element;
}

static WantedIndex *
make_index(const CompiledModel *compiled, const char *declaration)
{
	WantedIndex *index = palloc0(sizeof(WantedIndex));
	uint32 hash = hash_bytes((const unsigned char *) declaration, (int) strlen(declaration));

	index->statement = makeNode(IndexStmt);
	index->statement->accessMethod = DEFAULT_INDEX_TYPE;
	index->tag = psprintf(TAG_PREFIX "%0*x", HASH_DIGITS,
						  hash_combine(hash, hash_bytes_uint32(compiled->model->model_id)));
	return index;
}

/* names is a list of C strings. */
static WantedIndex *
index_on_names(const CompiledModel *compiled, const char *purpose, const List *names)
{
	const char *columns = text_join(names, ", ");
	WantedIndex *index = make_index(compiled, psprintf("%s (%s)", purpose, columns));
	const ListCell *cell;

	index->title = psprintf("the %s index on (%s)", purpose, columns);
	foreach (cell, names)
		index->statement->indexParams =
			lappend(index->statement->indexParams, column_element(lfirst(cell)));
	return index;
}

static WantedIndex *
needed_index(const CompiledModel *compiled, const List *columns, bool unique)
{
	TupleDesc desc = compiled->query->columns;
	List *names = NIL;
	WantedIndex *index;
	const ListCell *cell;

	foreach (cell, columns)
		names = lappend(names, NameStr(TupleDescAttr(desc, lfirst_int(cell) - 1)->attname));
	index = index_on_names(compiled, unique ? "unique_key" : "look-up", names);
	index->statement->unique = index->statement->nulls_not_distinct = unique;
	index->needed = true;
	return index;
}

/* A piece of a user's text, parsed alone so that it cannot be more than that piece; or NULL. */
static IndexStmt *
parse_piece(const char *sql)
{
	IndexStmt *index = castNode(IndexStmt, config_diff_parse(sql));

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
declared_index(const CompiledModel *compiled, JsonbValue *declaration)
{
	WantedIndex *wanted = make_index(compiled, json_source(declaration));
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
open_versions_index(const CompiledModel *compiled)
{
	const char *end = quote_identifier(NameStr(compiled->history->meta[META_VALID_TO]->attname));
	const char *open_end = compiled->model->options.valid_to_current;
	const char *condition = open_end != NULL ? psprintf("%s OPERATOR(pg_catalog.=) %s", end,
														quote_literal_cstr(open_end))
											 : psprintf("%s IS NULL", end);
	WantedIndex *index = needed_index(compiled, compiled->history->key, true);

	index->statement->whereClause = parse_condition(condition);
	index->tag = make_index(compiled, psprintf("%s %s", index->tag, condition))->tag;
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
inferred_slice_indexes(const CompiledModel *compiled)
{
	List *fitting = NIL;
	List *indexes = NIL;
	ListCell *cell;

	foreach (cell, compiled->slice)
	{
		int number = lfirst_int(cell);
		Form_pg_attribute column = TupleDescAttr(compiled->query->columns, number - 1);

		if (fits_btree(column))
			fitting = lappend_int(fitting, number);
		else if ((column->atttypid == TEXTOID || column->atttypid == VARCHAROID) &&
				 get_collation_isdeterministic(column->attcollation))
		{
			WantedIndex *index = needed_index(compiled, list_make1_int(number), false);

			index->statement->accessMethod = "spgist";
			index->tag = make_index(compiled, psprintf("%s spgist", index->tag))->tag;
			indexes = lappend(indexes, index);
		}
	}
	if (fitting != NIL && !leads(fitting, compiled->key))
		indexes = lappend(indexes, needed_index(compiled, fitting, false));
	return indexes;
}

static List *
needed_indexes(const CompiledModel *compiled)
{
	List *key = list_copy(compiled->key);
	List *looked_up = compiled->slice;
	List *indexes = NIL;

	if (key != NIL && partition_wanted(compiled))
		key = list_append_unique_int(key, partition_column(compiled));
	if (key != NIL)
		indexes = lappend(indexes, needed_index(compiled, key, true));
	if (compiled->model->strategy->keeps_versions && !partition_wanted(compiled))
		indexes = lappend(indexes, open_versions_index(compiled));

	if (compiled->calendar != NULL && !partition_wanted(compiled))
		looked_up = list_make1_int(compiled->time.column);
	if (looked_up == NIL || leads(looked_up, key))
		return indexes;
	if (compiled_slice_is_inferred(compiled))
		return list_concat(indexes, inferred_slice_indexes(compiled));
	return lappend(indexes, needed_index(compiled, looked_up, false));
}

WantedIndex *
index_defs_find(const List *indexes, const char *tag)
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
index_in_order(const CompiledModel *compiled, const List *indexes, const char *purpose,
			   const List *names)
{
	WantedIndex *own;
	const ListCell *cell;

	if (names == NIL)
		return NULL;
	own = index_on_names(compiled, purpose, names);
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
cluster_index(const CompiledModel *compiled, const List *indexes)
{
	return index_in_order(compiled, indexes, "cluster_by", compiled->model->options.cluster_by);
}

/* A unique test looks the values of a slice up in the rest of the table. */
static List *
add_test_indexes(const CompiledModel *compiled, List *indexes)
{
	ListCell *cell;

	foreach (cell, data_tests_of(compiled->model))
	{
		const DataTest *test = lfirst(cell);

		if (test_before_write_needs_look_up(compiled, test))
			indexes = list_append_unique_ptr(
				indexes, index_in_order(compiled, indexes, "unique test", test->columns));
	}
	return indexes;
}

List *
index_defs_make(const CompiledModel *compiled)
{
	List *indexes = needed_indexes(compiled);
	WantedIndex *index;
	ListCell *cell;

	foreach (cell, json_items(compiled->model->options.indexes))
	{
		index = declared_index(compiled, lfirst(cell));
		if (index_defs_find(indexes, index->tag) == NULL)
			indexes = lappend(indexes, index);
	}
	indexes = add_test_indexes(compiled, indexes);
	index = cluster_index(compiled, indexes);
	return index != NULL ? list_append_unique_ptr(indexes, index) : indexes;
}

char *
index_defs_cluster_tag(const CompiledModel *compiled)
{
	if (compiled->model->options.cluster_by == NIL)
		return NULL;
	return cluster_index(compiled, index_defs_make(compiled))->tag;
}

/* Returns the names (String) of those that are bare columns. */
static List *
check_elements(const CompiledModel *compiled, const List *elements)
{
	List *names = NIL;
	const ListCell *cell;

	foreach (cell, elements)
	{
		const IndexElem *element = lfirst(cell);

		config_diff_check_expression(compiled, "index", element->expr);
		if (element->name == NULL)
			continue;
		config_diff_check_column(compiled, "index", element->name);
		names = lappend(names, makeString(element->name));
	}
	return names;
}

void
index_defs_check(const CompiledModel *compiled)
{
	ListCell *cell;

	foreach (cell, compiled->model->options.cluster_by)
		config_diff_check_column(compiled, "cluster_by", lfirst(cell));
	foreach (cell, index_defs_make(compiled))
	{
		const WantedIndex *wanted = lfirst(cell);
		const IndexStmt *index = wanted->statement;
		List *names = check_elements(compiled, index->indexParams);

		(void) get_index_am_oid(index->accessMethod, false);
		(void) check_elements(compiled, index->indexIncludingParams);
		config_diff_check_expression(compiled, "index", index->whereClause);
		if (index->unique)
			config_diff_check_unique(compiled, wanted->title, names);
	}
}

const char *
index_defs_tag_of(Oid index)
{
	const char *name = get_rel_name(index);
	const char *tag = name != NULL ? name + Max(strlen(name), TAG_SIZE) - TAG_SIZE : "";

	return strncmp(tag, TAG_PREFIX, strlen(TAG_PREFIX)) == 0 &&
				   strspn(tag + strlen(TAG_PREFIX), "0123456789abcdef") == HASH_DIGITS
			   ? tag
			   : NULL;
}

IndexStmt *
index_defs_time_index(const CompiledModel *compiled)
{
	return needed_index(compiled, list_make1_int(compiled->time.column), false)->statement;
}
