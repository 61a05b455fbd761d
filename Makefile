# make          build/tideline, installing what is missing
# make demo     the whole job on an embedded broker
# make install  to PREFIX (/usr/local), under DESTDIR; make uninstall takes it away
# make deb      build/tideline_VERSION_ARCH.deb; make deploy-check checks it and the rest of deploy/
# make test     unit, simulation and integration tests, under ASan and UBSan
# make simulate 10,000 seeds of the simulation, without sanitizers
# make lint     formatters, linters and the layer check
# make fuzz     every parser under libFuzzer (FUZZ_SECONDS=300 each); make fuzz-sql runs one
# make bench    cost beside Kafka Streams; BENCH_FLAGS=--help lists the other performance targets
# make chaos    a group under faults on a real broker (CHAOS_FLAGS=--help)
# make fidelity random work on four live databases, through Debezium and Maxwell (FIDELITY_FLAGS=--help)
# make interop  Delta tables that Spark writes, mirrored at every version
# make soak     20 minutes of steady input, with flat memory and file handles (SOAK_FLAGS=--help)
# make tsan     the tests that start threads, under ThreadSanitizer

BUILD ?= build
CACHE := $(or $(TIDELINE_CACHE),$(or $(XDG_CACHE_HOME),$(HOME)/.cache)/tideline)
PYTHON := $(CACHE)/venv/bin/python
ifeq ($(MAKELEVEL)$(filter -j%,$(MAKEFLAGS)),0)
MAKEFLAGS += -j$(shell nproc)
endif

CFLAGS ?= -O2 -g
LANGUAGE := -std=c17 -D_GNU_SOURCE -I. -pthread
WARNINGS := -Wall -Wextra -Werror -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla -Wformat=2
# On x86, GCC would zero and copy a change with `rep`, which is slow to start. libc's functions are quicker.
STRING_CALLS := $(shell $(CC) -Werror -mstringop-strategy=libcall -fsyntax-only -x c /dev/null 2>/dev/null && echo -mstringop-strategy=libcall)
RELEASE := -flto=auto -fstack-protector-strong $(STRING_CALLS)
SANITIZE := -O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all
FUZZ_CC ?= clang
FUZZ_SECONDS ?= 300
FUZZ_LIMITS := -rss_limit_mb=1024 -malloc_limit_mb=256 -timeout=10
THREADED_UNITS := store shard_state monitor
THREADED := thread or test_group_members or test_group_files or test_group_snapshots or test_http or test_page or test_chaos
# At its default depth the analyzer takes five times as long, which CI cannot spare.
ANALYZER := -Xclang -analyzer-config -Xclang max-nodes=20000

# Expanded in recipes only, which run after install-deps has made one of the two true.
system_rdkafka = $(shell pkg-config --atleast-version=2.6.1 rdkafka && echo yes)
RDKAFKA_CFLAGS = $(if $(system_rdkafka),$(shell pkg-config --cflags rdkafka),-isystem $(CACHE)/librdkafka/include)
RDKAFKA_LIBS = $(if $(system_rdkafka),$(shell pkg-config --libs rdkafka),$(CACHE)/librdkafka/lib/librdkafka.a)
LIBS = $(RDKAFKA_LIBS) -lrocksdb -lsqlite3 -lgmp -lavro -lcjson -lcurl -lmicrohttpd -lssl -lcrypto \
	-lzstd -llz4 -lsnappy -lz -lm -ldl -pthread

LAYERS := base schemas state connectors processor
SOURCES := $(sort $(shell find $(LAYERS) -name '*.c'))
LIBRARY := $(filter-out processor/cli/main.c,$(SOURCES))
TEST_PROGRAMS := $(wildcard tests/unit/test_*.c tests/simulation/test_*.c)
TEST_SUPPORT := $(filter-out $(TEST_PROGRAMS),$(wildcard tests/unit/*.c tests/simulation/*.c))
TESTS := $(TEST_PROGRAMS:%.c=$(BUILD)/san/%)
FUZZERS := $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZED := $(filter base/% schemas/% connectors/delta/% connectors/files/% connectors/path/% connectors/registry/% \
	processor/expr/% processor/language/% processor/plan/meaning.c processor/plan/describe.c \
	processor/plan/impact.c processor/plan/renames_meaning.c,$(SOURCES))
ALL_C := $(sort $(shell find $(LAYERS) tests -name '*.[ch]'))

.PHONY: all demo test test-unit test-integration simulate lint format bench chaos fidelity interop soak tsan clean
.PHONY: $(TESTS:%=%.run) fuzz $(FUZZERS:%=fuzz-%) deps-build deps-test deps-lint deps-fuzz deps-fidelity deps-interop
.SECONDARY:
.DELETE_ON_ERROR:

all: $(BUILD)/tideline

demo: $(BUILD)/tideline
	@$< demo

deps-build:
	@deploy/install-deps build
deps-test deps-lint deps-fuzz deps-fidelity deps-interop: deps-%: deps-build
	@deploy/install-deps $*

$(BUILD)/obj/%.o: %.c | deps-build
	@mkdir -p $(@D)
	@echo "  CC  $<"
	@$(CC) $(LANGUAGE) $(WARNINGS) $(RDKAFKA_CFLAGS) $(RELEASE) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/tideline: $(SOURCES:%.c=$(BUILD)/obj/%.o)
	@echo "  LD  $@"
	@$(CC) $(RELEASE) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) -o $@

# The assembler builds these files in (.incbin), which -MMD does not see.
BUILT_IN := $(BUILD)/obj $(BUILD)/san
$(BUILT_IN:%=%/processor/cli/demo.o): processor/cli/demo_events.jsonl
$(BUILT_IN:%=%/processor/monitor/page.o): $(wildcard processor/monitor/page/*)

$(BUILD)/san/%.o: %.c | deps-build
	@mkdir -p $(@D)
	@echo "  CC  $< (sanitized)"
	@$(CC) $(LANGUAGE) $(WARNINGS) $(RDKAFKA_CFLAGS) $(SANITIZE) -MMD -MP -c $< -o $@

$(patsubst %.c,$(BUILD)/san/%.o,$(TEST_PROGRAMS) $(TEST_SUPPORT)): | deps-test

$(BUILD)/san/libtest.a: $(patsubst %.c,$(BUILD)/san/%.o,$(LIBRARY) $(TEST_SUPPORT))
	@rm -f $@
	@$(AR) qcs $@ $^

$(BUILD)/san/tideline: $(SOURCES:%.c=$(BUILD)/san/%.o)
	@$(CC) $(SANITIZE) $^ $(LIBS) -o $@

$(TESTS): %: %.o $(BUILD)/san/libtest.a
	@$(CC) $(SANITIZE) $^ $(LIBS) -lcmocka -o $@

$(BUILD)/san/parquet_tool: $(BUILD)/san/tests/support/parquet_tool.o $(BUILD)/san/libtest.a
	@$(CC) $(SANITIZE) $^ $(LIBS) -o $@

test: $(TESTS) $(BUILD)/san/tideline $(BUILD)/san/parquet_tool
	@$(MAKE) --no-print-directory test-unit
	@$(MAKE) --no-print-directory test-integration

test-unit: $(TESTS:%=%.run)

# They run side by side, so each one's output is printed whole.
$(TESTS:%=%.run): %.run: %
	@$< >$<.log 2>&1; status=$$?; cat $<.log; exit $$status

test-integration: $(BUILD)/san/tideline $(BUILD)/san/parquet_tool | deps-test
	TIDELINE_BINARY=$(abspath $<) $(PYTHON) -m pytest -c tests/pytest.ini tests/integration -n 3 $(PYTEST_FLAGS)

$(BUILD)/simulation: $(patsubst %.c,$(BUILD)/obj/%.o,tests/simulation/test_simulation.c $(TEST_SUPPORT) $(LIBRARY))
	@$(CC) $(RELEASE) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) -lcmocka -o $@

$(patsubst %.c,$(BUILD)/obj/%.o,$(TEST_PROGRAMS) $(TEST_SUPPORT)): | deps-test

simulate: $(BUILD)/simulation
	SIMULATION_SEEDS=$(or $(SIMULATION_SEEDS),10000) $<

$(BUILD)/fuzz/%.o: %.c | deps-fuzz
	@mkdir -p $(@D)
	@echo "  CC  $< (fuzzed)"
	@$(FUZZ_CC) $(LANGUAGE) $(RDKAFKA_CFLAGS) $(SANITIZE) -fsanitize=fuzzer-no-link -MMD -MP -c $< -o $@

$(BUILD)/fuzz/libfuzzed.a: $(FUZZED:%.c=$(BUILD)/fuzz/%.o)
	@rm -f $@
	@$(AR) qcs $@ $^

$(FUZZERS:%=$(BUILD)/fuzz/fuzz_%): $(BUILD)/fuzz/%: $(BUILD)/fuzz/tests/fuzz/%.o $(BUILD)/fuzz/libfuzzed.a
	@$(FUZZ_CC) $(SANITIZE) -fsanitize=fuzzer $^ -Wl,--as-needed $(LIBS) -o $@

fuzz: $(FUZZERS:%=fuzz-%)

# An input that fails is kept as $(BUILD)/fuzz/NAME-crash-HASH; pass it to the target to see it again.
$(FUZZERS:%=fuzz-%): fuzz-%: $(BUILD)/fuzz/fuzz_%
	@mkdir -p $(BUILD)/fuzz/corpus/$*
	@echo "FUZZ  $* for $(FUZZ_SECONDS) s"
	@$< -max_total_time=$(FUZZ_SECONDS) $(FUZZ_LIMITS) -artifact_prefix=$(BUILD)/fuzz/$*- \
		$(addprefix -dict=,$(wildcard tests/fuzz/$*.dict)) $(FUZZ_FLAGS) \
		$(BUILD)/fuzz/corpus/$* $(wildcard tests/fuzz/seeds/$*) 2>$(BUILD)/fuzz/$*.log \
		|| { tail -n 80 $(BUILD)/fuzz/$*.log; exit 1; }
	@echo "FUZZ  $*: $$(tail -n 1 $(BUILD)/fuzz/$*.log)"

lint: $(addprefix tidy/,$(filter %.c,$(ALL_C))) | deps-lint
	clang-format --dry-run --Werror $(ALL_C)
	$(PYTHON) -m ruff check tests tests/check-layers
	$(PYTHON) -m ruff format --check tests tests/check-layers
	tests/check-layers

tidy/%.c: %.c | deps-lint
	@echo "TIDY  $<"
	@report=$$(clang-tidy --quiet $< -- $(LANGUAGE) $(RDKAFKA_CFLAGS) $(ANALYZER) 2>&1) || { echo "$$report"; exit 1; }

format: | deps-lint
	clang-format -i $(ALL_C)
	$(PYTHON) -m ruff format tests tests/check-layers

bench: $(BUILD)/tideline | deps-test
	TIDELINE_BINARY=$(abspath $<) $(PYTHON) tests/bench/run.py $(BENCH_FLAGS)

chaos: $(BUILD)/tideline | deps-test
	TIDELINE_BINARY=$(abspath $<) $(PYTHON) tests/chaos/run.py $(CHAOS_FLAGS)

fidelity: $(BUILD)/tideline | deps-fidelity
	TIDELINE_BINARY=$(abspath $<) $(PYTHON) tests/fidelity/run.py --folder $(BUILD)/fidelity $(FIDELITY_FLAGS)

$(BUILD)/spark-tables.tar.xz: $(addprefix tests/interop/,write_tables.py requirements.txt pom.xml) | deps-interop
	@mkdir -p $(@D)
	PATH=$(CACHE)/spark/bin:$$PATH SPARK_LOCAL_IP=127.0.0.1 python tests/interop/write_tables.py $(CACHE)/spark/jars $@

interop: $(BUILD)/tideline $(BUILD)/spark-tables.tar.xz
	TIDELINE_BINARY=$(abspath $<) SPARK_TABLES=$(abspath $(word 2,$^)) \
		$(PYTHON) -m pytest -c tests/pytest.ini tests/integration/test_delta_tables.py -k spark

soak: $(BUILD)/tideline | deps-test
	TIDELINE_BINARY=$(abspath $<) $(PYTHON) tests/chaos/soak.py $(SOAK_FLAGS)

# ThreadSanitizer does not follow C11 threads, which librdkafka would use.
TSAN_RDKAFKA := $(CACHE)/librdkafka-tsan
$(TSAN_RDKAFKA)/lib/librdkafka.a: | deps-test
	@deploy/build-librdkafka $(TSAN_RDKAFKA) --disable-c11threads --CFLAGS=-fsanitize=thread --LDFLAGS=-fsanitize=thread

tsan: $(TSAN_RDKAFKA)/lib/librdkafka.a
	@TSAN_OPTIONS=suppressions=$(abspath tests/tsan.supp) $(MAKE) --no-print-directory test-integration \
		$(THREADED_UNITS:%=$(BUILD)/tsan/san/tests/unit/test_%.run) \
		BUILD=$(BUILD)/tsan SANITIZE='-O1 -g -fsanitize=thread' PYTEST_FLAGS="-k '$(THREADED)' $(PYTEST_FLAGS)" \
		RDKAFKA_CFLAGS='-isystem $(TSAN_RDKAFKA)/include' RDKAFKA_LIBS=$<

include deploy/deploy.mk

clean:
	rm -rf $(BUILD)

-include $(shell find $(BUILD) -name '*.d' 2>/dev/null)
