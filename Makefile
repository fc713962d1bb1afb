# `make demo` and `make test` set up everything they need, under .venv and build.
PYTHON ?= python3
VENV ?= .venv
NUMPY ?= numpy
BUILD ?= build
LIBRARY ?= mxlite/libmxlite.so
CXXFLAGS ?= -O2
MAKEFLAGS += --jobs=$(shell getconf _NPROCESSORS_ONLN) --no-print-directory

BIN := $(VENV)/bin
RUN := PYTHONPATH=$(CURDIR) $(BIN)/python

.PHONY: all library demo bench docs dist test test-c sanitize sanitize-threads test-dist \
  test-downstream lint format clean
.DELETE_ON_ERROR:
all: $(VENV)/ready library $(BUILD)/cython.stamp

# ---- The library ----

WARNINGS := -Wall -Wextra -Wno-psabi $(if $(STRICT),-Werror)
COMPILE = $(CXX) -std=c++17 -Iinclude -Isrc -fPIC -fno-plt -fvisibility=hidden -fopenmp -fwrapv \
  -ffp-contract=fast -fno-math-errno -fno-trapping-math $(WARNINGS) $(CXXFLAGS) -MMD -MP

ISAS := baseline
ifneq ($(findstring x86_64,$(shell $(CXX) -dumpmachine)),)
ISAS += avx2 avx512
endif
FLAGS_avx2 := -mavx2 -mfma
FLAGS_avx512 := $(FLAGS_avx2) -mavx512f -mavx512vl -mavx512bw -mavx512dq

KERNELS := $(wildcard src/kernels/*.cc)
SOURCES := $(filter-out $(KERNELS),$(wildcard src/*/*.cc src/*/*/*.cc))
# The order matters: of the copies of an inline function, the linker keeps the first, and that has
# to be one that every CPU which reaches it can run.
KERNEL_OBJECTS := $(foreach isa,$(ISAS),$(KERNELS:src/kernels/%.cc=$(BUILD)/$(isa)/%.o))
OBJECTS := $(SOURCES:src/%.cc=$(BUILD)/%.o) $(KERNEL_OBJECTS)

library: $(LIBRARY)
$(LIBRARY): $(OBJECTS)
	@echo "link $@"
	@$(CXX) -shared -fopenmp -Wl,-soname,libmxlite.so -Wl,-z,defs $(LDFLAGS) $^ $(LDLIBS) -o $@

$(BUILD)/%.o: src/%.cc
	@echo "compile $<" && mkdir -p $(@D)
	@$(COMPILE) -c $< -o $@

define KERNEL_RULE
$(BUILD)/$1/%.o: src/kernels/%.cc
	@echo "compile $$< for $1" && mkdir -p $$(@D)
	@$$(COMPILE) -DMXL_ISA=$1 $$(FLAGS_$1) -c $$< -o $$@
endef
$(foreach isa,$(ISAS),$(eval $(call KERNEL_RULE,$(isa))))
-include $(OBJECTS:.o=.d)

# ---- Python ----

$(VENV)/ready: requirements-dev.txt
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --requirement $< "$(NUMPY)"
	@touch $@

$(BUILD)/cython.stamp: $(wildcard mxlite/cython/*.p[yx][xdi] mxlite/cython/*.h) include/mxlite/c_api.h setup.py \
    $(VENV)/ready | $(LIBRARY)
	MAKEFLAGS=--silent MXNET_ENFORCE_CYTHON=1 $(BIN)/python setup.py --quiet build_ext --inplace
	@touch $@

demo: all
	$(RUN) examples/demo.py

# Installs the peers (several GB) under PEERS the first time. CASES picks some of the workloads.
PEERS ?= $(HOME)/.cache/mxlite-peers
bench: all
	benchmarks/install_peers.sh $(PEERS)
	MXLITE_PEERS=$(PEERS) $(RUN) benchmarks/workloads/run.py $(CASES)

docs: all
	$(RUN) scripts/write_operator_reference.py > docs/operators.md

# The sdist, a wheel that is built from it and given its own OpenMP runtime, and the mxnet alias.
dist: $(VENV)/ready
	rm -rf dist *.egg-info
	MAKEFLAGS= MXNET_ENFORCE_CYTHON=1 $(BIN)/python -m build --outdir dist
	PATH="$(abspath $(BIN)):$$PATH" auditwheel repair --wheel-dir dist dist/*.whl
	rm dist/*-linux_*.whl
	$(BIN)/python -m build --outdir dist mxnet-alias

# ---- Checks ----

test: all test-c
	MXNET_ENABLE_CYTHON=1 MXNET_ENFORCE_CYTHON=1 $(RUN) -m pytest
	MXNET_ENABLE_CYTHON=0 $(RUN) -m pytest

test-c: $(LIBRARY)
	$(CC) -std=c99 -pedantic $(WARNINGS) -Iinclude tests/c_api_test.c $(LIBRARY) \
	  -Wl,-rpath,$(abspath $(dir $(LIBRARY))) -o $(BUILD)/c_api_test
	$(BUILD)/c_api_test

sanitize sanitize-threads: all
	+@CC="$(CC)" .ci/sanitize $@ $(BUILD) $(abspath $(BIN))/python $(KERNEL_OBJECTS)

# Installs the wheel into a new environment, and uses it from outside this folder.
test-dist: dist
	$(BIN)/python -m pytest tests/installed/test_wheel.py

# Runs GluonCV and GluonTS on mxlite and on MXNet, which is kept in a folder of its own.
DOWNSTREAM := $(BUILD)/downstream
test-downstream: all $(DOWNSTREAM)/ready
	REAL_MXNET=$(abspath $(DOWNSTREAM))/real PYTHONPATH=$(CURDIR) \
	  $(DOWNSTREAM)/bin/python -m pytest -W ignore -k "$(CASES)" tests/downstream/against_mxnet.py

$(DOWNSTREAM)/ready: tests/downstream/requirements.txt mxnet-alias/mxnet.py mxnet-alias/pyproject.toml
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet --requirement $<
	$(@D)/bin/pip install --quiet --no-deps ./mxnet-alias
	$(@D)/bin/pip install --quiet --no-deps --target $(@D)/real mxnet==1.9.1
	@touch $@

NATIVE_FILES = $(shell find examples include src tests -name '*.h' -o -name '*.cc' -o -name '*.c')

lint: $(VENV)/ready
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	@$(BIN)/clang-format --dry-run --Werror $(NATIVE_FILES)

format: $(VENV)/ready
	@$(BIN)/clang-format -i $(NATIVE_FILES)
	$(BIN)/ruff format --quiet
	$(BIN)/ruff check --quiet --fix

clean:
	rm -rf $(BUILD) dist *.egg-info $(LIBRARY) mxlite/cython/*.so
