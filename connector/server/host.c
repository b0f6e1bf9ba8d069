#include "connector/server/host.h"

#include "base/clock.h"
#include "channels/appends.h"
#include "connector/server/console.h"
#include "connector/server/directory.h"
#include "connector/server/http_server.h"
#include "connector/server/pipeline.h"
#include "connector/server/sessions.h"
#include "connector/server/snowflake/conversations.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#define TICK (50 * MILLISECOND)

/* How long to wait for a command that has opened the directory itself to finish. */
#define OPEN_PATIENCE (10 * SECOND)

/* A supervisor may signal both the process and its group, which is one request and not two. */
#define SIGNAL_ECHO (500 * MILLISECOND)

struct Host {
    Service service;
    RequestBudget request_budget;
    Config worker_config; /* a shallow copy, with the folder and port that this worker has taken */
    Buffer worker_folder;
    bool takes_any_port;
    Claim *claim;
    ServerTls tls;
    HttpServer *server;

    pthread_t signal_thread;
    pthread_t upkeep_thread;
    bool has_signal_thread;
    bool has_upkeep_thread;
    atomic_bool is_stopping;
    atomic_bool has_stopped_serving;
    atomic_bool is_closing;
};

static sigset_t stop_signals(void) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    return signals;
}

static void *watch_signals(void *argument) {
    Host *host = argument;
    const Log *log = &host->service.config->log;
    sigset_t signals = stop_signals();
    int64_t first_at = 0;
    while (!host->is_closing) {
        int signal = sigtimedwait(&signals, NULL, &(struct timespec){.tv_nsec = TICK * 1000});
        if (signal > 0 && !first_at) {
            first_at = clock_steady();
            log_info(log, "stopping on SIG%s", sigabbrev_np(signal));
            host->is_stopping = true;
        } else if (signal > 0 && clock_steady() - first_at > SIGNAL_ECHO) {
            log_warning(log, "ending at once on a second signal; what was committed is safe");
            _exit(128 + signal);
        }
    }
    return NULL;
}

static void *keep_up(void *argument) {
    Host *host = argument;
    while (!host->has_stopped_serving) {
        Error cause;
        if (engine_is_broken(host->service.engine, &cause))
            host->is_stopping = true;
        /* So that the log tells of a pause even while nothing arrives. */
        (void)engine_check_disk(host->service.engine, &cause);
        sessions_sweep(host->service.sessions, host->service.config->http_session_timeout);
        if (host->service.conversations)
            conversations_sweep(host->service.conversations);
        clock_sleep(TICK);
    }
    return NULL;
}

static bool start_thread(Host *host, pthread_t *thread, void *(*run)(void *), Error *error) {
    errno = pthread_create(thread, NULL, run, host);
    return !errno || error_from_errno(error, ERROR_FATAL, "cannot start a thread");
}

static bool open_engine(Host *host, size_t memory, Error *error) {
    const Config *config = host->service.config;
    EngineOptions options = {.data_dir = config->data_dir,
                             .database = config->database,
                             .schema = config->schema,
                             .memory_limit = memory,
                             .min_free = config->disk_min_free,
                             .log = &config->log,
                             .intake = host->service.intake,
                             .stage_roots = config->stage_roots.items,
                             .stage_root_count = config->stage_roots.count};
    int64_t deadline = clock_steady() + OPEN_PATIENCE;
    while (!(host->service.engine = engine_open(&options, error))) {
        if (error->kind != ERROR_CONFLICT || host->is_stopping || clock_steady() > deadline)
            return false;
        clock_sleep(TICK);
    }
    return true;
}

static void host_free(Host *host) {
    if (host->service.engine)
        engine_close(host->service.engine);
    intake_free(host->service.intake);
    claim_release(host->claim);
    server_tls_free(&host->tls);
    host->is_closing = true;
    if (host->has_signal_thread)
        pthread_join(host->signal_thread, NULL);
    buffer_free(&host->worker_folder);
    free(host);
}

void host_block_signals(void) {
    sigset_t signals = stop_signals();
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    (void)signal(SIGPIPE, SIG_IGN);
}

Host *host_open(const Config *config, size_t engine_memory, Error *error) {
    memory_limit_heaps(config->memory_limit);
    host_block_signals();
    Host *host = memory_zeroed(sizeof *host);
    host->service = (Service){.config = config, .intake = intake_new(), .started_at = clock_wall()};
    host->has_signal_thread = start_thread(host, &host->signal_thread, watch_signals, error);
    if (host->has_signal_thread && server_tls_read(&host->tls, config, error) &&
        (host->claim = directory_claim(config, error)) && open_engine(host, engine_memory, error) &&
        pipeline_apply(host->service.engine, config, error))
        return host;
    host_free(host);
    return NULL;
}

static bool claim_worker_folder(Host *host, Error *error) {
    Config *config = &host->worker_config;
    const char *shared = config->data_dir;
    for (int number = 2; !(host->claim = directory_claim(config, error)); number++) {
        if (error->kind != ERROR_CONFLICT)
            return false;
        buffer_truncate(&host->worker_folder, 0);
        buffer_printf(&host->worker_folder, "%s/worker-%d", shared, number);
        config->data_dir = host->worker_folder.data;
        host->takes_any_port = true;
    }
    return true;
}

Host *host_open_worker(const Config *config, Desk *desk, Error *error) {
    host_block_signals();
    Host *host = memory_zeroed(sizeof *host);
    host->worker_config = *config;
    host->takes_any_port = !config->has_http_listen;
    host->service = (Service){.desk = desk,
                              .config = &host->worker_config,
                              .intake = intake_new(),
                              .started_at = clock_wall()};
    host->has_signal_thread = start_thread(host, &host->signal_thread, watch_signals, error);
    if (host->has_signal_thread && server_tls_read(&host->tls, config, error) &&
        claim_worker_folder(host, error))
        return host;
    host_free(host);
    return NULL;
}

Intake *host_intake(const Host *host) {
    return host->service.intake;
}

Engine *host_engine(const Host *host) {
    return host->service.engine;
}

static bool start_worker(Host *host, Error *error) {
    Config *config = &host->worker_config;
    const char *token = claim_token(host->claim);
    host->service.sessions = sessions_new();
    host->server = http_server_start(&host->service, token, &host->tls, error);
    if (!host->server && host->takes_any_port && error->kind == ERROR_RETRY) {
        log_info(&config->log, "%s, so this worker takes a free port", error->message);
        config->http_listen.port = 0;
        host->server = http_server_start(&host->service, token, &host->tls, error);
    }
    if (!host->server || !claim_publish(host->claim, host_url(host), host->tls.pin.data, error))
        return false;
    log_info(&config->log, "a worker for sink=%s at %s; its status is at %s and through --data %s",
             config_sink_name(config), config->target.url, host_url(host), config->data_dir);
    return true;
}

bool host_start(Host *host, Error *error) {
    if (host->service.desk)
        return start_worker(host, error);
    const Config *config = host->service.config;
    if (!(host->service.conversations = conversations_new(config, error)))
        return false;
    host->request_budget.size = request_budget_size(config->memory_limit);
    host->service.request_budget = &host->request_budget;
    host->service.sessions = sessions_new();
    host->has_upkeep_thread = start_thread(host, &host->upkeep_thread, keep_up, error);
    if (!host->has_upkeep_thread || !engine_start(host->service.engine, error) ||
        !(host->service.appends = appends_new(host->service.engine, config->memory_limit, error)) ||
        !(host->server =
              http_server_start(&host->service, claim_token(host->claim), &host->tls, error)) ||
        !claim_publish(host->claim, http_server_url(host->server), host->tls.pin.data, error))
        return false;
    log_info(&config->log, "serving %s at %s", config->data_dir, http_server_url(host->server));
    log_info(&config->log, "the console is at %s/", http_server_url(host->server));
    return true;
}

bool host_offer_console(const Host *host) {
    if (host->service.desk || host->service.config->http_token ||
        tcgetpgrp(STDOUT_FILENO) != getpgrp())
        return false;
    Buffer link = {0};
    console_write_link(&link, http_server_url(host->server), claim_token(host->claim));
    printf("\nThis link signs you in to the console:\n\n    %s\n\n", link.data);
    (void)fflush(stdout);
    buffer_free(&link);
    return true;
}

const char *host_url(const Host *host) {
    return http_server_url(host->server);
}

bool host_is_stopping(const Host *host) {
    return host->is_stopping;
}

void host_wait(Host *host) {
    while (!host->is_stopping)
        clock_sleep(TICK);
}

void host_stop_serving(Host *host) {
    if (host->has_stopped_serving)
        return;
    claim_withdraw(host->claim);
    if (host->service.appends)
        appends_cancel(host->service.appends);
    if (host->service.conversations)
        conversations_stop(host->service.conversations);
    http_server_stop(host->server);
    if (host->service.appends)
        appends_free(host->service.appends);
    host->has_stopped_serving = true;
    if (host->has_upkeep_thread)
        pthread_join(host->upkeep_thread, NULL);
    if (host->service.conversations)
        conversations_free(host->service.conversations);
    sessions_free(host->service.sessions);
}

bool host_close(Host *host, Error *error) {
    host_stop_serving(host);
    Error cause;
    bool is_broken = host->service.engine && engine_is_broken(host->service.engine, &cause);
    if (is_broken)
        *error = cause;
    host_free(host);
    return !is_broken;
}
