load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = [
    "//cli:__subpackages__",
    "//gateway:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "access",
    srcs = [
        "authenticator.cc",
        "principal.cc",
        "tokens_file.cc",
    ],
    hdrs = [
        "authenticator.h",
        "principal.h",
        "tokens_file.h",
    ],
    deps = [
        "//gateway/config:options",
        "//gateway/config:topic_patterns",
        "//gateway/config:values",
        "//gateway/config:yaml",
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
        "//gateway/config:options",
        "//gateway/config:values",
        "@conda//:absl",
        "@conda//:grpc",
        "@conda//:openssl",
    ],
)
