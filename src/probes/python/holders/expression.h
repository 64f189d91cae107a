/* expression.h - works out the arithmetic in a squeezed line of source (source.h), without running any of it. */
#ifndef SS_PROBES_PYTHON_HOLDERS_EXPRESSION_H
#define SS_PROBES_PYTHON_HOLDERS_EXPRESSION_H

/* Gives the value of the name at *text, or NAN, and moves past it. */
typedef double (*ss_name_reader)(const void *context, const char **text);

/* Of the expression with which the text begins. NAN unless that has only numbers, names with known values, brackets,
 * the operators + - * / // **, and calls of int, round, min and max. */
double ss_expression_value(const char *text, ss_name_reader read_name, const void *context);

#endif
