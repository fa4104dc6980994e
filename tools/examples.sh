# shellcheck shell=bash
# Builds the Go, Java and TypeScript examples by the commands in docs/clients.md. Each is built in a
# copy under the cache folder, so the checkout stays clean and an unchanged one is not built again.

CONTRACT=proto/tickgate/v1/market_data.proto

build_go() { go generate && go build; }
build_java() { maven compile dependency:copy-dependencies; }
build_typescript() { npm install --no-audit --no-fund && npm run build; }

# Prints the files that LANGUAGE's example is built from.
example_sources() {
  git -C "$ROOT" ls-files --cached --others --exclude-standard "$CONTRACT" "examples/$1"
}

build_example() {
  local language=$1 copy=$2
  mkdir "$copy"
  example_sources "$language" | tar -C "$ROOT" -cf - -T - | tar -C "$copy" -xf -
  cd "$copy/examples/$language" || return
  PATH=$CLIENTS_ENV/bin:$DEV_ENV/bin:$PATH CGO_ENABLED=0 "build_$language"
}

# Prints the cache folder for LANGUAGE's example, which depends on all that its build does.
example_dir() {
  keyed_dir "example-$1" <(
    cd "$ROOT" && example_sources "$1" | sort | xargs sha256sum environment-*.yml tools/examples.sh
  )
}

# Go and Node.js.
need_clients_env() {
  need_dev_env
  CLIENTS_ENV=$(keyed_dir clients "$ROOT/environment-clients.yml")
  install_once "$CLIENTS_ENV" create_conda_env "$ROOT/environment-clients.yml"
}

# Exports TICKGATE_DEV_NODE, and each built example's folder as TICKGATE_DEV_EXAMPLE_<LANGUAGE>.
need_examples() {
  local language copy build builds=() status=0
  need_clients_env
  export TICKGATE_DEV_NODE=$CLIENTS_ENV/bin/node
  for language in go java typescript; do
    copy=$(example_dir "$language")
    export "TICKGATE_DEV_EXAMPLE_${language^^}=$copy/examples/$language"
    install_once "$copy" build_example "$language" &
    builds+=($!)
  done
  for build in "${builds[@]}"; do wait "$build" || status=$?; done
  return "$status"
}
