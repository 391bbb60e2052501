# Builds and tools live outside the checkout, so that every clone shares them.
BUILD ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/skillet-build
export CARGO_TARGET_DIR ?= $(BUILD)/target
export PATH := $(BUILD)/bin:$(PATH)

SKILLET := $(CARGO_TARGET_DIR)/debug/skillet
GUESTS := --manifest-path skills-wasm/Cargo.toml
LONE_FILES := $(wildcard tests/guests/*.rs examples/*/main.rs)

.PHONY: demo dev bench test lint build setup
.NOTPARALLEL:

demo: build
	@scripts/demo "$(SKILLET)"

dev: build
	"$(SKILLET)" dev --skills skills-wasm

bench: setup
	@scripts/bench "$(BUILD)" $(PARTS)

test: build lint
	@scripts/setup-postgres "$(BUILD)"
	@scripts/setup-browser
	@scripts/setup-faketime
	@scripts/setup-toolchains "$(BUILD)"
	@scripts/setup-deploy-tools "$(BUILD)"
	cargo test --workspace --locked --no-fail-fast
	$(if $(QDRANT_URL),cargo test --workspace --locked -- --ignored qdrant_server)
	@scripts/test-bench
	@scripts/test-clients "$(SKILLET)" "$(BUILD)/python-clients"
	@scripts/test-deploy "$(SKILLET)"

lint: setup
	cargo fmt --all --check
	cargo fmt --all --check $(GUESTS)
	rustfmt --check --edition 2024 $(LONE_FILES) crates/author/starters/rust/main.rs
	cargo clippy --workspace --locked --all-targets -- -D warnings
	cargo clippy --workspace --locked --all-targets --no-default-features --features skillet-routing/qdrant-edge -- -D warnings
	cargo clippy --workspace --locked $(GUESTS) --target wasm32-wasip2 -- -D warnings
	for file in $(LONE_FILES); do clippy-driver --edition 2024 --emit=metadata -o "$(CARGO_TARGET_DIR)/lone.rmeta" -D warnings $$file || exit; done
	@scripts/lint-python "$(BUILD)/python"
	@scripts/setup-node "$(BUILD)"
	@scripts/lint-typescript
	python3 scripts/check_cycles.py
	@scripts/setup-linters "$(BUILD)"
	@scripts/lint-proto
	@scripts/lint-dependencies

# Tests need this feature of tokio. With it here too, they share this build.
build: setup
	cargo build --workspace --locked --bin skillet --features tokio/test-util
	"$(SKILLET)" build skills-wasm examples

setup:
	@scripts/setup "$(BUILD)/bin"
