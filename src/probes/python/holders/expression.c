#include <Python.h>

#include "base/names.h"
#include "probes/python/holders/expression.h"
#include "probes/python/holders/source.h"

#include <ctype.h>
#include <math.h>

enum { LONGEST_NUMBER = 32, DEEPEST = 16 };

typedef struct parser {
    const char *at;
    ss_name_reader read_name;
    const void *context;
    int depth;
} parser;

static bool take(parser *self, const char *text)
{
    bool is_next = ss_starts_with(self->at, text);
    self->at += is_next ? strlen(text) : 0;
    return is_next;
}

static double number(parser *self)
{
    char text[LONGEST_NUMBER] = "";
    for (size_t length = 0; length + 1 < sizeof text && *self->at && strchr("0123456789_.e", *self->at); self->at++)
        if (*self->at != '_')
            text[length++] = *self->at;
    char *end;
    double value = PyOS_string_to_double(text, &end, NULL); /* strtod() would follow the program's locale */
    PyErr_Clear();
    return *end || ss_is_name_character(*self->at) ? NAN : value;
}

static double sum(parser *self);

/* What follows an opening bracket. With `choose`, that is a list of arguments. */
static double bracketed(parser *self, double (*choose)(double, double))
{
    double value = sum(self);
    while (choose && !isnan(value) && take(self, ",")) {
        double other = sum(self);
        value = isnan(other) ? other : choose(value, other);
    }
    return take(self, ")") ? value : NAN;
}

static double operand(parser *self)
{
    if (take(self, "(") || take(self, "round("))
        return bracketed(self, NULL);
    if (take(self, "int("))
        return trunc(bracketed(self, NULL));
    if (take(self, "min("))
        return bracketed(self, fmin);
    if (take(self, "max("))
        return bracketed(self, fmax);
    if (isdigit((uint8_t)*self->at))
        return number(self);
    return ss_is_name_character(*self->at) ? self->read_name(self->context, &self->at) : NAN;
}

static double power(parser *self)
{
    if (self->depth == DEEPEST)
        return NAN;
    self->depth++;
    double value = take(self, "-") ? -power(self) : operand(self);
    if (take(self, "**"))
        value = pow(value, power(self));
    self->depth--;
    return value;
}

static double product(parser *self)
{
    for (double value = power(self);;) {
        if (take(self, "*"))
            value *= power(self);
        else if (take(self, "//"))
            value = floor(value / power(self));
        else if (take(self, "/"))
            value /= power(self);
        else
            return value;
    }
}

static double sum(parser *self)
{
    for (double value = product(self);;) {
        if (take(self, "+"))
            value += product(self);
        else if (take(self, "-"))
            value -= product(self);
        else
            return value;
    }
}

double ss_expression_value(const char *text, ss_name_reader read_name, const void *context)
{
    parser self = {text, read_name, context};
    double value = sum(&self);
    take(&self, " ");
    bool goes_on = (*self.at && strchr("([.%<>&|^", *self.at)) || ss_starts_with(self.at, "if");
    return goes_on ? NAN : value;
}
