/*
 * screen.c
 *	  Showing rows to the layer above before they are written.
 */
#include "postgres.h"

#include "write/screen.h"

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
