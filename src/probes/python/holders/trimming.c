#include "probes/python/holders/trimming.h"

#include "base/names.h"
#include "capture/holder_note.h"
#include "probes/python/holders/bytecode.h"
#include "probes/python/holders/reading.h"

/* "del best[5:]" or "del best[:-5]". */
static int64_t deleted_length(const ss_reading *self, ss_mention it)
{
    if (!ss_comes_after(it, "del ") || *it.end != '[')
        return 0;
    if (ss_starts_with(it.end, "[:-"))
        return ss_read_length(self, it.end + 3);
    return ss_is_open_ended(it.end) ? ss_read_length(self, it.end + 1) : 0;
}

/* "best[-5:]", or "sorted(best + [entry])[:5]": a slice of the container, or of brackets that hold it. */
static int64_t slice_of(const ss_reading *self, ss_mention it)
{
    int depth = 0; /* of the brackets that were opened after it */
    bool follows_it = true;
    for (const char *at = it.end; *at; at++) {
        at += follows_it && ss_starts_with(at, "[::-1][") ? strlen("[::-1]") : 0;
        if (follows_it && (ss_starts_with(at, "[:") || (ss_starts_with(at, "[-") && ss_is_open_ended(at))))
            return ss_read_length(self, at + 2);
        depth += ss_nesting_change(*at);
        follows_it = depth < 0;
        depth = SS_MAX(depth, 0);
    }
    return 0;
}

/* "best = sorted(best)[:5]" or "best = heapq.nlargest(5, best)". */
static int64_t sliced_length(const ss_reading *self, ss_mention target)
{
    ss_mention source = target;
    if (!ss_is_assigned(self, target) || !ss_next_mention(self, &source))
        return 0;
    for (const char *at = target.end; at < source.start; at++)
        if (ss_starts_with(at, "nlargest(") || ss_starts_with(at, "nsmallest("))
            return ss_read_length(self, strchr(at, '(') + 1);
    for (ss_mention rest = source; ss_next_mention(self, &rest);)
        if (*rest.end == '[' && rest.end[1] != '-' && ss_is_open_ended(rest.end))
            return 0; /* "kept = kept[:at] + [entry] + kept[at:]" only inserts */
    return slice_of(self, source);
}

static int64_t read_code(ss_reading *self, PyCodeObject *code);

static int64_t read_function(ss_reading *self, PyObject *function)
{
    self->globals = PyFunction_GET_GLOBALS(function);
    return read_code(self, (PyCodeObject *)PyFunction_GET_CODE(function));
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

static const char *enclosing_bracket(ss_mention it)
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
static int64_t delegated_length(const ss_reading *self, ss_mention it)
{
    const char *bracket = enclosing_bracket(it);
    if (self->caller || !bracket || (*it.end != ',' && *it.end != ')'))
        return 0;
    const char *start = bracket;
    while (start > it.line && (ss_is_name_character(start[-1]) || start[-1] == '.'))
        start--;
    char name[SS_LONGEST_NAME];
    PyObject *function = ss_find_attribute(self->globals, NULL, ss_take_name(&start, name));
    Py_ssize_t index = 0;
    const char *argument = bracket + 1;
    for (; argument && argument < it.start; index++)
        argument = ss_next_argument(argument);
    if (start != bracket || argument != it.start || !function || !PyFunction_Check(function))
        return 0;
    ss_reading callee = {self->chain, .caller = self, .function = function, .arguments = bracket + 1};
    callee.parameters = parameters_of(function);
    if (callee.parameters && index < PyTuple_GET_SIZE(callee.parameters))
        callee.name = PyUnicode_AsUTF8(PyTuple_GET_ITEM(callee.parameters, index));
    PyErr_Clear();
    int64_t length = callee.name ? read_function(&callee, function) : 0;
    ss_source_release(&callee.source);
    Py_XDECREF(callee.parameters);
    return length;
}

static int64_t read_line(const ss_reading *self, size_t line)
{
    const char *text = self->source.lines.items[line].text;
    int64_t length = ss_guarded_length(self, line);
    for (ss_mention it = {text, .end = text}; ss_next_mention(self, &it);) {
        const int64_t found[] = {deleted_length(self, it), sliced_length(self, it), delegated_length(self, it)};
        for (size_t i = 0; i < SS_COUNT(found); i++)
            length = SS_MAX(length, found[i]);
    }
    return length;
}

static bool open_source(ss_reading *self, PyObject *file)
{
    const char *path = file && PyUnicode_Check(file) ? PyUnicode_AsUTF8(file) : NULL;
    PyErr_Clear();
    if (path)
        ss_source_read(&self->source, path);
    return path && self->source.lines.count;
}

/* `first_line` counts from 1, and is 0 for the whole file. */
static int64_t read_lines(ss_reading *self, int first_line)
{
    const ss_code_line *lines = self->source.lines.items;
    size_t line = (size_t)SS_MAX(first_line - 1, 0);
    size_t end = self->source.lines.count;
    while (line < end && (*lines[line].text == '@' || !*lines[line].text))
        line++;
    if (first_line && line < end)
        end = ss_source_block_end(&self->source, line);
    ss_inline_temporaries(self, line, end);
    int64_t length = 0;
    for (size_t first = line; line < end; line++) {
        ss_mention parameter = {lines[line].text, .end = lines[line].text};
        if (!ss_starts_with(parameter.line, "def ")) {
            int64_t found = read_line(self, line);
            length = SS_MAX(length, found);
        } else if ((line > first || !first_line) && ss_next_mention(self, &parameter)) {
            line = ss_source_block_end(&self->source, line) - 1; /* in there the name means something else */
        }
    }
    return length;
}

static int64_t read_code(ss_reading *self, PyCodeObject *code)
{
    if (!open_source(self, code->co_filename))
        return ss_bytecode_cuts(code, self->name) ? SS_COMPUTED_LIMIT : 0;
    return read_lines(self, code->co_flags & CO_OPTIMIZED ? code->co_firstlineno : 0);
}

static int64_t read_methods(ss_reading *self)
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

/* A notebook's module has no file, nor has a prompt's. What can reach its variables is the cell that runs, and the
 * functions of any cell.
 */
static int64_t read_notebook(ss_reading *self)
{
    PyObject *globals = self->globals;
    PyCodeObject *cell = ss_running_cell(globals);
    int64_t length = cell ? read_code(self, cell) : 0;
    PyObject *name;
    PyObject *value;
    for (Py_ssize_t position = 0; !length && PyDict_Next(globals, &position, &name, &value);)
        if (PyFunction_Check(value) && PyFunction_GET_GLOBALS(value) == globals &&
            ss_function_mentions(value, self->name))
            length = read_function(self, value);
    return length;
}

/* Takes "Trainer.history['loss']" apart. False when the path ends in no name, or leads through a closure. */
static bool name_container(const char *path, ss_reading *self, char name[SS_LONGEST_NAME])
{
    const char *at = path;
    do {
        ss_take_name(&at, name);
        for (self->subscripts = at; *at == '[';)
            at = ss_bracket_end(at);
        at += *at == '.';
    } while (*name && ss_is_name_character(*at));
    self->name = name;
    return *name && !*at;
}

int64_t ss_trimmed_length(PyObject *container, ss_chain *chain)
{
    const ss_root *root = chain->root;
    char name[SS_LONGEST_NAME];
    ss_reading self = {chain, .is_attribute = chain->owner_type != NULL, .globals = root->globals};
    PyObject *key = chain->owner_type ? ss_key_of(chain->owner, container) : chain->is_root ? root->name : NULL;
    self.name = key && PyUnicode_Check(key) ? PyUnicode_AsUTF8(key) : NULL;
    PyErr_Clear();
    if (self.name ? !*self.name : !root->name || !name_container(ss_buffer_text(&chain->path), &self, name))
        return 0;
    int64_t length = 0;
    if (root->code)
        length = read_code(&self, (PyCodeObject *)root->code);
    else if (open_source(&self, ss_find_attribute(root->globals, NULL, "__file__")))
        length = read_lines(&self, 0);
    else if (root->globals)
        length = read_notebook(&self);
    length = length ? length : read_methods(&self);
    ss_source_release(&self.source);
    return length;
}
