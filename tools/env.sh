# shellcheck shell=bash
# Installs what ./dev needs under the user's cache folder. Each install is keyed by the file that
# defines it, so clones share it and an edit to that file gives a new one.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
CACHE=${TICKGATE_DEV_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/tickgate}

say() { printf 'dev: %s\n' "$*" >&2; }

# Prints the cache folder for NAME as FILE defines it.
keyed_dir() { printf '%s/%s-%s\n' "$CACHE" "$1" "$(sha256sum <"$2" | cut -c1-12)"; }

# Runs `COMMAND... DIR` unless it has already succeeded for DIR. Safe to call from two shells.
install_once() {
  local dir=$1
  shift
  [[ -e $dir/.complete ]] && return
  mkdir -p "$CACHE"
  (
    flock 9
    [[ -e $dir/.complete ]] && exit
    say "installing $dir (first time only)"
    rm -rf "$dir"
    "$@" "$dir" >&2
    touch "$dir/.complete"
  ) 9>"$dir.lock"
}

install_rattler() { python3 -m pip install --quiet --target "$1" 'py-rattler>=0.18,<1'; }

create_conda_env() {
  local file=$1 prefix=$2 tool specs
  mapfile -t specs < <(sed -n '/^dependencies:/,$s/^  - //p' "$file")
  for tool in micromamba mamba conda; do
    if command -v "$tool" >/dev/null; then
      "$tool" create --yes --quiet --prefix "$prefix" --override-channels -c conda-forge "${specs[@]}"
      return
    fi
  done
  install_once "$CACHE/rattler" install_rattler
  PYTHONPATH=$CACHE/rattler python3 "$ROOT/tools/create_env.py" "$prefix" "${specs[@]}"
}

# The compiler, Bazel and the C++ libraries.
need_build_env() {
  BUILD_ENV=$(keyed_dir build "$ROOT/environment.yml")
  install_once "$BUILD_ENV" create_conda_env "$ROOT/environment.yml"
}

# Python, Java and the linters.
need_dev_env() {
  DEV_ENV=$(keyed_dir dev "$ROOT/environment-dev.yml")
  install_once "$DEV_ENV" create_conda_env "$ROOT/environment-dev.yml"
}

maven() {
  # conda's Java has its own trust store, which lacks a company's private authorities.
  local trust=/etc/ssl/certs/java/cacerts options=${MAVEN_OPTS:-}
  [[ -r $trust ]] && options="-Djavax.net.ssl.trustStore=$trust $options"
  JAVA_HOME=$DEV_ENV/lib/jvm MAVEN_OPTS=$options "$DEV_ENV/bin/mvn" --quiet --batch-mode "$@"
}

copy_kafka_jars() {
  maven -f "$ROOT/tools/kafka/pom.xml" \
    dependency:copy-dependencies -DincludeScope=runtime -DoutputDirectory="$1"
}

unpack_registry() {
  maven -f "$ROOT/tools/registry/pom.xml" dependency:copy -DoutputDirectory="$1"
  tar -xzf "$1"/*.tar.gz -C "$1"
  rm "$1"/*.tar.gz
}

# Apicurio's schema registry, which speaks Confluent's API.
need_registry() {
  need_dev_env
  TICKGATE_DEV_REGISTRY=$(keyed_dir registry "$ROOT/tools/registry/pom.xml")
  install_once "$TICKGATE_DEV_REGISTRY" unpack_registry
  export TICKGATE_DEV_REGISTRY
}

# Apache Kafka's jars, and the Java that runs them.
need_kafka() {
  need_dev_env
  KAFKA_JARS=$(keyed_dir kafka "$ROOT/tools/kafka/pom.xml")
  install_once "$KAFKA_JARS" copy_kafka_jars
  export TICKGATE_DEV_JAVA=$DEV_ENV/lib/jvm/bin/java TICKGATE_DEV_KAFKA_JARS=$KAFKA_JARS
}

# Runs Bazel with a fixed environment, so that its cache holds from one shell to the next.
run_bazel() {
  need_build_env
  local command=$1 install=("$BUILD_ENV"/share/bazel/install/*/) options=()
  shift
  case $command in
    build | test | run | info | aquery | cquery) options=(--disk_cache="$CACHE/bazel-cache") ;;
  esac
  (cd "$ROOT" && PATH=$BUILD_ENV/bin:/usr/bin:/bin CC=$BUILD_ENV/bin/gcc \
    JAVA_HOME=$BUILD_ENV/lib/jvm TICKGATE_DEV_BUILD_ENV=$BUILD_ENV \
    "$BUILD_ENV/bin/bazel-real" --output_user_root="$CACHE/bazel" \
    --install_base="${install[0]%/}" --max_idle_secs=1800 "$command" "${options[@]}" "$@")
}

# Runs Bazel with precompiled library headers. They differ from one build to the next, so as inputs
# they would defeat the cache; they are built first instead.
bazel() {
  local command=$1 argument folder=bazel-out/k8-opt config=() options=()
  shift
  if [[ $command =~ ^(build|test|run)$ ]]; then
    for argument; do
      [[ $argument == --config=?san ]] || continue
      config=("$argument")
      folder+=-${argument#*=}
    done
    # Tests take far longer to optimise than to run. The simulations are the exception.
    local headers=$folder/bin/bazel simulations='^tests/(simulation|gateway/history)/'
    options=(
      "--per_file_copt=^[a-z],-^bazel/,-^tests/@-include,$headers/libraries.h"
      "--per_file_copt=$simulations@-include,$headers/libraries.h"
      "--per_file_copt=^tests/,-$simulations@-O0,-U_FORTIFY_SOURCE,-include,$headers/test_libraries.h"
    )
    run_bazel build "${config[@]}" "${options[@]}" --ui_event_filters=-info --show_result=0 \
      //bazel:{,test_}libraries_precompiled || return
  fi
  run_bazel "$command" "${options[@]}" "$@"
}

# Builds a target and prints its executable's absolute path.
built() {
  bazel build "$1" >&2
  local label=${1#//}
  [[ $label == *:* ]] || label=$label:${label##*/}
  realpath "$ROOT/bazel-bin/${label/://}"
}

# Runs a command with the Python environment and Kafka's jars at hand.
in_dev_env() {
  need_build_env
  need_kafka
  need_registry
  PATH=$DEV_ENV/bin:$PATH PYTHONPATH=$ROOT:$ROOT/python/src TICKGATE_DEV_BUILD_ENV=$BUILD_ENV \
    TICKGATE_DEV_CACHE=$CACHE exec "$@"
}
