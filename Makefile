# `make demo` and `make test` install what is missing, and build kvet into .venv.

VENV := .venv
PYTHON := $(VENV)/bin/python
PIP := $(PYTHON) -m pip install --quiet --disable-pip-version-check
KVET := $(VENV)/bin/kvet
JOBS := $(shell nproc)

CXX_FILES = $(shell git ls-files '*.cpp' '*.h' '*.cu' '*.cuh')

.PHONY: demo test install system-packages native sanitize fuzz lint format benchmark gpu-check wheel clean

demo: install
	$(KVET) verify examples/softmax/problem.py examples/softmax/correct.py
	@echo
	$(KVET) verify examples/softmax/problem.py examples/softmax/broken.py; test $$? = 1

test: install
	scripts/install-system-packages --browser
	cmake -B build/release -DKVET_TESTS=ON -DKVET_BENCHMARKS=ON >/dev/null
	cmake --build build/release
	ctest --test-dir build/release --output-on-failure --parallel $(JOBS)
	$(PYTHON) -m pytest --numprocesses $(JOBS) --maxprocesses 4

benchmark: install
	scripts/install-system-packages --browser
	cmake -B build/release -DKVET_BENCHMARKS=ON >/dev/null
	cmake --build build/release --target executor_benchmark rates_benchmark
	build/release/benchmarks/executor_benchmark
	build/release/benchmarks/rates_benchmark
	$(PYTHON) benchmarks/triton_speed.py
	$(PYTHON) benchmarks/verdict_time.py
	$(PYTHON) benchmarks/memory_growth.py
	$(PYTHON) benchmarks/compare_speed.py
	$(PYTHON) benchmarks/tolerance_quality.py
	$(PYTHON) benchmarks/inject_speed.py
	$(PIP) fla-core
	$(PYTHON) benchmarks/gated_delta_speed.py
	$(PYTHON) benchmarks/audit_speed.py
	$(PYTHON) benchmarks/audit_scale.py
	$(PYTHON) benchmarks/audit_faults.py

# With WHEEL=dist/kvet-*.whl it builds nothing and needs no network, but a python3 that has PyTorch.
ifdef WHEEL
gpu-check:
	rm -rf build/gpu-check/package
	python3 -m zipfile --extract $(WHEEL) build/gpu-check/package
	chmod +x build/gpu-check/package/kvet/bin/*
	PYTHONPATH=$(CURDIR)/build/gpu-check/package python3 tests/gpu/check.py build/gpu-check
else
gpu-check: $(KVET)
	$(PIP) fla-core ninja
	$(PYTHON) tests/gpu/check.py build/gpu-check

$(KVET):
	@$(MAKE) --no-print-directory install
endif

# pip uses one core for minutes, so the C++ is compiled beside it.
install: system-packages
	@$(MAKE) --no-print-directory --jobs=2 $(VENV)/.requirements native
	$(PIP) --no-build-isolation --no-deps -Cbuild-dir=build/release -Ccmake.define.KVET_TESTS=OFF \
	  -Ccmake.define.KVET_BENCHMARKS=OFF .

system-packages:
	@scripts/install-system-packages

native:
	@echo "Building kvet"
	@cmake -S . -B build/release -G Ninja -DKVET_TESTS=OFF -DKVET_BENCHMARKS=OFF >/dev/null
	@cmake --build build/release --parallel $(JOBS)

$(VENV)/.requirements: pyproject.toml scripts/install-python-packages | system-packages
	scripts/install-python-packages $(VENV)
	touch $@

sanitize: $(VENV)/.requirements
	cmake -S . -B build/sanitize -G Ninja -DKVET_TESTS=ON -DKVET_SANITIZE=ON >/dev/null
	cmake --build build/sanitize --target unit_tests
	ctest --test-dir build/sanitize --output-on-failure --parallel $(JOBS)

fuzz: install
	scripts/install-system-packages --lint
	scripts/fuzz -seed=1 -runs=30000 -max_total_time=30 2>build/fuzz.log; \
	  status=$$?; grep -A60 -E "ERROR|error|^Done" build/fuzz.log; exit $$status

lint: $(VENV)/.requirements
	scripts/install-system-packages --lint
	@clang-format-22 --dry-run --Werror $(CXX_FILES)
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	scripts/tidy $(PYTHON)

format:
	@clang-format-22 -i $(CXX_FILES)
	$(VENV)/bin/ruff format .

wheel: $(VENV)/.requirements
	$(PYTHON) -m pip wheel --no-build-isolation --no-deps -Cbuild-dir=build/release -w dist .

clean:
	rm -rf build dist
