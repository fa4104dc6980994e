#!/usr/bin/env bash
# Prints the path of a Go program that the benchmarks need, which it first builds into the cache:
# a peer's server, or the clients of bench/stock.
set -euo pipefail
shopt -s inherit_errexit
# shellcheck source=tools/env.sh
source "$(dirname "${BASH_SOURCE[0]}")/env.sh"
# shellcheck source=tools/examples.sh
source "$ROOT/tools/examples.sh"

CENTRIFUGO=github.com/centrifugal/centrifugo/v6@v6.9.1
NATS=github.com/nats-io/nats-server/v2@v2.15.3

# With the dependencies that its own go.mod pins.
build_server() { GOBIN=$2 go install "$1"; }

build_stock() {
  cp -r "$ROOT/bench/stock" "$1"
  cd "$1"
  go build -o bin/ tool
  local protoc=(protoc --plugin=bin/protoc-gen-go --plugin=bin/protoc-gen-go-grpc)
  "${protoc[@]}" -I "$ROOT/proto" --go_out=. --go-grpc_out=. "$ROOT/$CONTRACT"
  # Centrifugo's own stubs are in an internal package.
  go mod download "$CENTRIFUGO"
  mkdir unistream
  "${protoc[@]}" -I "$(go list -m -f '{{.Dir}}' "$CENTRIFUGO")/internal/unigrpc/unistream" \
    --go_out=unistream --go-grpc_out=unistream unistream.proto
  go build
}

name=${1:-}
case $name in
  centrifugo) build=(build_server "$CENTRIFUGO") sources=() ;;
  nats-server) build=(build_server "$NATS") sources=() ;;
  stock) build=(build_stock) sources=("$ROOT"/{bench/stock/*,"$CONTRACT",tools/peers.sh}) ;;
  *)
    say 'usage: tools/peers.sh (centrifugo | nats-server | stock)'
    exit 2
    ;;
esac
need_clients_env
export PATH=$CLIENTS_ENV/bin:$DEV_ENV/bin:$PATH CGO_ENABLED=0
dir=$(keyed_dir "peer-$name" <(echo "${build[@]}" && cat "$ROOT/environment-clients.yml" "${sources[@]}"))
install_once "$dir" "${build[@]}"
echo "$dir/$name"
