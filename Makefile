# Everyday commands, thin over CMake. Each installs what it needs. docs/internals/development.md describes them.

CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/muster-dev
TOOLS := $(CACHE)/tools
RIVALS := $(CACHE)/rivals
BUILT := PYTHONPATH="$(CURDIR)/build/dev/python:$(CURDIR)/bench" MUSTER_COMMAND="$(CURDIR)/build/dev/bin/muster"
DOCS_PYTHON := PYTHONPATH=build/dev/python:bench:scripts "$(CACHE)/docs/bin/python"

# Kernels that the tests compile stay out of the user's own caches, and are there for the next run.
export MUSTER_CACHE_DIR ?= $(CACHE)/cache
export POCL_CACHE_DIR ?= $(CACHE)/pocl
export MESA_SHADER_CACHE_DIR ?= $(CACHE)/mesa
export MOCK_CACHE_DIR ?= $(CACHE)/mocks

SOURCES = git ls-files -z --cached --others --exclude-standard '*.c' '*.cpp' '*.h' '*.hpp' '*.inc'

.PHONY: build demo test test-all test-avx512 test-intel-opencl test-torch test-ray test-package sanitize sanitize-threads \
    fuzz compare zoo docs test-guides dist test-dist gpu-check record-api lint format clean configure-dev build-dev build-sanitize rival-libraries linters
.NOTPARALLEL:

build:
	@scripts/install-packages build
	cmake --preset release $(CMAKE_FLAGS)
	cmake --build --preset release

demo: build
	build/release/bin/muster run examples/digits/digits.onnx examples/digits/pictures \
	    --preprocess unit --top 1 --labels examples/digits/labels.txt

# Otherwise PoCL compiles each kernel again for each size of group.
test test-all test-torch sanitize sanitize-threads: export POCL_WORK_GROUP_SPECIALIZATION = 0

test: build-dev
	ctest --preset dev --no-tests=error --parallel $$(nproc)
	@sed -n '/: Skipped$$/{n;s/^/skipped: /p}' build/dev/Testing/Temporary/LastTest.log | sort | uniq -c
	$(BUILT) "$(TOOLS)/bin/python" -m pytest -q tests/python $(ARGS)

test-all: test fuzz
	ctest --preset sweeps --no-tests=error --parallel $$(nproc)

# With VNNI and without it. TESTS is a filter for GoogleTest; the emulator is some 400 times slower than the processor.
TESTS ?= OpTable.Quantized
test-avx512: build-dev
	for model in corei7_icelake_u corei7_skylake_x; do \
	    scripts/on-avx512 $$model build/dev/bin/test_kernels '--gtest_filter=SimdTargets.*:$(TESTS)' || exit; done

# A second real OpenCL compiler, beside PoCL. It needs its own, newer C++ library.
test-intel-opencl: build-dev
	test -d "$(CACHE)/intel-opencl" || micromamba create -y -p "$(CACHE)/intel-opencl" -c conda-forge intel-opencl-rt
	OCL_ICD_VENDORS="$(CACHE)/intel-opencl/etc/OpenCL/vendors" LD_PRELOAD="$(CACHE)/intel-opencl/lib/libstdc++.so.6" \
	    build/dev/bin/muster selftest --devices opencl:0

test-torch: build-dev
	@scripts/python-env "$(RIVALS)" torch
	$(BUILT) "$(RIVALS)/bin/python" -m pytest -q tests/torch $(ARGS)

test-ray: build-dev
	@scripts/install-packages namespaces
	@scripts/python-env "$(CACHE)/ray" ray
	$(BUILT) "$(CACHE)/ray/bin/python" -m pytest -q tests/ray $(ARGS)

test-package: build-dev
	CMAKE_ARGS="$(CMAKE_FLAGS)" "$(TOOLS)/bin/python" -m pytest -q tests/package $(ARGS)

sanitize: build-sanitize
	ctest --preset sanitize --no-tests=error --parallel $$(nproc)

# ThreadSanitizer cannot place its shadow memory under the widest address randomisation.
sanitize-threads:
	@scripts/install-packages build test
	cmake --preset sanitize-threads $(CMAKE_FLAGS)
	cmake --build --preset sanitize-threads
	setarch -R ctest --preset sanitize-threads --no-tests=error

fuzz:
	@scripts/install-packages build test clang
	@scripts/python-env "$(TOOLS)" test
	cmake --preset fuzz
	cmake --build --preset fuzz
	PYTHONPATH=tests/support "$(TOOLS)/bin/python" tests/fuzz/run.py build/fuzz $(ARGS)

compare: rival-libraries build-dev
	@scripts/python-env "$(RIVALS)" compare
	@$(BUILT) "$(RIVALS)/bin/python" -m compare $(ARGS)

zoo: build-dev
	@scripts/install-packages zoo
	@scripts/python-env "$(CACHE)/zoo" zoo
	@ORT_DISABLE_TELEMETRY=1 HF_HUB_DISABLE_TELEMETRY=1 $(BUILT) "$(CACHE)/zoo/bin/python" -m zoo $(ARGS)

docs: build-dev
	@scripts/install-packages docs
	@scripts/python-env "$(CACHE)/docs" docs
	$(DOCS_PYTHON) -m generate_docs
	$(DOCS_PYTHON) -m sphinx --quiet --fresh-env --fail-on-warning --doctree-dir build/doctrees docs build/site
	@echo "The site is at build/site/index.html"

# The zoo's environment has the programs that download and export.
test-guides: build-dev
	@scripts/python-env "$(CACHE)/zoo" zoo
	MUSTER_EXPORTERS="$(CACHE)/zoo/bin" $(BUILT) "$(TOOLS)/bin/python" -m pytest -q tests/python/test_manual.py -k as_typed $(ARGS)

dist:
	@scripts/install-packages build dist
	python3 scripts/dist/build.py $(ARGS)

test-dist: dist build-dev
	$(BUILT) "$(TOOLS)/bin/python" -m pytest -q tests/dist

gpu-check:
	@$(MAKE) --no-print-directory dist ARGS=
	@scripts/python-env "$(TOOLS)" test
	PYTHONPATH=bench "$(TOOLS)/bin/python" -m gpu_check.bundle build/muster-gpu-check.tar.xz dist/*.whl $(ARGS)

record-api: build-dev
	$(BUILT) "$(TOOLS)/bin/python" scripts/released_api.py

lint: linters configure-dev
	$(SOURCES) | xargs -0 clang-format-19 --dry-run --Werror
	"$(TOOLS)/bin/ruff" format --check
	"$(TOOLS)/bin/ruff" check
	"$(TOOLS)/bin/mypy" --cache-dir "$(CACHE)/mypy"
	shellcheck .ci/run scripts/install-packages scripts/python-env bench/gpu_check/run cmake/completion.bash
	"$(TOOLS)/bin/python" scripts/check_layers.py
	"$(TOOLS)/bin/python" scripts/tidy.py build/dev "$(CACHE)/tidy" .

format: linters
	$(SOURCES) | xargs -0 clang-format-19 -i
	"$(TOOLS)/bin/ruff" check --select I --fix
	"$(TOOLS)/bin/ruff" format

clean:
	rm -rf build

configure-dev:
	@scripts/install-packages build test
	@scripts/python-env "$(TOOLS)" test
	cmake --preset dev -DMUSTER_BUILD_PYTHON=ON -DPython_EXECUTABLE="$(TOOLS)/bin/python" $(CMAKE_FLAGS)

build-dev: configure-dev
	cmake --build --preset dev

build-sanitize:
	@scripts/install-packages build test clang
	cmake --preset sanitize
	cmake --build --preset sanitize

rival-libraries:
	@scripts/install-packages compare

linters:
	@scripts/install-packages test lint
	@scripts/python-env "$(TOOLS)" lint
