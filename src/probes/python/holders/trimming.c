#include "probes/python/holders/trimming.h"

#include "base/names.h"
#include "capture/holder_note.h"
#include "probes/python/holders/expression.h"
#include "probes/python/holders/source.h"
#include "probes/python/holders/tensors.h"

#include <math.h>

enum { LONGEST_NAME = 64, MOST_KEYS = 1 << 14 };

typedef struct reading {
    const ss_chain *chain;
    const char *name; /* of the container */
    bool is_attribute;
    PyObject *globals; /* of the code that is being read */
    bool in_method;    /* where "self" is the container's owner */
    ss_source_file source;
    /* When the code is that of a function to which the container is passed. */
    const struct reading *caller;
    PyObject *function, *parameters;
    const char *arguments; /* the text after the call's bracket */
} reading;

/* Where a line names the container, with any "self." or "trainer." before it. */
typedef struct mention {
    const char *line, *start, *end;
} mention;

/* Start with `end` at the line's beginning. */
static bool next_mention(const reading *self, mention *it)
{
    for (const char *name; (name = strstr(it->end, self->name));) {
        it->end = name + strlen(self->name);
        for (it->start = name; it->start > it->line && (ss_is_name_character(it->start[-1]) || it->start[-1] == '.');)
            it->start--;
        bool is_ours = self->is_attribute ? it->start < name && name[-1] == '.' : it->start == name;
        if (is_ours && !ss_is_name_character(*it->end) && (self->in_method || !ss_starts_with(it->start, "self.")))
            return true;
    }
    return false;
}

static bool comes_after(mention it, const char *text)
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

static PyObject *attribute(PyObject *attributes, const PyTypeObject *type, const char *name)
{
    PyObject *value = attributes ? item_named(attributes, name) : NULL;
    for (; !value && type && type->tp_dict; type = type->tp_base)
        value = item_named(type->tp_dict, name);
    return value;
}

/* Copies the name at *text, and moves past it and a dot that follows. */
static const char *take_name(const char **text, char name[LONGEST_NAME])
{
    size_t length = 0;
    for (; ss_is_name_character(**text) && length < LONGEST_NAME - 1; ++*text)
        name[length++] = **text;
    name[length] = '\0';
    *text += **text == '.';
    return name;
}

static int nesting_change(char character)
{
    return (strchr("([{", character) != NULL) - (strchr(")]}", character) != NULL);
}

/* The argument after this one in a call; NULL after the last. */
static const char *next_argument(const char *text)
{
    for (int depth = 0; *text && depth >= 0; text++) {
        if (*text == ',' && !depth)
            return text + 1;
        depth += nesting_change(*text);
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
static double read_parameter(const reading *self, const char *name, Py_ssize_t index)
{
    Py_ssize_t position = 0;
    for (const char *argument = self->arguments; argument; argument = next_argument(argument), position++) {
        char keyword[LONGEST_NAME];
        const char *rest = argument;
        take_name(&rest, keyword);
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
    char name[LONGEST_NAME];
    while (value) {
        if ((*text)[-1] == '.') {
            value = attribute(ss_attributes_of(value), Py_TYPE(value), take_name(text, name));
        } else if (PyDict_Check(value) && (ss_starts_with(*text, "['") || ss_starts_with(*text, "[\""))) {
            *text += 2;
            value = item_named(value, take_name(text, name));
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
    const reading *self = context;
    char name[LONGEST_NAME];
    if (strcmp(take_name(text, name), "None") == 0)
        return number_in(Py_None);
    for (Py_ssize_t i = 0; self->caller && i < PyTuple_GET_SIZE(self->parameters); i++)
        if (PyUnicode_CompareWithASCIIString(PyTuple_GET_ITEM(self->parameters, i), name) == 0)
            return (*text)[-1] == '.' ? NAN : read_parameter(self, name, i);
    PyObject *value = self->in_method || self->caller ? NULL : ss_root_local(self->chain->root, name);
    if (self->in_method && strcmp(name, "self") == 0)
        value = attribute(self->chain->owner, self->chain->owner_type, take_name(text, name));
    else if (!value)
        value = attribute(self->globals, NULL, name);
    return number_in(follow(value, text));
}

/* The length that the text begins with. 0 when it states none, as in "[:]", or none that can be reached. */
static int64_t evaluate(const reading *self, const char *text)
{
    if (strchr("-:,]", *text))
        return 0;
    double length = ss_expression_value(text, read_name, self);
    if (isnan(length))
        return SS_COMPUTED_LIMIT;
    return length >= 1 && length < (double)SS_COMPUTED_LIMIT ? (int64_t)length : 0;
}

/* Binding a parameter anew does nothing to the caller's container. */
static bool is_assigned(const reading *self, mention it)
{
    const char *rest = ss_starts_with(it.end, "[:]") ? it.end + 3 : it.end;
    return rest[0] == '=' && rest[1] != '=' && (rest > it.end || !self->caller);
}

static bool loses_items(const reading *self, mention it)
{
    return ss_starts_with(it.end, ".pop") || ss_starts_with(it.end, ".clear(") || ss_starts_with(it.end, ".remove(") ||
           comes_after(it, "del ") || comes_after(it, "heappop(") || comes_after(it, "heappushpop(") ||
           comes_after(it, "heapreplace(") || is_assigned(self, it);
}

static bool gains_items(mention it)
{
    const char *bracket = *it.end == '[' ? strstr(it.end, "]=") : NULL;
    return ss_starts_with(it.end, ".append(") || comes_after(it, "heappush(") || (bracket && bracket[2] != '=');
}

/* "if len(best) > 5:" with items taken out beneath it, or "if len(best) < 5:" with items put in. */
static int64_t guarded_length(const reading *self, size_t line, mention test)
{
    if (!comes_after(test, "len(") || test.end[0] != ')' || !test.end[1] || !strchr("<>=", test.end[1]))
        return 0;
    if (test.end[1] == '<' && ss_starts_with(test.line, "while "))
        return 0; /* it says how long the loop runs, which may be the whole of training */
    for (size_t i = line, end = ss_source_block_end(&self->source, line); i < end; i++) {
        const char *text = self->source.lines.items[i].text;
        for (mention it = {text, .end = i == line ? test.end : text}; next_mention(self, &it);)
            if (test.end[1] == '<' ? gains_items(it) : loses_items(self, it))
                return evaluate(self, test.end + (test.end[2] == '=' ? 3 : 2));
    }
    return 0;
}

/* Whether the subscript that opens here ends with a colon. */
static bool is_open_ended(const char *bracket)
{
    const char *at = bracket + 1;
    for (int depth = 1; *at && (depth += nesting_change(*at));)
        at++;
    return *at == ']' && at[-1] == ':';
}

/* "del best[5:]" or "del best[:-5]". */
static int64_t deleted_length(const reading *self, mention it)
{
    if (!comes_after(it, "del ") || *it.end != '[')
        return 0;
    if (ss_starts_with(it.end, "[:-"))
        return evaluate(self, it.end + 3);
    return is_open_ended(it.end) ? evaluate(self, it.end + 1) : 0;
}

/* "best[-5:]", or "sorted(best + [entry])[:5]": a slice of the container, or of brackets that hold it. */
static int64_t slice_of(const reading *self, mention it)
{
    int depth = 0; /* of the brackets that were opened after it */
    bool follows_it = true;
    for (const char *at = it.end; *at; at++) {
        at += follows_it && ss_starts_with(at, "[::-1][") ? strlen("[::-1]") : 0;
        if (follows_it && (ss_starts_with(at, "[:") || (ss_starts_with(at, "[-") && is_open_ended(at))))
            return evaluate(self, at + 2);
        depth += nesting_change(*at);
        follows_it = depth < 0;
        depth = SS_MAX(depth, 0);
    }
    return 0;
}

/* "best = sorted(best)[:5]" or "best = heapq.nlargest(5, best)". */
static int64_t sliced_length(const reading *self, mention target)
{
    mention source = target;
    if (!is_assigned(self, target) || !next_mention(self, &source))
        return 0;
    for (const char *at = target.end; at < source.start; at++)
        if (ss_starts_with(at, "nlargest(") || ss_starts_with(at, "nsmallest("))
            return evaluate(self, strchr(at, '(') + 1);
    for (mention rest = source; next_mention(self, &rest);)
        if (*rest.end == '[' && rest.end[1] != '-' && is_open_ended(rest.end))
            return 0; /* "kept = kept[:at] + [entry] + kept[at:]" only inserts */
    return slice_of(self, source);
}

static int64_t read_code(reading *self, PyObject *file, int first_line);

static int64_t read_function(reading *self, PyObject *function)
{
    const PyCodeObject *code = (PyCodeObject *)PyFunction_GET_CODE(function);
    self->globals = PyFunction_GET_GLOBALS(function);
    return read_code(self, code->co_filename, code->co_firstlineno);
}

/* A new tuple of the names of those that can be given by position, or NULL. */
static PyObject *parameters_of(PyObject *function)
{
    PyObject *code = PyFunction_GET_CODE(function);
    PyObject *variables = PyObject_GetAttrString(code, "co_varnames");
    PyObject *parameters = variables ? PyTuple_GetSlice(variables, 0, ((PyCodeObject *)code)->co_argcount) : NULL;
    Py_XDECREF(variables);
    PyErr_Clear();
    return parameters;
}

static const char *enclosing_bracket(mention it)
{
    int depth = 0;
    for (const char *at = it.start; at-- > it.line;) {
        depth += (*at == ')') - (*at == '(');
        if (depth < 0)
            return at;
    }
    return NULL;
}

/* "offer(best, entry)", where a function of the same module does the cutting. */
static int64_t delegated_length(const reading *self, mention it)
{
    const char *bracket = enclosing_bracket(it);
    if (self->caller || !bracket || (*it.end != ',' && *it.end != ')'))
        return 0;
    const char *start = bracket;
    while (start > it.line && (ss_is_name_character(start[-1]) || start[-1] == '.'))
        start--;
    char name[LONGEST_NAME];
    PyObject *function = attribute(self->globals, NULL, take_name(&start, name));
    Py_ssize_t index = 0;
    const char *argument = bracket + 1;
    for (; argument && argument < it.start; index++)
        argument = next_argument(argument);
    if (start != bracket || argument != it.start || !function || !PyFunction_Check(function))
        return 0;
    reading callee = {self->chain, .caller = self, .function = function, .arguments = bracket + 1};
    callee.parameters = parameters_of(function);
    if (callee.parameters && index < PyTuple_GET_SIZE(callee.parameters))
        callee.name = PyUnicode_AsUTF8(PyTuple_GET_ITEM(callee.parameters, index));
    PyErr_Clear();
    int64_t length = callee.name ? read_function(&callee, function) : 0;
    ss_source_release(&callee.source);
    Py_XDECREF(callee.parameters);
    return length;
}

static int64_t read_line(const reading *self, size_t line)
{
    const char *text = self->source.lines.items[line].text;
    int64_t length = 0;
    for (mention it = {text, .end = text}; next_mention(self, &it);) {
        const int64_t found[] = {guarded_length(self, line, it), deleted_length(self, it), sliced_length(self, it),
                                 delegated_length(self, it)};
        for (size_t i = 0; i < SS_COUNT(found); i++)
            length = SS_MAX(length, found[i]);
    }
    return length;
}

/* `first_line` counts from 1, and is 0 for the whole file. */
static int64_t read_code(reading *self, PyObject *file, int first_line)
{
    const char *path = file && PyUnicode_Check(file) ? PyUnicode_AsUTF8(file) : NULL;
    PyErr_Clear();
    if (!path)
        return 0;
    ss_source_read(&self->source, path);
    const ss_code_line *lines = self->source.lines.items;
    size_t line = (size_t)SS_MAX(first_line - 1, 0);
    size_t end = self->source.lines.count;
    while (line < end && (*lines[line].text == '@' || *lines[line].text == ')'))
        line++;
    if (first_line && line < end)
        end = ss_source_block_end(&self->source, line);
    int64_t length = 0;
    for (size_t first = line; line < end; line++) {
        mention parameter = {lines[line].text, .end = lines[line].text};
        if (!ss_starts_with(parameter.line, "def ")) {
            int64_t found = read_line(self, line);
            length = SS_MAX(length, found);
        } else if ((line > first || !first_line) && next_mention(self, &parameter)) {
            line = ss_source_block_end(&self->source, line) - 1; /* in there the name means something else */
        }
    }
    return length;
}

static int64_t read_methods(reading *self)
{
    int64_t length = 0;
    PyObject *name;
    PyObject *method;
    self->in_method = true;
    for (const PyTypeObject *type = self->chain->owner_type; type && type->tp_dict; type = type->tp_base) {
        for (Py_ssize_t position = 0; !length && PyDict_Next(type->tp_dict, &position, &name, &method);) {
            if (PyFunction_Check(method) && ss_function_mentions(method, self->name))
                length = read_function(self, method);
        }
    }
    return length;
}

/* A notebook's module has no file. What can reach its variables is the cell that runs, and the functions of any cell.
 */
static int64_t read_notebook(reading *self)
{
    PyObject *globals = self->globals;
    int64_t length = read_code(self, ss_running_cell(globals), 0);
    PyObject *name;
    PyObject *value;
    for (Py_ssize_t position = 0; !length && PyDict_Next(globals, &position, &name, &value);)
        if (PyFunction_Check(value) && PyFunction_GET_GLOBALS(value) == globals &&
            ss_function_mentions(value, self->name))
            length = read_function(self, value);
    return length;
}

int64_t ss_trimmed_length(PyObject *container, const ss_chain *chain)
{
    const ss_root *root = chain->root;
    PyObject *key = chain->owner_type ? ss_key_of(chain->owner, container) : chain->is_root ? root->name : NULL;
    const char *name = key && PyUnicode_Check(key) ? PyUnicode_AsUTF8(key) : NULL;
    PyErr_Clear();
    if (!name || !*name)
        return 0;
    reading self = {chain, name, chain->owner_type != NULL, root->globals};
    PyObject *file = attribute(root->globals, NULL, "__file__");
    int64_t length = 0;
    if (root->code)
        length = read_code(&self, root->code->co_filename, root->code->co_firstlineno);
    else if (file)
        length = read_code(&self, file, 0);
    else if (root->globals)
        length = read_notebook(&self);
    length = length ? length : read_methods(&self);
    ss_source_release(&self.source);
    return length;
}
