/*
 * sort.c
 *	  Sorting rows of any number by some of their columns.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "parser/parse_oper.h"

#include "util/sort.h"

Sorter *
sorter_create(TupleDesc desc, const List *columns)
{
	Sorter *sorter = palloc0(sizeof(Sorter));
	int count = list_length(columns);
	AttrNumber *numbers = palloc(count * sizeof(AttrNumber));
	Oid *operators = palloc(count * sizeof(Oid));
	Oid *collations = palloc(count * sizeof(Oid));

	sorter->owner = CurrentResourceOwner;
	sorter->key_count = count;
	sorter->keys = palloc0(count * sizeof(SortSupportData));
	for (int i = 0; i < count; i++)
	{
		Form_pg_attribute column;

		numbers[i] = (AttrNumber) list_nth_int(columns, i);
		column = TupleDescAttr(desc, numbers[i] - 1);
		collations[i] = column->attcollation;
		get_sort_group_operators(column->atttypid, true, false, false, &operators[i], NULL, NULL,
								 NULL);
		sorter->keys[i].ssup_cxt = CurrentMemoryContext;
		sorter->keys[i].ssup_collation = collations[i];
		sorter->keys[i].ssup_attno = numbers[i];
		PrepareSortSupportFromOrderingOp(operators[i], &sorter->keys[i]);
	}
	sorter->state =
		tuplesort_begin_heap(desc, count, numbers, operators, collations,
							 palloc0(count * sizeof(bool)), work_mem, NULL, TUPLESORT_NONE);
	sorter->input = MakeSingleTupleTableSlot(desc, &TTSOpsVirtual);
	sorter->current = MakeSingleTupleTableSlot(desc, &TTSOpsMinimalTuple);
	sorter->previous = MakeSingleTupleTableSlot(desc, &TTSOpsMinimalTuple);
	return sorter;
}

void
sorter_fill(Sorter *sorter, TupleTableSlot *row, const List *columns)
{
	TupleTableSlot *input = sorter->input;
	int count = columns != NIL ? list_length(columns) : row->tts_tupleDescriptor->natts;

	slot_getallattrs(row);
	ExecClearTuple(input);
	for (int i = 0; i < input->tts_tupleDescriptor->natts; i++)
	{
		int from = columns != NIL && i < count ? list_nth_int(columns, i) - 1 : i;

		input->tts_values[i] = i < count ? row->tts_values[from] : (Datum) 0;
		input->tts_isnull[i] = i >= count || row->tts_isnull[from];
	}
	ExecStoreVirtualTuple(input);
}

void
sorter_put(Sorter *sorter)
{
	ResourceOwner owner = CurrentResourceOwner;

	CurrentResourceOwner = sorter->owner;
	tuplesort_puttupleslot(sorter->state, sorter->input);
	CurrentResourceOwner = owner;
	sorter->count++;
}

TupleTableSlot *
sorter_next(Sorter *sorter)
{
	TupleTableSlot *free_slot = sorter->previous;

	CHECK_FOR_INTERRUPTS();
	if (!sorter->sorted)
	{
		ResourceOwner owner = CurrentResourceOwner;

		CurrentResourceOwner = sorter->owner;
		tuplesort_performsort(sorter->state);
		CurrentResourceOwner = owner;
		sorter->sorted = true;
	}
	sorter->previous = sorter->current;
	sorter->current = free_slot;
	if (!tuplesort_gettupleslot(sorter->state, true, true, sorter->current, NULL))
		return NULL;
	slot_getallattrs(sorter->current);
	return sorter->current;
}

bool
sorter_repeats(const Sorter *sorter)
{
	return !TupIsNull(sorter->previous) &&
		   sorter_compare(sorter, sorter->previous, sorter->current) == 0;
}

static inline int
compare_rows(const Sorter *sorter_a, TupleTableSlot *a, const Sorter *sorter_b, TupleTableSlot *b)
{
	for (int i = 0; i < sorter_a->key_count; i++)
	{
		int in_a = sorter_a->keys[i].ssup_attno - 1;
		int in_b = sorter_b->keys[i].ssup_attno - 1;
		int order =
			ApplySortComparator(a->tts_values[in_a], a->tts_isnull[in_a], b->tts_values[in_b],
								b->tts_isnull[in_b], &sorter_a->keys[i]);

		if (order != 0)
			return order;
	}
	return 0;
}

int
sorter_compare(const Sorter *sorter, TupleTableSlot *a, TupleTableSlot *b)
{
	return compare_rows(sorter, a, sorter, b);
}

int
sorter_compare_current(const Sorter *a, const Sorter *b)
{
	return compare_rows(a, a->current, b, b->current);
}

void
sorter_free(Sorter *sorter)
{
	ExecDropSingleTupleTableSlot(sorter->input);
	ExecDropSingleTupleTableSlot(sorter->current);
	ExecDropSingleTupleTableSlot(sorter->previous);
	tuplesort_end(sorter->state);
	pfree(sorter);
}
