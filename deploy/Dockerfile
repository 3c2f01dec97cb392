# From the repository's root: docker build --file deploy/Dockerfile --tag chancery:0.1.0 .
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
# An Arm node may have larger pages than the machine that builds, and jemalloc would not start there.
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/source/target \
    if [ "$(uname -m)" = aarch64 ]; then export JEMALLOC_SYS_WITH_LG_PAGE=16; fi && \
    cargo build --release --locked --package chancery && cp target/release/chancery /chancery

FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /chancery /usr/local/bin/chancery
# A number, so that Kubernetes can verify runAsNonRoot.
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/chancery"]
