# From the repository's root: docker build -f deploy/Dockerfile -t skillet:0.1.0 .
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
# The image has no embedded Qdrant, because routers share a Qdrant server.
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/source/target \
    cargo build --release --locked -p skillet --no-default-features && cp target/release/skillet /skillet

FROM debian:bookworm-slim
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates && rm -rf /var/lib/apt/lists/* \
    && install -d -o 65532 -g 65532 -m 700 /cache /keys
COPY --from=build /skillet /usr/local/bin/skillet
USER 65532:65532
ENV SKILLET_CACHE=/cache
EXPOSE 7450 9464
ENTRYPOINT ["skillet"]
