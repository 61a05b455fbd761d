# From the top of the repository: docker build -f deploy/Dockerfile -t tideline .

FROM debian:12-slim AS build
WORKDIR /src
# The libraries are a layer of their own, which a change to the code leaves alone.
COPY deploy/install-deps deploy/build-librdkafka deploy/
RUN deploy/install-deps build
COPY . .
RUN make deb

FROM debian:12-slim
RUN --mount=from=build,source=/src/build,target=/mnt \
    apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates /mnt/tideline_*.deb \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --home-dir /var/lib/tideline --shell /usr/sbin/nologin tideline \
    && install -d -o tideline -g tideline /var/lib/tideline
USER 10001:10001
WORKDIR /var/lib/tideline
ENV TIDELINE_STATE=/var/lib/tideline/state
VOLUME /var/lib/tideline
EXPOSE 8080
ENTRYPOINT ["tideline"]
CMD ["--help"]
