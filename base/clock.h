/* Time, in microseconds everywhere. Any thread may call. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#define MILLISECOND INT64_C(1000)
#define SECOND (1000 * MILLISECOND)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)

/* Since 1970, in UTC. It can jump. */
int64_t clock_wall(void);

/* For durations and deadlines. It never jumps. */
int64_t clock_steady(void);

/* The CPU time that the calling thread has used. It costs a system call. */
int64_t clock_thread_cpu(void);

/* Any other of the system's clocks; 0 if it is gone. */
int64_t clock_read(clockid_t id);

typedef struct {
    char text[64];
} TimeText;

/* A clock_wall() time in UTC, by a format of strftime. Empty if that cannot show it. */
TimeText clock_format(int64_t wall, const char *format) __attribute__((format(strftime, 2, 0)));

void clock_sleep(int64_t duration);

/* Waits on `condition` until a clock_steady() deadline. False when the deadline came first. */
bool clock_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t deadline);
