/*
 * selector_methods.h
 *	  Which models one term of a selector matches.  For this folder only.
 */
#ifndef INCR_PROJECT_SELECTOR_METHODS_H
#define INCR_PROJECT_SELECTOR_METHODS_H

#include "catalog/sandbox_model.h"
#include "project/graph.h"
#include "project/selector_parse.h"

/* Sets of models are sets of indexes of a graph's nodes. */

/* Those of the candidates that a term matches, without regard to its operators. */
extern Bitmapset *method_match(Graph *graph, const Term *term, const Bitmapset *candidates);

/* Those that read a source which a "source:" term names. */
extern Bitmapset *method_readers(Graph *graph, const Term *term, const Bitmapset *candidates);

#endif
