# docker build -f docker/Dockerfile -t profgate .
# The steps are the same on x64 and arm64. docs/install.md says how to run the image.

FROM debian:12-slim AS build
WORKDIR /src
COPY scripts/setup scripts/packages.txt scripts/
RUN scripts/setup packages build package
COPY . .
RUN make deb

FROM build AS shop-build
RUN make build/shop.jar && PROFGATE_CACHE=/src/build scripts/setup jars opentelemetry-javaagent

# The demo service of compose.yaml, with both agents.
FROM debian:12-slim AS shop
RUN apt-get update \
    && apt-get install -y --no-install-recommends openjdk-17-jre-headless \
    && rm -rf /var/lib/apt/lists/*
COPY --from=shop-build /src/build/shop.jar /src/build/profgate-agent.jar /src/build/jars/opentelemetry-javaagent.jar /app/
WORKDIR /app
USER 10001:10001
CMD ["java", "-javaagent:opentelemetry-javaagent.jar", "-Dotel.javaagent.extensions=profgate-agent.jar", "-jar", "shop.jar"]

FROM debian:12-slim AS profgate
LABEL org.opencontainers.image.title=profgate org.opencontainers.image.licenses=Apache-2.0
# Kubernetes can tell only from a number that a user is not root. OpenShift picks its own, in group 0.
RUN --mount=type=bind,from=build,source=/src/build/packages,target=/packages \
    useradd --uid 10001 --user-group --home-dir /var/lib/profgate --shell /usr/sbin/nologin profgate \
    && install -d -o profgate -g root -m 770 /var/lib/profgate \
    && apt-get update \
    && apt-get install -y --no-install-recommends /packages/profgate_*.deb ca-certificates curl \
    && apt-get clean \
    && rm -rf /var/lib/apt/lists/*
USER 10001:10001
WORKDIR /var/lib/profgate
VOLUME /var/lib/profgate
ENV PROFGATE_LISTEN=0.0.0.0 STATE_DIRECTORY=/var/lib/profgate
EXPOSE 4040 4317 4318 4319 4320 8888 13133
HEALTHCHECK --interval=10s --timeout=3s CMD ["curl", "-fsS", "--noproxy", "*", "http://localhost:13133/"]
ENTRYPOINT ["profgate"]
CMD ["--config", "/etc/profgate/config.yaml"]
