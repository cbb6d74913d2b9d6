# The everyday commands, over CMake. `make help` lists them.

BUILD ?= build
CMAKE_FLAGS ?=
PYTHON ?= python3
PREFIX ?= $(or $(prefix),/usr/local)
export BUILD PYTHON

BUILD_PACKAGES = gcc libc6-dev cmake libjansson-dev zlib1g-dev libzip-dev libpng-dev libjpeg-dev \
  libexif-dev libutf8proc-dev libprotobuf-c-dev protobuf-c-compiler
TEST_PACKAGES = libcmocka-dev python3
TEST_TOOL_PACKAGES = g++ curl
MPI_PACKAGES = libopenmpi-dev openmpi-bin
OPENCL_PACKAGES = ocl-icd-libopencl1 pocl-opencl-icd oclgrind
OPENACC_PACKAGES = $(if $(filter x86_64,$(shell uname -m)),gcc-offload-nvptx)
DEMO_PACKAGES = dataset-fashion-mnist
MNIST_PACKAGES = curl ca-certificates
LINT_PACKAGES = git clang-format clang-tidy python3-venv
SANITIZE_PACKAGES = clang libclang-rt-dev llvm
NEON_PACKAGES = gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
DEB_PACKAGES = dpkg-dev file
EXPORT_PACKAGES = gcc-arm-none-eabi libnewlib-dev qemu-system-arm
INSTALL_TEST_PACKAGES = pkgconf man-db zsh gfortran
BENCH_PACKAGES = libfann-dev
WHEEL_PEERS = scikit-learn==1.9.1 pandas==3.1.2 polars==2.2.0 onnx==1.24.0 onnxruntime==1.32.0 \
  skl2onnx==1.20.0 nvidia-cuda-nvrtc==13.0.88

DEMO_DATA = $(or $(DATA),/usr/share/datasets/fashion-mnist)
NEED = @scripts/install-packages
CONFIGURE = cmake -S . --log-level=WARNING $(CMAKE_FLAGS) -B
COMPILE = MAKEFLAGS=-s cmake --build
JOBS = --parallel $(shell getconf _NPROCESSORS_ONLN)
CTEST = ctest --output-on-failure --no-tests=error
NEEDS_PACKAGES = installed|pytorch

.PHONY: all demo test test-gpu test-sanitize test-neon deps mnist cifar10 bench lint format clean help
.PHONY: test-programs bench-data bench-search bench-records bench-tables bench-ranks bench-backends
.PHONY: configure-sanitize fuzz install deb wheel wheel-environment test-install test-pytorch bench-embed
.NOTPARALLEL:

all: ## build the library and build/minnow
	$(NEED) $(BUILD_PACKAGES)
	$(CONFIGURE) $(BUILD)
	$(COMPILE) $(BUILD) $(JOBS)

demo: ## train on Fashion-MNIST (or DATA=folder), save the model and predict with it
	$(NEED) $(BUILD_PACKAGES) $(if $(DATA),,$(DEMO_PACKAGES))
	@$(MAKE) --no-print-directory all
	$(BUILD)/minnow train "$(DEMO_DATA)" --epochs 2 -o $(BUILD)/demo.safetensors
	$(BUILD)/minnow predict $(BUILD)/demo.safetensors "$(DEMO_DATA)" -o $(BUILD)/demo.csv
	@echo "The classes that it predicts for the first five test images:"
	@head -n 6 $(BUILD)/demo.csv

install: all ## install the tool, the library and the manual (PREFIX=/usr/local, DESTDIR=)
	cmake --install $(BUILD) --prefix "$(PREFIX)"
	@[ -n "$(DESTDIR)" ] || [ "$$(id -u)" != 0 ] || ldconfig

deb: all ## make Debian packages in build/
	$(NEED) $(DEB_PACKAGES)
	cd $(BUILD) && cpack

wheel: ## make a self-contained Python wheel in build/wheel
	$(NEED) $(BUILD_PACKAGES)
	scripts/wheel

test-programs:
	$(NEED) $(BUILD_PACKAGES) $(TEST_PACKAGES)
	$(CONFIGURE) $(BUILD) -DMINNOW_TESTS=ON
	$(COMPILE) $(BUILD) $(JOBS)

test: test-programs ## run the tests
	$(NEED) $(TEST_TOOL_PACKAGES)
	cd $(BUILD) && $(CTEST) $(JOBS) -LE "$(NEEDS_PACKAGES)"
	@echo "A test marked Skipped lacked an optional tool or data set, and may have run in part: see CONTRIBUTING.md"

wheel-environment: wheel
	rm -rf $(BUILD)/for-installed
	scripts/pip-install $(BUILD)/for-installed --no-compile $(BUILD)/wheel/*.whl $(WHEEL_PEERS)

test-install: test-programs wheel-environment ## test the wheel, ONNX and an installed tree
	$(NEED) $(INSTALL_TEST_PACKAGES)
	cd $(BUILD) && $(CTEST) $(JOBS) -L installed

test-pytorch: test-programs ## pass nets to and from PyTorch and Keras, which it installs
	scripts/pip-install $(BUILD)/for-pytorch torch numpy safetensors onnxscript onnxruntime keras
	cd $(BUILD) && $(CTEST) -L pytorch

# The tests start NVIDIA's driver thousands of times, and each work queue makes that slower.
test-gpu: export CUDA_DEVICE_MAX_CONNECTIONS ?= 1
test-gpu: export CUDA_DEVICE_MAX_COPY_CONNECTIONS ?= 1
test-gpu: test-programs ## run the tests on a GPU, and fail if there is none (DEVICES="opencl ...")
	cd $(BUILD) && for device in $(or $(DEVICES),cuda opencl openacc); do \
	  ./minnow devices | grep -m 1 "^$$device" | grep -v -e "host: " -e "not usable" || \
	    { echo "$$device has no GPU; see minnow devices"; exit 1; }; \
	  MINNOW_TEST_DEVICE=$$device $(CTEST) $(JOBS) -L gpu -LE "not-$$device" || exit; \
	done

configure-sanitize:
	$(NEED) $(BUILD_PACKAGES) $(TEST_PACKAGES) $(SANITIZE_PACKAGES)
	$(CONFIGURE) $(BUILD)/sanitize -DMINNOW_TESTS=ON -DMINNOW_SANITIZE=ON -DCMAKE_C_COMPILER=clang

# Clang 14's sanitizer guesses where a loaded library, such as NVRTC, keeps its thread-local data.
# It guesses wrong when that lies 16 bytes into a page, and its leak check then crashes at exit
# (github.com/google/sanitizers/issues/1322). Leaks are found without the guess.
test-sanitize fuzz: export ASAN_OPTIONS := intercept_tls_get_addr=0:$(ASAN_OPTIONS)

test-sanitize: configure-sanitize ## run the tests and a short fuzz under clang's ASan and UBSan
	$(NEED) $(TEST_TOOL_PACKAGES)
	$(COMPILE) $(BUILD)/sanitize $(JOBS)
	cd $(BUILD)/sanitize && env -u MINNOW_SHARED MINNOW_SANITIZED=1 MINNOW_TEST_EVERY=7 \
	  $(CTEST) $(JOBS) -LE "$(NEEDS_PACKAGES)|docs|setup"

fuzz: configure-sanitize ## fuzz the parsers (SECONDS=600 for each, TARGET=table for only one)
	$(COMPILE) $(BUILD)/sanitize $(JOBS) --target fuzzers
	cd $(BUILD)/sanitize && $(CTEST) -R fuzz_seeds
	scripts/fuzz $(BUILD)/sanitize/tests/fuzz $(or $(SECONDS),600) $(TARGET)

test-neon: ## run part of the conformance tests for 64-bit Arm under QEMU (on Debian)
	$(NEED) cmake $(NEON_PACKAGES)
	scripts/unpack-arm64 $(BUILD)/arm64 libjansson4 libjansson-dev libutf8proc2 libutf8proc-dev \
	  zlib1g zlib1g-dev libcmocka0 libcmocka-dev
	$(CONFIGURE) $(BUILD)/neon -DMINNOW_TESTS=ON -DMINNOW_ENGINE_ONLY=ON \
	  -DCMAKE_TOOLCHAIN_FILE=cmake/aarch64.cmake -DCMAKE_FIND_ROOT_PATH=$(abspath $(BUILD)/arm64)
	$(COMPILE) $(BUILD)/neon $(JOBS) --target test_conformance test_populations
	cd $(BUILD)/neon && MINNOW_TEST_EVERY=11 $(CTEST) -R "conformance|populations"

deps: ## install every system package that these commands use
	$(NEED) $(sort $(foreach use,BUILD TEST TEST_TOOL MPI OPENCL OPENACC DEMO MNIST LINT SANITIZE NEON \
	  DEB EXPORT INSTALL_TEST BENCH,\
	  $($(use)_PACKAGES)))

mnist: ## download MNIST to data/mnist (from MNIST_URL, if set) and check it
	$(NEED) $(MNIST_PACKAGES)
	scripts/fetch-mnist data/mnist

cifar10: ## download CIFAR-10 to data/cifar10 (from CIFAR10_URL, if set) and check it
	$(NEED) $(MNIST_PACKAGES)
	scripts/fetch-cifar10 data/cifar10

# Without FANN or Fashion-MNIST, the benchmark leaves them out and says so.
bench: $(if $(DATA),,mnist) ## time every workload beside the peers, into build/bench (DATA=folder, BENCH_FLAGS=...)
	-$(NEED) $(BENCH_PACKAGES) $(DEMO_PACKAGES)
	@$(MAKE) --no-print-directory all
	scripts/bench run --minnow $(BUILD)/minnow --build $(BUILD) --data "$(or $(DATA),data/mnist)" \
	  --json $(BUILD)/bench/results.json $(BENCH_FLAGS)

bench-data: all ## time large tables beside pandas, and a large array (BENCH_DATA_FLAGS=...)
	scripts/bench scale --build $(BUILD) $(BENCH_DATA_FLAGS)

bench-search: all ## time 1,600 nets from a CSV file to an ensemble, on a GPU (BENCH_SEARCH_FLAGS=...)
	scripts/bench search --minnow $(BUILD)/minnow $(BENCH_SEARCH_FLAGS)

bench-records: all $(if $(DATA),,mnist) $(if $(CIFAR10),,cifar10) ## time CIFAR-10 to 94% and MNIST to 99% beside PyTorch, on a GPU (DATA=folder, CIFAR10=folder, BENCH_RECORDS_FLAGS=...)
	scripts/bench records --minnow $(BUILD)/minnow --mnist "$(or $(DATA),data/mnist)" \
	  --cifar10 "$(or $(CIFAR10),data/cifar10)" $(BENCH_RECORDS_FLAGS)

bench-tables: all ## score the default for tables beside LightGBM and CatBoost (TABLES=folder, BENCH_TABLES_FLAGS=...)
	scripts/bench tables "$(or $(TABLES),$(MINNOW_SHARED)/data/tables)" --minnow $(BUILD)/minnow $(BENCH_TABLES_FLAGS)

bench-embed: all wheel-environment ## time fit beside scikit-learn, and one row beside ONNX Runtime
	$(BUILD)/for-installed/bin/python bench/embed.py --build $(BUILD)

bench-backends: all ## time the exercises on each of minnow's own backends (DATA=folder)
	scripts/bench backends --minnow $(BUILD)/minnow --data "$(or $(DATA),data/mnist)"

bench-ranks: ## time one sweep on 1 and on 4 MPI ranks (BENCH_RANKS_FLAGS=...)
	$(NEED) $(MPI_PACKAGES) python3
	@$(MAKE) --no-print-directory all
	$(PYTHON) bench/ranks.py --minnow $(BUILD)/minnow-mpi $(BENCH_RANKS_FLAGS)

lint: ## check layout, lint and types
	$(NEED) $(BUILD_PACKAGES) $(TEST_PACKAGES) $(LINT_PACKAGES)
	$(CONFIGURE) $(BUILD) -DMINNOW_TESTS=ON
	$(COMPILE) $(BUILD) --target generated_headers
	scripts/lint

format: ## lay out the C and the Python
	$(NEED) $(LINT_PACKAGES)
	scripts/lint --format

clean: ## remove all that was built
	rm -rf $(BUILD)

help: ## list these commands
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "make %-15s %s\n", $$1, $$2 }' Makefile
