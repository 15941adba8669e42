ARG GO_IMAGE=golang:1.26.6-alpine

FROM ${GO_IMAGE} AS build
WORKDIR /src
COPY . .
# The caches go in the same step, or each build would leave a layer of over a gigabyte.
# The public roots are for a hosted MongoDB.
RUN export CGO_ENABLED=0 GOCACHE=/cache/build GOMODCACHE=/cache/modules \
 && go build -trimpath -ldflags='-s -w' -o /out/bin/ ./cmd/holdfast ./deploy/provision \
 && rm -rf /cache \
 && mkdir -p /out/etc/ssl/certs /state/holdfast/journal /state/tmp \
 && roots=/etc/ssl/certs/ca-certificates.crt \
 && if [ -f $roots ]; then cp $roots /out$roots; fi

FROM scratch
COPY --from=build /out/ /
# A new volume takes the owner of the folder that it covers.
COPY --from=build --chown=65532:65532 /state/ /
USER 65532:65532
ENV PATH=/bin HOLDFAST_DIR=/holdfast
ENTRYPOINT ["holdfast"]
