/*
 * test_requirements.c
 *	  Showing rows to the layer above before they are written.
 */
#include "postgres.h"

#include "relation/partition/partition.h"
#include "relation/test_requirements.h"

typedef struct Screen
{
	int32 model_id;
	ScreenFunction function;
	void *arg;
} Screen;

/* The innermost: a trigger on a model's table may run another model. */
static const Screen *current;

void
screen_during(const Model *model, ScreenFunction screen, void (*write)(void *arg), void *arg)
{
	const Screen *outer = current;
	Screen own = {model->id, screen, arg};

	current = &own;
	PG_TRY();
	{
		write(arg);
	}
	PG_FINALLY();
	{
		current = outer;
	}
	PG_END_TRY();
}

void
screen_rows(const Recipe *recipe, Slice slice, const Rows *rows)
{
	if (current != NULL && current->model_id == recipe->model->id)
		current->function(slice, rows, current->arg);
}

List *
screen_columns(const Recipe *recipe, const DataTest *test)
{
	List *columns = NIL;
	ListCell *cell;

	foreach (cell, test->columns)
		columns = lappend_int(columns, recipe_column(recipe, "tested", lfirst(cell)));
	return columns;
}

/* Writing keeps a key unique, and so any columns that include it. */
static bool
has_key(const Recipe *recipe, const DataTest *test)
{
	return recipe->key != NIL &&
		   list_difference_int(recipe->key, screen_columns(recipe, test)) == NIL;
}

bool
screen_needs_look_up(const Recipe *recipe, const DataTest *test)
{
	List *columns;

	if (test->kind != TEST_UNIQUE || !strategy_in(recipe->model->strategy, FOR_TABLES))
		return false;
	columns = screen_columns(recipe, test);

	/* There, a key is unique only within each partition. */
	if (recipe->model->strategy == STRATEGY_INSERT_OVERWRITE)
		return !list_member_int(columns, partition_column(recipe));
	if (has_key(recipe, test))
		return false;
	if (recipe->calendar != NULL)
		return !list_member_int(columns, recipe->time.column);
	return recipe->history != NULL || list_difference_int(recipe->slice, columns) != NIL;
}

bool
screen_reads_table_after(const Recipe *recipe)
{
	ListCell *cell;

	foreach (cell, data_tests_of(recipe->model))
	{
		const DataTest *test = lfirst(cell);

		if (test->kind == TEST_ROW_COUNT || screen_needs_look_up(recipe, test))
			return true;
	}
	return false;
}

bool
screen_allows_parts(const Recipe *recipe)
{
	ListCell *cell;

	foreach (cell, data_tests_of(recipe->model))
	{
		const DataTest *test = lfirst(cell);

		if (test->kind == TEST_ROW_COUNT || test->kind == TEST_SQL || test->tolerated_rows > 0 ||
			test->tolerated_share > 0 || (test->kind == TEST_UNIQUE && !has_key(recipe, test)))
			return false;
	}
	return true;
}
