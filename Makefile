.PHONY: demo incident test bench lint check-platforms generate

demo:
	cargo build --locked
	scripts/demo $(or $(CARGO_TARGET_DIR),target)/debug/configurator

# Runs a real incident, and draws its terminal as docs/incident.svg.
incident:
	scripts/install redis-server:redis-server bsdutils:script python3-rich
	cargo build --locked
	scripts/with-cluster scripts/incident $(or $(CARGO_TARGET_DIR),target)/debug/configurator docs/incident.svg

# `make test T=journal` runs the tests whose names hold that word. They mostly wait, hence more threads than cores.
test:
	scripts/install nginx:nginx haproxy:haproxy socat:socat redis-server:redis-server s6:s6-svscan openssl:openssl curl:curl
	scripts/install microsocks:microsocks tinyproxy-bin:tinyproxy
	scripts/install dnsmasq-base:dnsmasq iproute2:ip tini:tini lua5.1:lua5.1 bsdutils:script tzdata strace:strace faketime:faketime
	scripts/install postgresql pgbouncer:pgbouncer mariadb-server-core:mariadbd mariadb-client-core:mariadb \
		prometheus:promtool default-jdk-headless:javac liblogback-java liblog4j2-java golang-go:go golang-go.uber-zap-dev
	scripts/install php-cli:php php-fpm python3-yaml busybox-static
	scripts/conda-program valkey-server=9.1.0
	scripts/conda-program mysql-server=9.6.0 mysql-client=9.6.0
	scripts/release-binary
	CONFIGURATOR_REQUIRE_JDK=1 RELEASED_BINARY=$$(scripts/release-binary) \
		scripts/with-cluster cargo test --locked --workspace -- --test-threads 6 $(T)

# Measures the static release binary beside the last release's. `make bench B=latency` runs one part or one row, and
# `B="inject --alone"` leaves the last release out. The part `attach` starts a node, as root.
bench:
ifneq ($(B),attach)
	scripts/install busybox-static iproute2:ss
	program=$$(scripts/build-static) && released=$$(scripts/release-binary --static) && \
		TEST_BINARY=$$program RELEASED_BINARY=$$released scripts/with-cluster \
		cargo bench --locked --profile dev --bench bench --config "target.'cfg(unix)'.runner = 'scripts/bare-env'" -- $(filter-out attach,$(B))
endif
ifneq ($(filter attach,$(or $(B),attach)),)
	scripts/bench-attach
endif

lint:
	scripts/install shellcheck:shellcheck default-jdk-headless:javac
	javac --release 8 -Xlint:all,-options -Werror -d $(or $(CARGO_TARGET_DIR),target)/jvm-agent crates/sidecar/jvm-agent/*.java
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	git grep -lE '^#!.*\b(ba)?sh$$|^# shellcheck shell=' -- ':!*.rs' ':!*.md' ':!*.yaml' | xargs shellcheck

check-platforms:
	scripts/check-platforms

# Rewrites the committed files that are made from the code.
generate:
	CONFIGURATOR_GENERATE=1 cargo test --locked --workspace --lib --bins is_up_to_date

-include deploy/packaging.mk
