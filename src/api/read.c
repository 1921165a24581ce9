/*
 * read.c
 *	  incr.read, and the functions that refuse to read a model that has only a placeholder view.
 */
#include "postgres.h"

#include "funcapi.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "commands/read.h"

PG_FUNCTION_INFO_V1(incr_read);
PG_FUNCTION_INFO_V1(incr_ephemeral);
PG_FUNCTION_INFO_V1(incr_unbuilt);

typedef struct ReadState
{
	ReturnSetInfo *set;
	MemoryContext context;
	AttrNumber *sources; /* for each column of the result; 0 if it has none */
	Datum *values;
	bool *nulls;
} ReadState;

/* The table may have dropped columns, and may have kept one that the query no longer gives. */
static void
map_columns(ReadState *output, TupleDesc given)
{
	TupleDesc wanted = output->set->setDesc;

	output->sources = MemoryContextAllocZero(output->context, wanted->natts * sizeof(AttrNumber));
	for (int i = 0; i < wanted->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(wanted, i);

		for (int j = 0; !column->attisdropped && j < given->natts; j++)
		{
			Form_pg_attribute source = TupleDescAttr(given, j);

			if (strcmp(NameStr(column->attname), NameStr(source->attname)) != 0)
				continue;
			if (column->atttypid != source->atttypid)
				elog(ERROR, "column \"%s\" has changed its type", NameStr(column->attname));
			output->sources[i] = (AttrNumber) (j + 1);
		}
	}
}

static void
add_row(TupleTableSlot *row, void *arg)
{
	ReadState *output = arg;
	TupleDesc desc = output->set->setDesc;

	if (output->sources == NULL)
		map_columns(output, row->tts_tupleDescriptor);
	for (int i = 0; i < desc->natts; i++)
	{
		output->nulls[i] = true;
		if (output->sources[i] != 0)
			output->values[i] = slot_getattr(row, output->sources[i], &output->nulls[i]);
	}
	tuplestore_putvalues(output->set->setResult, desc, output->values, output->nulls);
}

static Model *
model_of_type(Oid type)
{
	Oid relid = get_typ_typrelid(type);
	Model *model;

	if (OidIsValid(relid))
		LockRelationOid(relid, AccessShareLock);
	model = OidIsValid(relid) ? model_by_relation(relid) : NULL;
	if (model == NULL && !SearchSysCacheExists1(TYPEOID, ObjectIdGetDatum(type)))
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_OBJECT),
						errmsg("the model given to incr.read has just been dropped or replaced")));
	if (model == NULL)
		ereport(ERROR, (errcode(ERRCODE_WRONG_OBJECT_TYPE),
						errmsg("type %s is not the row type of a model", format_type_be(type)),
						errhint("Write incr.read(NULL::name). If a built-in type has the model's "
								"name, write NULL::schema.name.")));
	return model;
}

Datum
incr_read(PG_FUNCTION_ARGS)
{
	const Model *model = model_of_type(get_fn_expr_argtype(fcinfo->flinfo, 0));
	ReadState output = {(ReturnSetInfo *) fcinfo->resultinfo, CurrentMemoryContext};

	InitMaterializedSRF(fcinfo, MAT_SRF_BLESS);
	output.values = palloc0(output.set->setDesc->natts * sizeof(Datum));
	output.nulls = palloc(output.set->setDesc->natts * sizeof(bool));
	command_read(model, add_row, &output);
	return (Datum) 0;
}

Datum
incr_ephemeral(PG_FUNCTION_ARGS)
{
	ereport(ERROR,
			(errcode(ERRCODE_WRONG_OBJECT_TYPE), errmsg("cannot read an ephemeral model directly"),
			 errdetail("It has no rows: its query is inlined into the models that read it."),
			 errhint("Use incr.read(NULL::name), or give it the strategy view.")));
}

Datum
incr_unbuilt(PG_FUNCTION_ARGS)
{
	ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("cannot read a model whose definition is yet to be applied"),
					errhint("Run it. If a relation that it reads is missing, make that first.")));
}
