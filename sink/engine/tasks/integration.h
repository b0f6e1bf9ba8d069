/* Notification integrations: the webhooks that a task may name. Any thread may call. */
#pragma once

#include "sink/engine/catalog/object.h"
#include "sink/engine/sql/syntax.h"

/* The names of their properties. */
#define WEBHOOK_URL "WEBHOOK_URL"
#define WEBHOOK_TEMPLATE "WEBHOOK_BODY_TEMPLATE"
#define WEBHOOK_HEADERS "WEBHOOK_HEADERS"

bool integration_is_enabled(const Object *integration);

/* ('Name' = 'value', ...) as header lines, with a Content-Type. False if it is anything else. */
bool integration_read_headers(const Object *integration, Arena *arena, NameList *lines);
