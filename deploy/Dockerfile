# In the unpacked archive, or in a checkout after ./dev package:
#   docker build -f deploy/Dockerfile -t tickgate:0.2.0 .
FROM debian:13-slim AS unpacked
WORKDIR /context
COPY . .
RUN mkdir /opt/tickgate \
    && if [ -e bin/tickgate ]; then cp -a . /opt/tickgate; exit; fi \
    && for archive in tickgate-*.tar.gz dist/tickgate-*.tar.gz; do \
        if [ -e "$archive" ]; then tar -xzf "$archive" -C /opt/tickgate --strip-components=1; exit; fi; \
    done \
    && echo 'There is no release archive: run ./dev package first.' >&2 && exit 1

FROM debian:13-slim
# Security updates matter more here than fixed versions.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates tzdata \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --home-dir /var/lib/tickgate tickgate \
    && install -d -o tickgate -g tickgate /var/lib/tickgate
COPY --from=unpacked /opt/tickgate /opt/tickgate
ENV PATH=/opt/tickgate/bin:$PATH
USER 10001:10001
EXPOSE 50051 9464
ENTRYPOINT ["tickgate"]
# On these addresses the gateway insists on TLS and authentication, or on being told --insecure.
CMD ["serve", "--listen", "0.0.0.0:50051", "--http-listen", "0.0.0.0:9464"]
