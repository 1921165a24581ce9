/*
 * fingerprint_objects.c
 *	  What decides a query's result and does not show in its deparsed text.
 *
 * The text names types, operators, collations and text search configurations without saying what
 * they are, has the columns of a view under the names that they were made with, and ends at a
 * function body that is a string.  Only objects that users made are described.  Saying too much
 * costs one comparison when the object changes, and is never taken for a change of logic.
 *
 * A restore gives the objects other OIDs, so neither those nor an order that follows them counts.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/transam.h"
#include "catalog/namespace.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_cast.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_enum.h"
#include "catalog/pg_language.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_ts_config.h"
#include "catalog/pg_ts_config_map.h"
#include "catalog/pg_ts_dict.h"
#include "catalog/pg_ts_template.h"
#include "common/hashfn.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "parser/scansup.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/typcache.h"
#include "utils/varlena.h"

#include "analyze/fingerprint_objects.h"
#include "analyze/function_body.h"
#include "analyze/macro.h"
#include "lineage/nodes/column_types.h"
#include "lineage/nodes/query_tree.h"
#include "util/compat.h"

#define PATH_SETTING "search_path="

typedef struct Found
{
	uint64 digest; /* the sum of those of the facts */
	const List *described;
	bool as_stored;	 /* a function is described by its row, and not by the deparser */
	List *path;		 /* OIDs of the schemas in which a body may find a function by its bare name */
	List *functions; /* OIDs of those already followed, like the next */
	List *types;
	List *value_types; /* those whose ordering and cast to json have been followed */
	bool has_all_text_search;
} Found;

static bool describe_node(Node *node, void *arg);
static bool follow_function(Oid function, void *arg);
static void describe_type(Found *found, Oid type);

static bool
is_users(Oid object)
{
	return object >= FirstNormalObjectId;
}

char *
referenced_objects_text(int cache, Oid key, AttrNumber column)
{
	HeapTuple row = SearchSysCacheCopy1(cache, ObjectIdGetDatum(key));
	bool isnull = true;
	Datum value = row != NULL ? SysCacheGetAttr(cache, row, column, &isnull) : 0;

	return isnull ? NULL : TextDatumGetCString(value);
}

static void
add_restriction(Found *found, const char *restriction)
{
	found->digest +=
		hash_bytes_extended((const unsigned char *) restriction, (int) strlen(restriction), 0);
}

static void
add_row(Found *found, Oid catalog, HeapTuple row)
{
	TupleDesc columns = lookup_rowtype_tupdesc_copy(get_rel_type_id(catalog), -1);

	add_restriction(found,
					OidOutputFunctionCall(F_RECORD_OUT, heap_copy_tuple_as_datum(row, columns)));
}

static const char *
name_of(Oid catalog, Oid object)
{
	const char *name = getObjectIdentity(&(ObjectAddress){catalog, object}, true);

	return name != NULL ? name : "";
}

/* Only for a rewritten tree, in which the views are subqueries, and are locked. */
static bool
describe_renamed_columns(Node *node, void *found)
{
	const RangeTblEntry *rte = (RangeTblEntry *) node;
	Oid view = IsA(node, RangeTblEntry) ? rte_expanded_view(rte) : InvalidOid;
	ListCell *cell;

	foreach (cell, OidIsValid(view) ? tree_outputs(rte->subquery) : NIL)
	{
		const TargetEntry *output = lfirst(cell);
		const char *name = get_attname(view, output->resno, false);

		if (strcmp(name, output->resname) != 0)
			add_restriction(found, psprintf("%s.%d %s", get_rel_name(view), output->resno, name));
	}
	return false;
}

/* All of its row, since the columns that hold its locale vary with the server's version. */
static void
describe_collation(Found *found, Oid collation)
{
	HeapTuple row =
		is_users(collation) ? SearchSysCacheCopy1(COLLOID, ObjectIdGetDatum(collation)) : NULL;
	Form_pg_collation form;

	if (row == NULL)
		return;
	form = (Form_pg_collation) GETSTRUCT(row);

	/* A restore may change these. */
	form->oid = form->collnamespace = form->collowner = InvalidOid;
	form->collencoding = -1;
	add_row(found, CollationRelationId, row);
}

static int
compare_labels(const ListCell *a, const ListCell *b)
{
	float4 left = ((Form_pg_enum) lfirst(a))->enumsortorder;
	float4 right = ((Form_pg_enum) lfirst(b))->enumsortorder;

	return (left > right) - (left < right);
}

static void
describe_labels(Found *found, const char *name, Oid type)
{
	CatCList *rows = SearchSysCacheList1(ENUMTYPOIDNAME, ObjectIdGetDatum(type));
	List *labels = NIL;
	ListCell *cell;

	for (int i = 0; i < rows->n_members; i++)
		labels = lappend(labels, GETSTRUCT(&rows->members[i]->tuple));
	list_sort(labels, compare_labels);
	foreach (cell, labels)
		add_restriction(found, psprintf("%s %d %s", name, foreach_current_index(cell),
										NameStr(((Form_pg_enum) lfirst(cell))->enumlabel)));
	ReleaseCatCacheList(rows);
}

/* A type that another is made of. */
static void
describe_part(Found *found, const char *place, ColumnType part)
{
	add_restriction(found, psprintf("%s %s %d %s", place, name_of(TypeRelationId, part.type),
									part.typmod, name_of(CollationRelationId, part.collation)));
	describe_collation(found, part.collation);
	describe_type(found, part.type);
}

static void
describe_fields(Found *found, const char *name, Oid type)
{
	TupleDesc fields = lookup_rowtype_tupdesc_copy(type, -1);
	int position = 0;

	for (int i = 0; i < fields->natts; i++)
	{
		Form_pg_attribute field = TupleDescAttr(fields, i);

		if (!field->attisdropped)
			describe_part(found, psprintf("%s %d %s", name, position++, NameStr(field->attname)),
						  column_type_of(field));
	}
}

/* A user's function in C belongs to an extension, and comes and goes with its types. */
static bool
is_users_in_c(Oid function)
{
	HeapTuple row =
		is_users(function) ? SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(function)) : NULL;
	Oid language = row != NULL ? ((Form_pg_proc) GETSTRUCT(row))->prolang : InvalidOid;

	return language == ClanguageId || language == INTERNALlanguageId;
}

static void
follow_implied_function(Found *found, const char *use, Oid function)
{
	if (!is_users(function) || is_users_in_c(function))
		return;
	add_restriction(found, psprintf("%s %s", use, name_of(ProcedureRelationId, function)));
	follow_function(function, found);
}

/* Sorting a value and turning it into json call functions that the query does not name. */
static void
describe_value_type(Found *found, Oid type)
{
	HeapTuple cast;

	check_stack_depth();
	if (!is_users(type) || list_member_oid(found->value_types, type))
		return;
	found->value_types = lappend_oid(found->value_types, type);
	cast = SearchSysCacheCopy2(CASTSOURCETARGET, ObjectIdGetDatum(type), ObjectIdGetDatum(JSONOID));
	if (cast != NULL)
		follow_implied_function(found, "json", ((Form_pg_cast) GETSTRUCT(cast))->castfunc);
	follow_implied_function(found, "order", lookup_type_cache(type, TYPECACHE_CMP_PROC)->cmp_proc);

	describe_value_type(found, getBaseType(type));
	describe_value_type(found, get_element_type(type));
	if (get_typtype(type) == TYPTYPE_COMPOSITE)
	{
		TupleDesc fields = lookup_rowtype_tupdesc_copy(type, -1);

		for (int i = 0; i < fields->natts; i++)
			describe_value_type(found, TupleDescAttr(fields, i)->atttypid);
	}
}

static void
describe_type(Found *found, Oid type)
{
	ColumnType base = {.typmod = -1};
	const char *name;

	check_stack_depth();
	if (!is_users(type) || list_member_oid(found->types, type))
		return;
	found->types = lappend_oid(found->types, type);
	describe_value_type(found, type);
	name = name_of(TypeRelationId, type);
	switch (get_typtype(type))
	{
		case TYPTYPE_ENUM:
			describe_labels(found, name, type);
			break;
		case TYPTYPE_COMPOSITE:
			describe_fields(found, name, type);
			break;
		case TYPTYPE_DOMAIN:
			base.type = getBaseTypeAndTypmod(type, &base.typmod);
			base.collation = get_typcollation(type);
			describe_part(found, name, base);
			break;
		case TYPTYPE_RANGE:
			describe_part(found, name,
						  (ColumnType){get_range_subtype(type), -1, get_range_collation(type)});
			break;
		case TYPTYPE_MULTIRANGE:
			describe_type(found, get_multirange_range(type));
			break;
		default:
			describe_type(found, get_element_type(type));
	}
}

static void
describe_dictionary(Found *found, Oid dictionary)
{
	const char *options;
	Oid template;

	if (!is_users(dictionary))
		return;
	options = referenced_objects_text(TSDICTOID, dictionary, Anum_pg_ts_dict_dictinitoption);
	template =
		GetSysCacheOid1(TSDICTOID, Anum_pg_ts_dict_dicttemplate, ObjectIdGetDatum(dictionary));
	add_restriction(found,
					psprintf("%s %s %s", name_of(TSDictionaryRelationId, dictionary),
							 name_of(TSTemplateRelationId, template), options ? options : ""));
}

static void
describe_text_search(Found *found, Oid configuration)
{
	Relation catalog = table_open(TSConfigMapRelationId, AccessShareLock);
	const char *name = name_of(TSConfigRelationId, configuration);
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple row;

	ScanKeyInit(&key, Anum_pg_ts_config_map_mapcfg, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(configuration));
	scan = systable_beginscan(catalog, TSConfigMapIndexId, true, NULL, 1, &key);
	while ((row = systable_getnext(scan)) != NULL)
	{
		Form_pg_ts_config_map mapping = (Form_pg_ts_config_map) GETSTRUCT(row);

		add_restriction(found,
						psprintf("%s %d %d %s", name, mapping->maptokentype, mapping->mapseqno,
								 name_of(TSDictionaryRelationId, mapping->mapdict)));
		describe_dictionary(found, mapping->mapdict);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
}

/* A value that is no constant may name any configuration. */
static void
describe_all_text_search(Found *found)
{
	Relation catalog;
	SysScanDesc scan;
	HeapTuple row;

	if (found->has_all_text_search)
		return;
	found->has_all_text_search = true;
	catalog = table_open(TSConfigRelationId, AccessShareLock);
	scan = systable_beginscan(catalog, InvalidOid, false, NULL, 0, NULL);
	while ((row = systable_getnext(scan)) != NULL)
	{
		if (is_users(((Form_pg_ts_config) GETSTRUCT(row))->oid))
			describe_text_search(found, ((Form_pg_ts_config) GETSTRUCT(row))->oid);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
}

static void
describe_arguments(Found *found, const FuncExpr *call)
{
	const Node *first = call->args != NIL ? linitial(call->args) : NULL;

	if (first != NULL && !IsA(first, Const) && exprType(first) == REGCONFIGOID)
		describe_all_text_search(found);
}

/* The text has the label of an enum's constant, so a new label is no reason to compare. */
static void
describe_constant(Found *found, const Const *constant)
{
	Oid type = constant->consttype;

	if (type == REGCONFIGOID && is_users(DatumGetObjectId(constant->constvalue)))
		describe_text_search(found, DatumGetObjectId(constant->constvalue));
	else if (type == REGDICTIONARYOID)
		describe_dictionary(found, DatumGetObjectId(constant->constvalue));
	else if (is_users(type) && !type_is_enum(type) && !type_is_enum(get_element_type(type)))
		describe_type(found, type);
}

/* A function of a user's is described as any other that the query calls. */
static void
describe_operator(Found *found, Oid operator)
{
	if (is_users(operator) && !is_users(get_opcode(operator)))
		add_restriction(
			found, psprintf("%s %u", name_of(OperatorRelationId, operator), get_opcode(operator)));
}

static void
follow_namesakes(Found *found, const char *name, const List *schemas)
{
	CatCList *namesakes = SearchSysCacheList1(PROCNAMEARGSNSP, CStringGetDatum(name));

	for (int i = 0; i < namesakes->n_members; i++)
	{
		Form_pg_proc function = (Form_pg_proc) GETSTRUCT(&namesakes->members[i]->tuple);

		if (list_member_oid(schemas, function->pronamespace))
			follow_function(function->oid, found);
	}
	ReleaseCatCacheList(namesakes);
}

static bool
is_in_word(char c)
{
	return isalnum((unsigned char) c) || c == '_' || c == '$' || IS_HIGHBIT_SET(c);
}

static const char *
skip_space_back(const char *text, const char *end)
{
	while (end > text && scanner_isspace(end[-1]))
		end--;
	return end;
}

/* The name that ends before a place in a text, or an empty one.  The place moves to before it. */
static char *
name_before(const char *text, const char **place)
{
	const char *end = skip_space_back(text, *place);
	bool quoted = end > text && end[-1] == '"';
	const char *start;
	char *name;

	end -= quoted;
	for (start = end; start > text && (quoted ? start[-1] != '"' : is_in_word(start[-1]));)
		start--;
	*place = skip_space_back(text, start - (quoted && start > text));
	if (!quoted)
		return downcase_truncate_identifier(start, (int) (end - start), false);
	name = pnstrdup(start, end - start);
	truncate_identifier(name, (int) (end - start), false);
	return name;
}

/* The row type of a table is left out: a body that names a table reads it. */
static void
describe_named_objects(Found *found, const char *name, Oid schema)
{
	Datum key = CStringGetDatum(name);
	Datum where = ObjectIdGetDatum(schema);
	Oid type = GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid, key, where);
	Oid configuration = GetSysCacheOid2(TSCONFIGNAMENSP, Anum_pg_ts_config_oid, key, where);
	Oid relation = get_typ_typrelid(type);

	if (!OidIsValid(relation) || get_rel_relkind(relation) == RELKIND_COMPOSITE_TYPE)
		describe_type(found, type);
	if (is_users(configuration))
		describe_text_search(found, configuration);
	describe_dictionary(found, GetSysCacheOid2(TSDICTNAMENSP, Anum_pg_ts_dict_oid, key, where));
	describe_collation(found, GetSysCacheOid3(COLLNAMEENCNSP, Anum_pg_collation_oid, key,
											  Int32GetDatum(GetDatabaseEncoding()), where));
	describe_collation(found, GetSysCacheOid3(COLLNAMEENCNSP, Anum_pg_collation_oid, key,
											  Int32GetDatum(-1), where));
}

/*
 * Whatever its language, a body may use any object whose name it has, also inside a string, and
 * call any function whose name it has before a parenthesis.
 */
static void
follow_names_in_text(Found *found, const char *body)
{
	for (const char *end = body + 1; end[-1] != '\0'; end++)
	{
		const char *place = end;
		const char *name;
		Oid schema = InvalidOid;
		const List *schemas;
		const ListCell *cell;

		CHECK_FOR_INTERRUPTS();
		if (*end != '(' && end[-1] != '"' && (!is_in_word(end[-1]) || is_in_word(*end)))
			continue;
		name = name_before(body, &place);
		if (place > body && *--place == '.')
			schema = get_namespace_oid(name_before(body, &place), true);
		schemas = OidIsValid(schema) ? list_make1_oid(schema) : found->path;
		if (*end == '(')
			follow_namesakes(found, name, schemas);
		foreach (cell, schemas)
			describe_named_objects(found, name, lfirst_oid(cell));
	}
}

static void
follow_operators_in_text(Found *found, const char *text)
{
	const FunctionBody *body = function_body_scan(text);
	const ListCell *cell;

	foreach (cell, body != NULL ? body->operators : NIL)
	{
		CatCList *namesakes =
			SearchSysCacheList1(OPERNAMENSP, CStringGetDatum(strVal(lfirst(cell))));

		for (int i = 0; i < namesakes->n_members; i++)
		{
			Form_pg_operator form = (Form_pg_operator) GETSTRUCT(&namesakes->members[i]->tuple);

			if (!is_users(form->oid) ||
				!(list_member_oid(found->path, form->oprnamespace) ||
				  list_member(body->words, makeString(get_namespace_name(form->oprnamespace)))))
				continue;
			describe_operator(found, form->oid);
			follow_implied_function(found, NameStr(form->oprname), form->oprcode);
		}
		ReleaseCatCacheList(namesakes);
	}
}

/* The names in a function's SET search_path. */
static List *
own_path(HeapTuple function)
{
	bool isnull;
	Datum array = SysCacheGetAttr(PROCOID, function, Anum_pg_proc_proconfig, &isnull);
	List *names = NIL;
	Datum *settings;
	int count = 0;

	if (!isnull)
		deconstruct_array(DatumGetArrayTypeP(array), TEXTOID, -1, false, TYPALIGN_INT, &settings,
						  NULL, &count);
	for (int i = 0; i < count; i++)
	{
		char *setting = TextDatumGetCString(settings[i]);

		if (strncmp(setting, PATH_SETTING, strlen(PATH_SETTING)) == 0)
			(void) SplitIdentifierString(setting + strlen(PATH_SETTING), ',', &names);
	}
	return names;
}

static void
follow_stored_tree(Found *found, Oid function, AttrNumber column)
{
	const char *tree = referenced_objects_text(PROCOID, function, column);

	if (tree != NULL)
		tree_visit(stringToNode(tree), describe_node, found);
}

static void
describe_aggregate(Found *found, Oid function)
{
	const char *initial = referenced_objects_text(AGGFNOID, function, Anum_pg_aggregate_agginitval);
	const char *restriction =
		psprintf("%s %s", name_of(ProcedureRelationId, function), initial ? initial : "");
	ListCell *cell;

	foreach (cell, tree_aggregate_parts(function))
	{
		restriction =
			psprintf("%s %s", restriction, name_of(ProcedureRelationId, lfirst_oid(cell)));
		follow_function(lfirst_oid(cell), found);
	}
	add_restriction(found, restriction);
}

static void
follow_body(Found *found, Oid function, HeapTuple row)
{
	const char *body = referenced_objects_text(PROCOID, function, Anum_pg_proc_prosrc);
	List *callers_path = found->path;
	ListCell *cell;

	follow_stored_tree(found, function, Anum_pg_proc_proargdefaults);
	foreach (cell, own_path(row))
		found->path = lappend_oid(list_copy(found->path), get_namespace_oid(lfirst(cell), true));
	follow_stored_tree(found, function, Anum_pg_proc_prosqlbody);
	if (body != NULL && *body != '\0' && !is_users_in_c(function))
	{
		follow_names_in_text(found, body);
		follow_operators_in_text(found, body);
	}
	found->path = callers_path;
}

static bool
follow_function(Oid function, void *arg)
{
	Found *found = arg;
	HeapTuple row;

	check_stack_depth();
	if (!is_users(function) || list_member_oid(found->functions, function) ||
		macro_of_function(function) != MACRO_NONE)
		return false;
	found->functions = lappend_oid(found->functions, function);
	row = SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(function));
	if (row == NULL)
		return false;

	if (((Form_pg_proc) GETSTRUCT(row))->prokind == PROKIND_AGGREGATE)
		describe_aggregate(found, function);
	else if (found->as_stored)
		add_row(found, ProcedureRelationId, row);
	else if (!list_member_oid(found->described, function))
		add_restriction(found, TextDatumGetCString(DirectFunctionCall1(
								   pg_get_functiondef, ObjectIdGetDatum(function))));
	describe_type(found, ((Form_pg_proc) GETSTRUCT(row))->prorettype);
	follow_body(found, function, row);
	return false;
}

/* Of types, only those of values that the query makes: the stamps have those of its sources. */
static bool
describe_node(Node *node, void *arg)
{
	Found *found = arg;
	ListCell *cell;

	switch (nodeTag(node))
	{
		case T_RangeTblFunction:
			foreach (cell, ((RangeTblFunction *) node)->funccoltypes)
				describe_type(found, lfirst_oid(cell));
			break;
		case T_Var:
			describe_value_type(found, ((Var *) node)->vartype);
			break;
		case T_FuncExpr:
			describe_arguments(found, (FuncExpr *) node);
			break;
		case T_Const:
			describe_value_type(found, ((Const *) node)->consttype);
			describe_constant(found, (Const *) node);
			break;
		case T_RowExpr:
		case T_CoerceViaIO:
		case T_CoerceToDomain:
			describe_type(found, exprType(node));
			break;
		case T_CollateExpr:
			describe_collation(found, ((CollateExpr *) node)->collOid);
			break;
		case T_OpExpr:
			describe_operator(found, ((OpExpr *) node)->opno);
			break;
		case T_ScalarArrayOpExpr:
			describe_operator(found, ((ScalarArrayOpExpr *) node)->opno);
			break;
		default:
			break;
	}
	return check_functions_in_node(node, follow_function, found);
}

List *
referenced_objects_path(void)
{
	int count = fetch_search_path_array(NULL, 0);
	Oid *schemas = palloc(count * sizeof(Oid));
	List *path = NIL;

	(void) fetch_search_path_array(schemas, count);
	for (int i = 0; i < count; i++)
		path = lappend_oid(path, schemas[i]);
	return path;
}

uint64
referenced_objects_digest(const Query *tree, List *path, const List *described)
{
	Found found = {.described = described, .path = path};

	tree_visit(tree, describe_renamed_columns, &found);
	tree_visit(tree, describe_node, &found);
	return found.digest;
}

uint64
referenced_objects_as_stored(const Query *tree)
{
	Found found = {.as_stored = true, .path = referenced_objects_path()};

	tree_visit(tree, describe_node, &found);
	return found.digest;
}

uint64
referenced_objects_of_expression(const Node *expression)
{
	Found found = {.path = referenced_objects_path()};

	tree_visit(expression, describe_node, &found);
	return found.digest;
}
