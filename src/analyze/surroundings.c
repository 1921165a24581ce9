/*
 * surroundings.c
 *	  What decides a query's result and does not show in its deparsed text.
 *
 * The text names types, operators, collations and text search configurations without saying what
 * they are, has the columns of a view under the names that they were made with, and ends at a
 * function body that is a string.  Only objects that users made are described.  Saying too much
 * costs one comparison when the object changes, and is never taken for a change of logic.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/transam.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_enum.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_ts_config_map.h"
#include "catalog/pg_ts_dict.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "parser/scansup.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "analyze/macro.h"
#include "analyze/surroundings.h"
#include "analyze/tree.h"
#include "util/compat.h"

typedef struct Found
{
	StringInfoData renames;
	StringInfoData text; /* of the objects */
	const List *described;
	List *functions; /* OIDs of those already followed, like the next */
	List *types;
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
surroundings_text(int cache, Oid key, AttrNumber column)
{
	HeapTuple row = SearchSysCacheCopy1(cache, ObjectIdGetDatum(key));
	bool isnull = true;
	Datum value = row != NULL ? SysCacheGetAttr(cache, row, column, &isnull) : 0;

	return isnull ? NULL : TextDatumGetCString(value);
}

/* An object that is made again has another OID; the column is what can be altered in place. */
static void
describe_object(Found *found, int cache, Oid object, AttrNumber column)
{
	const char *value;

	if (!is_users(object))
		return;
	value = surroundings_text(cache, object, column);
	appendStringInfo(&found->text, "%u %s;", object, value != NULL ? value : "");
}

static void
describe_renamed_columns(Found *found, const RangeTblEntry *rte)
{
	Oid view = rte_expanded_view(rte);
	ListCell *cell;

	foreach (cell, OidIsValid(view) ? tree_outputs(rte->subquery) : NIL)
	{
		const TargetEntry *output = lfirst(cell);
		const char *name = get_attname(view, output->resno, false);

		if (strcmp(name, output->resname) != 0)
			appendStringInfo(&found->renames, "%s.%d %s;", get_rel_name(view), output->resno,
							 quote_identifier(name));
	}
}

static void
describe_labels(Found *found, Oid type)
{
	CatCList *labels = SearchSysCacheList1(ENUMTYPOIDNAME, ObjectIdGetDatum(type));

	for (int i = 0; i < labels->n_members; i++)
	{
		Form_pg_enum label = (Form_pg_enum) GETSTRUCT(&labels->members[i]->tuple);

		appendStringInfo(&found->text, "%s %.9g;", NameStr(label->enumlabel), label->enumsortorder);
	}
	ReleaseCatCacheList(labels);
}

static void
describe_fields(Found *found, Oid type)
{
	TupleDesc fields = lookup_rowtype_tupdesc_copy(type, -1);

	for (int i = 0; i < fields->natts; i++)
	{
		Form_pg_attribute field = TupleDescAttr(fields, i);

		if (field->attisdropped)
			continue;
		appendStringInfo(&found->text, "%s %u %d %u;", NameStr(field->attname), field->atttypid,
						 field->atttypmod, field->attcollation);
		describe_type(found, field->atttypid);
	}
}

static void
describe_type(Found *found, Oid type)
{
	check_stack_depth();
	if (!is_users(type) || list_member_oid(found->types, type))
		return;
	found->types = lappend_oid(found->types, type);
	switch (get_typtype(type))
	{
		case TYPTYPE_ENUM:
			describe_labels(found, type);
			break;
		case TYPTYPE_COMPOSITE:
			describe_fields(found, type);
			break;
		case TYPTYPE_BASE:
			describe_type(found, get_element_type(type));
			break;
		case TYPTYPE_DOMAIN:
			appendStringInfo(&found->text, "%u;", type);
			describe_type(found, getBaseType(type));
			break;
		default:
			appendStringInfo(&found->text, "%u;", type);
	}
}

static void
describe_text_search(Found *found, Oid configuration)
{
	Relation catalog = table_open(TSConfigMapRelationId, AccessShareLock);
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple row;

	appendStringInfo(&found->text, "%u;", configuration);
	ScanKeyInit(&key, Anum_pg_ts_config_map_mapcfg, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(configuration));
	scan = systable_beginscan(catalog, TSConfigMapIndexId, true, NULL, 1, &key);
	while ((row = systable_getnext(scan)) != NULL)
	{
		Form_pg_ts_config_map mapping = (Form_pg_ts_config_map) GETSTRUCT(row);

		appendStringInfo(&found->text, "%d %u;", mapping->maptokentype, mapping->mapdict);
		describe_object(found, TSDICTOID, mapping->mapdict, Anum_pg_ts_dict_dictinitoption);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
}

/* The text has the label of an enum's constant, so a new label is no reason to compare. */
static void
describe_constant(Found *found, const Const *constant)
{
	Oid type = constant->consttype;

	if (type == REGCONFIGOID && is_users(DatumGetObjectId(constant->constvalue)))
		describe_text_search(found, DatumGetObjectId(constant->constvalue));
	else if (type == REGDICTIONARYOID)
		describe_object(found, TSDICTOID, DatumGetObjectId(constant->constvalue),
						Anum_pg_ts_dict_dictinitoption);
	else if (is_users(type) && !type_is_enum(type) && !type_is_enum(get_element_type(type)))
		describe_type(found, type);
}

/* A function of a user's is described as any other that the query calls. */
static void
describe_operator(Found *found, Oid operator)
{
	if (is_users(operator) && !is_users(get_opcode(operator)))
		appendStringInfo(&found->text, "%u;", get_opcode(operator));
}

static void
follow_namesakes(Found *found, const char *name)
{
	CatCList *namesakes = SearchSysCacheList1(PROCNAMEARGSNSP, CStringGetDatum(name));

	for (int i = 0; i < namesakes->n_members; i++)
		follow_function(((Form_pg_proc) GETSTRUCT(&namesakes->members[i]->tuple))->oid, found);
	ReleaseCatCacheList(namesakes);
}

static bool
is_in_word(char c)
{
	return isalnum((unsigned char) c) || c == '_' || c == '$' || IS_HIGHBIT_SET(c);
}

/* The name that ends just before a place in a text, white space aside.  It may be empty. */
static char *
name_before(const char *text, const char *end)
{
	const char *start;
	bool quoted;
	char *name;

	while (end > text && scanner_isspace(end[-1]))
		end--;
	quoted = end > text && end[-1] == '"';
	end -= quoted;
	for (start = end; start > text && (quoted ? start[-1] != '"' : is_in_word(start[-1]));)
		start--;
	if (!quoted)
		return downcase_truncate_identifier(start, (int) (end - start), false);
	name = pnstrdup(start, end - start);
	truncate_identifier(name, (int) (end - start), false);
	return name;
}

/* Whatever its language, a body may call any function whose name it has before a parenthesis. */
static void
follow_calls_in_text(Found *found, const char *body)
{
	for (const char *open = strchr(body, '('); open != NULL; open = strchr(open + 1, '('))
		follow_namesakes(found, name_before(body, open));
}

static void
follow_stored_tree(Found *found, Oid function, AttrNumber column)
{
	const char *tree = surroundings_text(PROCOID, function, column);

	if (tree != NULL)
		tree_visit(stringToNode(tree), describe_node, found);
}

static void
describe_function(Found *found, Oid function)
{
	if (get_func_prokind(function) == PROKIND_AGGREGATE)
		describe_object(found, AGGFNOID, function, Anum_pg_aggregate_agginitval);
	else
		appendStringInfoString(&found->text, TextDatumGetCString(DirectFunctionCall1(
												 pg_get_functiondef, ObjectIdGetDatum(function))));
}

static bool
follow_function(Oid function, void *arg)
{
	Found *found = arg;
	const char *body;
	ListCell *cell;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (!is_users(function) || list_member_oid(found->functions, function) ||
		macro_of_function(function) != MACRO_NONE)
		return false;
	found->functions = lappend_oid(found->functions, function);
	body = surroundings_text(PROCOID, function, Anum_pg_proc_prosrc);
	if (body == NULL)
		return false;

	if (!list_member_oid(found->described, function))
		describe_function(found, function);
	describe_type(found, get_func_rettype(function));
	foreach (cell, tree_aggregate_parts(function))
		follow_function(lfirst_oid(cell), found);
	follow_stored_tree(found, function, Anum_pg_proc_proargdefaults);
	follow_stored_tree(found, function, Anum_pg_proc_prosqlbody);
	follow_calls_in_text(found, body);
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
		case T_RangeTblEntry:
			describe_renamed_columns(found, (RangeTblEntry *) node);
			break;
		case T_RangeTblFunction:
			foreach (cell, ((RangeTblFunction *) node)->funccoltypes)
				describe_type(found, lfirst_oid(cell));
			break;
		case T_Const:
			describe_constant(found, (Const *) node);
			break;
		case T_RowExpr:
		case T_CoerceViaIO:
		case T_CoerceToDomain:
			describe_type(found, exprType(node));
			break;
		case T_CollateExpr:
			describe_object(found, COLLOID, ((CollateExpr *) node)->collOid,
							Anum_pg_collation_collversion);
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

static uint64
digest_of(const StringInfoData *text)
{
	return text->len > 0 ? hash_bytes_extended((unsigned char *) text->data, text->len, 0) : 0;
}

Surroundings
surroundings_find(const Query *tree, const List *described)
{
	Found found = {.described = described};

	initStringInfo(&found.renames);
	initStringInfo(&found.text);
	tree_visit(tree, describe_node, &found);
	return (Surroundings){digest_of(&found.renames), digest_of(&found.text)};
}
