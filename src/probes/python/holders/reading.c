#include "probes/python/holders/reading.h"

#include "base/names.h"
#include "capture/holder_note.h"
#include "probes/python/holders/expression.h"
#include "probes/python/holders/tensors.h"

#include <ctype.h>
#include <math.h>

enum { MOST_KEYS = 1 << 14 };

/* Moves past the container's subscripts; NULL when the text has fewer, or names another key. */
static const char *skip_subscripts(const char *wanted, const char *text)
{
    for (; wanted && *wanted == '['; wanted = ss_bracket_end(wanted)) {
        if (*text != '[')
            return NULL;
        const char *end = ss_bracket_end(text);
        bool are_literal =
            (wanted[1] == '\'' && text[1] == '\'') || (isdigit((uint8_t)wanted[1]) && isdigit((uint8_t)text[1]));
        if (are_literal && strncmp(wanted, text, (size_t)(end - text)) != 0)
            return NULL;
        text = end;
    }
    return text;
}

bool ss_next_mention(const ss_reading *self, ss_mention *it)
{
    for (const char *name; (name = strstr(it->end, self->name));) {
        it->end = name + strlen(self->name);
        for (it->start = name; it->start > it->line && (ss_is_name_character(it->start[-1]) || it->start[-1] == '.');)
            it->start--;
        bool is_ours = self->is_attribute ? it->start < name && name[-1] == '.' : it->start == name;
        const char *end = ss_is_name_character(*it->end) ? NULL : skip_subscripts(self->subscripts, it->end);
        if (is_ours && end && (self->in_method || !ss_starts_with(it->start, "self."))) {
            it->end = end;
            return true;
        }
    }
    return false;
}

bool ss_comes_after(ss_mention it, const char *text)
{
    size_t length = strlen(text);
    return (size_t)(it.start - it.line) >= length && strncmp(it.start - length, text, length) == 0;
}

/* A lookup could run a key's __eq__, and from 3.13 prints an error when the name is not UTF-8. */
static PyObject *item_named(PyObject *dict, const char *name)
{
    PyObject *key;
    PyObject *value;
    Py_ssize_t position = 0;
    for (int left = MOST_KEYS; left && *name && PyDict_Next(dict, &position, &key, &value); left--) {
        const char *text = PyUnicode_Check(key) ? PyUnicode_AsUTF8(key) : "";
        if (!text)
            PyErr_Clear();
        else if (strcmp(text, name) == 0)
            return value;
    }
    return NULL;
}

PyObject *ss_find_attribute(PyObject *attributes, const PyTypeObject *type, const char *name)
{
    PyObject *value = attributes ? item_named(attributes, name) : NULL;
    for (; !value && type && type->tp_dict; type = type->tp_base)
        value = item_named(type->tp_dict, name);
    return value;
}

const char *ss_take_name(const char **text, char name[SS_LONGEST_NAME])
{
    size_t length = 0;
    for (; ss_is_name_character(**text) && length < SS_LONGEST_NAME - 1; ++*text)
        name[length++] = **text;
    name[length] = '\0';
    *text += **text == '.';
    return name;
}

const char *ss_next_argument(const char *text)
{
    for (int depth = 0; *text && depth >= 0; text++) {
        if (*text == ',' && !depth)
            return text + 1;
        depth += ss_nesting_change(*text);
    }
    return NULL;
}

/* None is how a program says that there is no limit. */
static double number_in(PyObject *value)
{
    if (value == Py_None)
        return INFINITY;
    if (value && PyFloat_Check(value))
        return PyFloat_AS_DOUBLE(value);
    return value && PyLong_Check(value) ? (double)ss_positive_number(value) : NAN;
}

static double read_name(const void *context, const char **text);

/* What the call gives for a parameter, or else its default. */
static double read_parameter(const ss_reading *self, const char *name, Py_ssize_t index)
{
    Py_ssize_t position = 0;
    for (const char *argument = self->arguments; argument; argument = ss_next_argument(argument), position++) {
        char keyword[SS_LONGEST_NAME];
        const char *rest = argument;
        ss_take_name(&rest, keyword);
        if (*rest == '=' ? strcmp(keyword, name) == 0 : position == index)
            return ss_expression_value(*rest == '=' ? rest + 1 : argument, read_name, self->caller);
    }
    PyObject *defaults = PyFunction_GET_DEFAULTS(self->function);
    index += (defaults ? PyTuple_GET_SIZE(defaults) : 0) - PyTuple_GET_SIZE(self->parameters);
    return number_in(defaults && index >= 0 ? PyTuple_GET_ITEM(defaults, index) : NULL);
}

/* Follows the attributes and keys after a name, as in `config.saving["keep"]`. */
static PyObject *follow(PyObject *value, const char **text)
{
    char name[SS_LONGEST_NAME];
    while (value) {
        if ((*text)[-1] == '.') {
            value = ss_find_attribute(ss_attributes_of(value), Py_TYPE(value), ss_take_name(text, name));
        } else if (PyDict_Check(value) && (ss_starts_with(*text, "['") || ss_starts_with(*text, "[\""))) {
            *text += 2;
            value = item_named(value, ss_take_name(text, name));
            if (!**text || (*text)[1] != ']')
                return NULL;
            *text += (*text)[2] == '.' ? 3 : 2;
        } else {
            break;
        }
    }
    return value;
}

static double read_name(const void *context, const char **text)
{
    const ss_reading *self = context;
    char name[SS_LONGEST_NAME];
    if (strcmp(ss_take_name(text, name), "None") == 0)
        return number_in(Py_None);
    for (Py_ssize_t i = 0; self->caller && i < PyTuple_GET_SIZE(self->parameters); i++)
        if (PyUnicode_CompareWithASCIIString(PyTuple_GET_ITEM(self->parameters, i), name) == 0)
            return (*text)[-1] == '.' ? NAN : read_parameter(self, name, i);
    PyObject *value = self->in_method || self->caller ? NULL : ss_root_local(self->chain->root, name);
    if (self->in_method && strcmp(name, "self") == 0)
        value = ss_find_attribute(self->chain->owner, self->chain->owner_type, ss_take_name(text, name));
    else if (!value)
        value = ss_find_attribute(self->globals, NULL, name);
    return number_in(follow(value, text));
}

double ss_read_number(const ss_reading *self, const char *text)
{
    return ss_expression_value(text, read_name, self);
}

int64_t ss_read_length(const ss_reading *self, const char *text)
{
    if (strchr("-:,]", *text))
        return 0;
    double length = ss_read_number(self, text);
    if (isnan(length))
        return SS_COMPUTED_LIMIT;
    return length >= 1 && length < (double)SS_COMPUTED_LIMIT ? (int64_t)length : 0;
}

/* Binding a parameter anew does nothing to the caller's container. */
bool ss_is_assigned(const ss_reading *self, ss_mention it)
{
    const char *rest = ss_starts_with(it.end, "[:]") ? it.end + 3 : it.end;
    return rest[0] == '=' && rest[1] != '=' && (rest > it.end || !self->caller);
}

bool ss_loses_items(const ss_reading *self, ss_mention it)
{
    return ss_starts_with(it.end, ".pop") || ss_starts_with(it.end, ".clear(") || ss_starts_with(it.end, ".remove(") ||
           ss_starts_with(it.end, ".discard(") || ss_comes_after(it, "del ") || ss_comes_after(it, "heappop(") ||
           ss_comes_after(it, "heappushpop(") || ss_comes_after(it, "heapreplace(") || ss_is_assigned(self, it);
}
