/* Tells a webhook how a task's run ended. Any thread may call. */
#pragma once

#include "sink/engine/tasks/task_run.h"

/*
 * Posts the job's outcome to the integration that its task, or else its root, names in `property`,
 * if there is one and it is enabled. It tries once, waits a few seconds at most, and logs a
 * failure.
 */
void notification_send(TaskJob *job, const char *property, const Log *log);
