load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = [
    "//cli:__subpackages__",
    "//gateway:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "jwt",
    srcs = ["jwt.cc"],
    hdrs = ["jwt.h"],
    # GCC is wrong about picojson's union.
    copts = ["-Wno-maybe-uninitialized"],
    deps = [
        "//base:text",
        "@conda//:absl",
        "@conda//:openssl",
    ],
)

cc_library(
    name = "access",
    srcs = [
        "authenticator.cc",
        "issuer.cc",
        "issuer.h",
        "principal.cc",
        "tokens_file.cc",
    ],
    hdrs = [
        "authenticator.h",
        "principal.h",
        "tokens_file.h",
    ],
    deps = [
        ":jwt",
        "//base:files",
        "//base:http_get",
        "//base:mutex",
        "//base:text",
        "//base:threads",
        "//base:values",
        "//base:yaml",
        "//gateway/config:options",
        "//gateway/config:topic_patterns",
        "//kafka",
        "//proto:messages",
        "@conda//:absl",
        "@conda//:openssl",
    ],
)

cc_library(
    name = "grpc_credentials",
    srcs = [
        "certificates.cc",
        "certificates.h",
        "exposure.cc",
        "grpc_credentials.cc",
    ],
    hdrs = ["grpc_credentials.h"],
    deps = [
        ":access",
        "//base:files",
        "//base:text",
        "//base:values",
        "//gateway/config:options",
        "@conda//:absl",
        "@conda//:grpc",
        "@conda//:openssl",
    ],
)
