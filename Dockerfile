# Any image with Rust, glibc 2.36 or later, bash, tzdata and a C compiler for the target's architecture will do, and any with a static `sh`.
ARG RUST_IMAGE=rust:1.95-bookworm
ARG SHELL_IMAGE=busybox:1.37-musl

FROM ${RUST_IMAGE} AS build
# The Java agent of the recipe jvm is built into the program. An image that is not Debian must bring a JDK 11 or later.
RUN command -v javac || { apt-get update && apt-get install -y --no-install-recommends default-jdk-headless; }
ENV CONFIGURATOR_REQUIRE_JDK=1
WORKDIR /src
COPY Cargo.toml Cargo.lock ./
# Cargo refuses a manifest whose benchmark is missing.
COPY benches benches
# The recipes are built into the program.
COPY config config
COPY crates crates
COPY src src
COPY scripts/build-static scripts/
# `dev` builds quickly, for tests.
ARG BUILD_PROFILE=release
# Cargo goes by file times, which say nothing across checkouts: hence `touch`.
RUN --mount=type=cache,id=configurator-crates,target=/usr/local/cargo/registry,sharing=locked \
    --mount=type=cache,id=configurator-target,target=/src/target,sharing=locked \
    touch src/main.rs crates/*/src/lib.rs crates/*/build.rs && \
    program=$(scripts/build-static) && \
    cp "$program" /configurator
# For the time zones of maintenance windows. The two folders repeat every zone, and `localtime` is the builder's own.
RUN cp -a /usr/share/zoneinfo /zoneinfo && rm -rf /zoneinfo/posix /zoneinfo/right /zoneinfo/localtime

# `--target binary --output DIR` gives the program alone.
FROM scratch AS binary
COPY --from=build /configurator /configurator

FROM ${SHELL_IMAGE} AS configurator
ARG VERSION=dev
ARG REVISION
ARG SOURCE
LABEL org.opencontainers.image.title=Configurator \
      org.opencontainers.image.description="Change how a running process behaves by applying a Kubernetes object" \
      org.opencontainers.image.licenses=MIT \
      org.opencontainers.image.version=${VERSION} \
      org.opencontainers.image.revision=${REVISION} \
      org.opencontainers.image.source=${SOURCE}
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
COPY --from=build /zoneinfo /usr/share/zoneinfo
COPY LICENSE /usr/share/doc/configurator/LICENSE
COPY --from=build /configurator /usr/local/bin/configurator
# glibc would give each thread a heap of its own, and what one has freed would be of no use to the others.
ENV MALLOC_ARENA_MAX=1
# A number, since `runAsNonRoot` cannot check a name.
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/configurator"]

# `--target k8s-sidecar` gives the drop-in for kiwigrid/k8s-sidecar, with that image's user.
FROM configurator AS k8s-sidecar
USER 65534:65534
ENTRYPOINT ["/usr/local/bin/configurator", "k8s-sidecar"]

# The last stage is the default.
FROM configurator
