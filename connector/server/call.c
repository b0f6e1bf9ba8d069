/* What handlers read from a call, and write to it. */
#include "base/json_read.h"
#include "connector/server/route.h"

/* In jansson's tree, a value of two bytes can take two hundred. */
enum { MOST_BODY_VALUES = 20000 };

const char *call_parameter(const Call *call, const char *name) {
    for (size_t i = 0; i < REQUEST_MAX_PARAMETERS; i++) {
        const Parameter *parameter = &call->request->parameters[i];
        if (parameter->name && strcmp(parameter->name, name) == 0)
            return parameter->value;
    }
    return NULL;
}

json_t *call_json_body(const Call *call, Error *error) {
    Text text = call->request->body.size ? call->request->body : text_of("{}");
    if (json_most_values(text) > MOST_BODY_VALUES) {
        error_format(error, ERROR_USAGE, "the body is past the limit of %d JSON values",
                     MOST_BODY_VALUES);
        return NULL;
    }
    json_error_t problem;
    json_t *body = json_loadb(text.data, text.size, JSON_REJECT_DUPLICATES, &problem);
    if (json_is_object(body))
        return body;
    error_format(error, ERROR_USAGE, "the body must be a JSON object%s%s", body ? "" : ": ",
                 body ? "" : problem.text);
    json_decref(body);
    return NULL;
}

bool call_reply_json(Call *call, json_t *value, Error *error) {
    char *line = value ? json_dumps(value, JSON_COMPACT | JSON_SHORT_REALS) : NULL;
    json_decref(value);
    if (!line)
        return error_set(error, ERROR_DATA, "the reply holds text that is not valid UTF-8");
    buffer_printf(&call->reply, "%s\n", line);
    free(line);
    return true;
}
