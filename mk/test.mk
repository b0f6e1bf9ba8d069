# Tests, fuzzers and benchmarks.

UNIT_TESTS := $(call programs_of,$(wildcard tests/unit/*_test.c))
E2E_TESTS := $(call programs_of,$(wildcard tests/e2e/*_test.c))
BROWSER_TEST := tests/clients/console_test.py
CLIENT_TESTS := $(filter-out $(BROWSER_TEST),$(wildcard tests/clients/*_test.py))
SQL_RUNNER := $(BUILD)/tests/sql/runner
SQL_CASES := $(call find,tests/sql,*.slt)
KAFKA_TESTS := $(filter $(BUILD)/tests/e2e/kafka_%,$(E2E_TESTS))
FUZZERS := $(call programs_of,$(wildcard tests/fuzz/*_fuzzer.c))
KAFKA_NODE := tests/support/kafka-node
# A test spends much of its time waiting.
TESTING := --no-print-directory --jobs=$(shell expr 2 \* $(JOBS)) --output-sync=target --keep-going
DISK_SHIM := $(BUILD)/tests/shim/disk_shim.so
TEST_DEFINES := -DPENSTOCK_BINARY='"$(abspath $(BUILD)/penstock)"' -DPENSTOCK_SOURCE='"$(CURDIR)"' \
                -DPENSTOCK_DISK_SHIM='"$(abspath $(DISK_SHIM))"'

.PHONY: test test-kafka test-threads fuzz soak faults bench
.PHONY: check check-kafka old-directory fuzzers

# ---- What people type ----

test:
	@.ci/setup build test python package browser
	@$(MAKE) $(TESTING) $(BROWSER_TEST).run check check-packages
	@$(MAKE) $(TESTING) check VARIANT=sanitize

test-kafka:
	@.ci/setup build test kafka python
	@$(MAKE) $(PARALLEL) $(KAFKA_TESTS) $(COMPOSE) $(CHDB)/installed
	@$(KAFKA_NODE) with $(MAKE) $(TESTING) check-kafka

THREAD_TESTS ?= unit/channels unit/sessions e2e/endurance_faults e2e/server e2e/sql_api \
    e2e/streaming e2e/tasks e2e/dynamic e2e/freshness e2e/file_pipes e2e/kafka_running \
    e2e/kafka_formats e2e/kafka_dead_letters e2e/kafka_snowflake e2e/kafka_group e2e/kafka_upsert \
    e2e/kafka_pipes e2e/kafka_interruptions e2e/http_faults e2e/copy e2e/upkeep
test-threads:
	@.ci/setup build test
	@$(MAKE) $(TESTING) VARIANT=thread $(THREAD_TESTS:%=build/thread/tests/%_test.run)

FUZZ_SECONDS ?= 300
fuzz:
	@.ci/setup build fuzz
	@$(MAKE) $(PARALLEL) VARIANT=fuzz fuzzers
	@tests/fuzz/run $(FUZZ_SECONDS) $(FUZZ_TARGETS)

SOAK_REFRESHES ?= 100000
SOAK_SEED ?= 1
soak:
	@.ci/setup build test
	@$(MAKE) $(PARALLEL) $(BUILD)/tests/e2e/derive_test
	@tests/support/soak $(BUILD)/tests/e2e/derive_test $(SOAK_REFRESHES) $(SOAK_SEED) $(JOBS)

FAULTS_PERCENT ?= 100
FAULTS_SEED ?= 1
FAULTS_ONLY ?= *
FAULT_TESTS := $(call programs_of,$(wildcard $(FAULTS_ONLY:%=tests/e2e/%*faults_test.c)))
faults:
	@.ci/setup build test python
	@$(MAKE) $(PARALLEL) $(FAULT_TESTS)
	@PENSTOCK_TEST_FAULTS=$(FAULTS_PERCENT) PENSTOCK_TEST_SEED=$(FAULTS_SEED) \
	    $(MAKE) $(TESTING) $(FAULT_TESTS:=.run)

bench: all
	@.ci/setup kafka python bench
	@$(MAKE) $(PARALLEL) $(VENV)/installed $(CHDB)/installed
	PENSTOCK_TEST_KAFKA_JIT=4 PENSTOCK_TEST_KAFKA_SESSION_MS=60000 \
	    $(KAFKA_NODE) with $(VENV)/bin/python tests/bench/bench.py $(BENCH)

# ---- Building them ----

$(BUILD)/tests/%.o: DEFINES := $(TEST_DEFINES)

$(UNIT_TESTS) $(E2E_TESTS) $(SQL_RUNNER): %: %.o $(SUPPORT) $(LIBRARY)
	@$(LINK) -lcmocka $(LIBS)

ifeq ($(VARIANT),thread)
$(BUILD)/penstock $(UNIT_TESTS) $(E2E_TESTS) $(SQL_RUNNER): \
    $(call objects_of,$(wildcard tests/threads/*.c))
endif

$(E2E_TESTS) $(SQL_RUNNER): | $(BUILD)/penstock
$(filter %freshness_test %outage_test,$(E2E_TESTS)): | $(PROMTOOL)

# The shim is loaded ahead of the sanitizers' libraries, so it is built without them.
$(DISK_SHIM:.so=.o): override CFLAGS := -O2 -g -fPIC -U_FORTIFY_SOURCE
$(DISK_SHIM): $(DISK_SHIM:.so=.o)
	@$(CC) -shared -pthread -o $@ $<

$(filter %faults_test,$(E2E_TESTS)): | $(DISK_SHIM)

# ---- Running them ----

check: $(addsuffix .run,$(E2E_TESTS) $(CLIENT_TESTS) $(UNIT_TESTS) $(SQL_CASES))

# That program restarts the broker, so it runs alone.
RESTARTS_KAFKA := $(BUILD)/tests/e2e/kafka_outage_test
check-kafka: $(addsuffix .run,$(filter-out $(RESTARTS_KAFKA),$(KAFKA_TESTS)))
	$(RESTARTS_KAFKA)

$(filter $(addprefix $(BUILD)/tests/e2e/,clickhouse_% kafka_clickhouse_%),$(E2E_TESTS)): | $(CHDB)/installed

%_test.run: %_test
	$<

CLIENT_PATHS = PENSTOCK_BINARY=$(abspath $(BUILD)/penstock) PENSTOCK_DRIVERS=$(abspath $(DRIVERS))

%_test.py.run: %_test.py $(BUILD)/penstock $(VENV)/installed
	$(CLIENT_PATHS) $(VENV)/bin/python -B $<

tests/clients/node_driver_test.py.run: $(DRIVERS)/node/installed
tests/clients/snow_sql_test.py.run: $(DRIVERS)/snow/installed
tests/clients/python_driver_test.py.run: tests/clients/python_driver_test.py $(BUILD)/penstock \
                                         $(DRIVERS)/snow/installed $(DRIVERS)/python/installed
	$(CLIENT_PATHS) $(DRIVERS)/snow/bin/python -B $<
	$(CLIENT_PATHS) $(DRIVERS)/python/bin/python -B $<

old-directory: $(BUILD)/penstock $(VENV)/installed
	$(CLIENT_PATHS) $(VENV)/bin/python -B tests/clients/make_old_directory.py

%.slt.run: %.slt $(SQL_RUNNER)
	$(SQL_RUNNER) $<

fuzzers: $(FUZZERS)

$(FUZZERS): %: %.o $(LIBRARY)
	@$(LINK) -fsanitize=fuzzer $(LIBS)
