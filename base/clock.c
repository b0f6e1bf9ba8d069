#include "base/clock.h"

#include <errno.h>
#include <time.h>

int64_t clock_read(clockid_t id) {
    struct timespec now = {0};
    clock_gettime(id, &now);
    return now.tv_sec * SECOND + now.tv_nsec / 1000;
}

static struct timespec to_timespec(int64_t time) {
    return (struct timespec){.tv_sec = time / SECOND, .tv_nsec = time % SECOND * 1000};
}

int64_t clock_wall(void) {
    return clock_read(CLOCK_REALTIME);
}

int64_t clock_steady(void) {
    return clock_read(CLOCK_MONOTONIC);
}

int64_t clock_thread_cpu(void) {
    return clock_read(CLOCK_THREAD_CPUTIME_ID);
}

TimeText clock_format(int64_t wall, const char *format) {
    time_t seconds = wall / SECOND;
    struct tm parts;
    TimeText time;
    if (!gmtime_r(&seconds, &parts) || !strftime(time.text, sizeof time.text, format, &parts))
        time.text[0] = '\0';
    return time;
}

void clock_sleep(int64_t duration) {
    struct timespec left = to_timespec(duration);
    while (nanosleep(&left, &left) != 0 && errno == EINTR) {
    }
}

bool clock_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t deadline) {
    struct timespec until = to_timespec(deadline);
    return pthread_cond_clockwait(condition, mutex, CLOCK_MONOTONIC, &until) == 0;
}
