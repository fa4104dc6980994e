"""Exposes the conda environment's libraries as @conda//:NAME. Its compiler finds the headers."""

# Target name to pkg-config packages.
_PACKAGES = {
    "absl": [
        "absl_" + name
        for name in [
            "check",
            "cord",
            "crc32c",
            "flat_hash_map",
            "log",
            "log_globals",
            "log_initialize",
            "log_sink_registry",
            "random_random",
            "statusor",
            "str_format",
            "time",
        ]
    ],
    "absl_crash": ["absl_failure_signal_handler", "absl_stacktrace", "absl_symbolize"],
    "benchmark": ["benchmark"],
    "grpc": ["grpc++", "protobuf"],
    "gtest": ["gmock_main"],
    "nghttp2": ["libnghttp2"],
    "openssl": ["openssl"],
    "prometheus": ["prometheus-cpp-core"],
    "protobuf": ["protobuf"],
    "simdjson": ["simdjson"],
    "yaml": ["yaml-cpp"],
    "zlib": ["zlib"],
}

# Libraries that pkg-config does not describe, or not as we link them.
_LINK_FLAGS = {
    "cli11": [],
    "curl": ["-lcurl"],
    "grpc_reflection": ["-Wl,--push-state,--no-as-needed,-lgrpc++_reflection,--pop-state"],
    "h3": ["-lh3"],
    "httplib": [],
    # Static, for kafka/no_leader_hints.cc. What it bundles must not replace others' symbols.
    "rdkafka": ["-l:librdkafka.a", "-Wl,--exclude-libs,librdkafka.a"] + [
        "-l" + name
        for name in ["curl", "lz4", "sasl2", "ssl", "crypto", "z", "zstd", "dl", "m", "rt"]
    ],
    "rocksdb": ["-lrocksdb"],
}

_TOOLS = ["protoc", "grpc_cpp_plugin"]

def _conda_libraries(ctx):
    prefix = ctx.os.environ.get("TICKGATE_DEV_BUILD_ENV")
    if not prefix:
        fail("run Bazel as `./dev bazel ...`, which installs the libraries")
    flags = dict(_LINK_FLAGS)
    for name, packages in _PACKAGES.items():
        result = ctx.execute(
            [prefix + "/bin/pkg-config", "--libs-only-l"] + packages,
            environment = {"PKG_CONFIG_PATH": prefix + "/lib/pkgconfig"},
        )
        if result.return_code:
            fail(result.stderr)
        flags[name] = [flag for flag in result.stdout.strip().split(" ") if flag]
    common = ["-L%s/lib" % prefix, "-Wl,-rpath,%s/lib" % prefix, "-Wl,--as-needed", "-pthread"]
    lines = ['package(default_visibility = ["//visibility:public"])', "exports_files(%r)" % _TOOLS]
    for name, own in flags.items():
        lines.append("cc_library(name = %r, linkopts = %r)" % (name, common + own))
    for tool in _TOOLS:
        ctx.symlink(prefix + "/bin/" + tool, tool)
    ctx.file("BUILD", "\n".join(lines) + "\n")

conda_libraries = repository_rule(
    implementation = _conda_libraries,
    environ = ["TICKGATE_DEV_BUILD_ENV"],
)
